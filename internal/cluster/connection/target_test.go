package connection

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"
)

func TestAnExpiredCertificateNeedsItsCheckDisabled(t *testing.T) {
	certificate, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: "127.0.0.1", MaxAge: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		t.Fatal(err)
	}
	// Such a certificate is backdated by an hour, so its one minute is over.
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	for disabled, want := range map[kubefedv1.TLSValidation]string{
		kubefedv1.TLSSubjectName:    "the cluster cannot be reached: x509: certificate has expired or is not yet valid",
		kubefedv1.TLSValidityPeriod: "",
	} {
		target := Target{Token: "token", Spec: kubefedv1.KubeFedClusterSpec{
			APIEndpoint: server.URL, CABundle: certificate, DisabledTLSValidations: []kubefedv1.TLSValidation{disabled},
		}}
		_, transport, err := target.Config()
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if response, err := transport.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)); err != nil {
			_, got = diagnose(err, Target{})
		} else {
			response.Body.Close()
		}
		if got != want {
			t.Errorf("without %s: got %q, want %q", disabled, got, want)
		}
	}
}

func TestAMalformedTargetSaysWhy(t *testing.T) {
	for want, spec := range map[string]kubefedv1.KubeFedClusterSpec{
		"apiEndpoint":            {APIEndpoint: "http://127.0.0.1"},
		"caBundle":               {APIEndpoint: "127.0.0.1", CABundle: []byte("text")},
		"proxyURL":               {APIEndpoint: "127.0.0.1", ProxyURL: "http://user:password@[bad"},
		"disabledTLSValidations": {APIEndpoint: "127.0.0.1", DisabledTLSValidations: []kubefedv1.TLSValidation{"Everything"}},
	} {
		_, _, err := Target{Token: "token", Spec: spec}.Config()
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "password") {
			t.Errorf("got %v, want an error about %s that quotes no password", err, want)
		}
	}
}
