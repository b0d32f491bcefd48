package sandbox

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
)

const frontProxyName = "front-proxy-client"

// frontProxyFlags let an API server tell an aggregated API who its caller is.
func (c *Cluster) frontProxyFlags() []string {
	return []string{
		"--proxy-client-cert-file=" + c.file("front-proxy.crt"), "--proxy-client-key-file=" + c.file("front-proxy.key"),
		"--requestheader-client-ca-file=" + c.file("front-proxy.crt"), "--requestheader-allowed-names=" + frontProxyName,
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group", "--requestheader-extra-headers-prefix=X-Remote-Extra-",
	}
}

// writeFrontProxyCertificate writes one that is its own authority.
func (c *Cluster) writeFrontProxyCertificate() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: frontProxyName}, NotAfter: time.Now().AddDate(1, 0, 0), IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	encodedKey, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	return errors.Join(err, keyErr,
		os.WriteFile(c.file("front-proxy.crt"), pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: certificate}), 0o600),
		os.WriteFile(c.file("front-proxy.key"), encodedKey, 0o600))
}

// RouteClusterProxy leads the Service that init --cluster-proxy has created to any running controller that has the
// proxy, until stop is called.
func (f *Fleet) RouteClusterProxy(ctx context.Context) (stop func(), err error) {
	service := client.ObjectKey{Namespace: v1alpha1.DefaultSystemNamespace, Name: "fedstack-cluster-proxy"}
	link, err := NewLink(ctx, func() []string { return f.addressesOf(func(c *Controller) string { return c.ClusterProxy }) })
	if err != nil {
		return nil, err
	}
	removeRoute, err := f.Hub.RouteService(service, strings.TrimPrefix(link.URL(), "http://"))
	if err != nil {
		link.Close()
		return nil, err
	}
	return func() {
		removeRoute()
		link.Close()
	}, f.Hub.AddEndpoint(ctx, service)
}
