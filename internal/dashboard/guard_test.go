package dashboard

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestListenAddress(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:0": "127.0.0.1:0", "localhost:8080": "127.0.0.1:8080", "[::1]:80": "[::1]:80",
		":8080": "", "0.0.0.0:0": "", "[::]:0": "", "192.0.2.1:80": "", "example.com:80": "", "127.0.0.1": "",
	} {
		if got, err := ListenAddress(address); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q (%v), want %q", address, got, err, want)
		}
	}
}

func TestGuard(t *testing.T) {
	handler := guard("secret", (&Server{}).routes())
	for _, test := range []struct {
		request, origin string
		want            int
	}{
		{"GET http://127.0.0.1:1/?token=secret", "", http.StatusOK},
		{"GET http://localhost:2/?token=secret", "http://localhost:2", http.StatusOK},
		{"GET http://[::1]:1/static/main.js", "", http.StatusOK},
		{"GET http://127.0.0.1:1/", "", http.StatusUnauthorized},
		{"GET http://127.0.0.1:1/api/fleet?token=secre", "", http.StatusUnauthorized},
		{"GET http://127.0.0.1:1/api/watch", "", http.StatusUnauthorized},
		{"POST http://127.0.0.1:1/api/stacks/a/b/actions", "http://127.0.0.1:1", http.StatusUnauthorized},
		{"GET http://127.0.0.1:1/static/../api/fleet", "", http.StatusTemporaryRedirect},
		{"GET http://127.0.0.1:1/static/..%2fapi%2ffleet", "", http.StatusBadRequest},
		{"GET http://127.0.0.1:1/api/stacks/a/b/actions?token=secret", "", http.StatusMethodNotAllowed},
		{"GET http://example.com:1/?token=secret", "", http.StatusForbidden},
		{"GET http://127.0.0.1.example.com/static/main.js", "", http.StatusForbidden},
		{"POST http://127.0.0.1:1/api/stacks/a/b/actions?token=secret", "http://example.com", http.StatusForbidden},
		{"POST http://127.0.0.1:1/api/stacks/a/b/actions?token=secret", "http://127.0.0.1:2", http.StatusForbidden},
		{"POST http://127.0.0.1:1/api/stacks/a/b/actions?token=secret", "null", http.StatusForbidden},
	} {
		method, target, _ := strings.Cut(test.request, " ")
		request, response := httptest.NewRequestWithContext(t.Context(), method, target, nil), httptest.NewRecorder()
		request.Header.Set("Origin", test.origin)
		handler.ServeHTTP(response, request)
		if response.Code != test.want || !strings.HasPrefix(response.Header().Get("Content-Security-Policy"), "default-src 'none';") {
			t.Errorf("%s from %q: got %d with %v, want %d", test.request, test.origin, response.Code, response.Header(), test.want)
		}
	}
}
