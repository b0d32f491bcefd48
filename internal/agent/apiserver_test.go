package agent

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

func secretOn(t *testing.T, config *rest.Config, handler http.HandlerFunc) secretClient {
	t.Helper()
	listening := httptest.NewServer(handler)
	t.Cleanup(listening.Close)
	config.Host = listening.URL
	server, err := newAPIServer(config)
	if err != nil {
		t.Fatal(err)
	}
	return secretClient{server: server, name: types.NamespacedName{Namespace: "system", Name: DefaultName}}
}

func TestARefusedTokenIsReadAgainAtOnce(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	var valid atomic.Pointer[string]
	secret := secretOn(t, &rest.Config{BearerToken: "first", BearerTokenFile: file}, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+*valid.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write([]byte("{}"))
	})
	for _, token := range []string{"first", "second"} {
		valid.Store(&token)
		if err := os.WriteFile(file, []byte(token+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, _ = secret.read(t.Context()) // This may still have the last token.
		if _, err := secret.read(t.Context()); err != nil {
			t.Errorf("with the %s token: %v", token, err)
		}
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	for want, response := range map[string]struct {
		code int
		body string
	}{
		"there is no Secret system/fedstack-agent: run fedstackctl join": {http.StatusNotFound, "{}"},
		"the Secret system/fedstack-agent: may not get it":               {http.StatusForbidden, `{"message":"may not get it"}`},
		"502 Bad Gateway": {http.StatusBadGateway, "<html>"},
		"keys in the Secret system/fedstack-agent is damaged": {http.StatusOK, `{"data":{"keys":"bm90IGpzb24="}}`},
	} {
		secret := secretOn(t, &rest.Config{}, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(response.code)
			_, _ = w.Write([]byte(response.body))
		})
		if _, err := secret.read(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	valid := Settings{Cluster: "edge", Gateway: "https://gateway", GatewayKey: "key"}
	for want, change := range map[string]func(*Settings){
		"lacks cluster or gateway-public-key":    func(s *Settings) { s.GatewayKey = "" },
		"gateway in the agent's Secret: it is n": func(s *Settings) { s.Gateway = "ws://user:password@gateway" },
		"proxy in the agent's Secret: it is not": func(s *Settings) { s.Proxy = "http://user:password%zz@proxy" },
	} {
		settings := valid
		change(&settings)
		if _, err := settings.dialer(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "password") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
