package dashboard

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// contentSecurityPolicy allows only the program's own files, and no string to become markup or code.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// staticPrefix is the path of the scripts and styles. They are the same for everyone, so they alone need no token.
const staticPrefix = "/static/"

// ListenAddress validates the value of --listen, and returns it with an IP address, so that no name is resolved.
func ListenAddress(address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", fmt.Errorf("--listen must be a host and a port, such as 127.0.0.1:8080: %w", err)
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return "", fmt.Errorf("--listen must be a loopback address, not %q, because the page acts with your credentials: "+
			"to use it from another machine, forward the port with ssh -L", address)
	}
	return net.JoinHostPort(host, port), nil
}

// guard admits only the page itself, and someone who has its URL.
func guard(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// With no-referrer, a browser would also hide the page's own Origin.
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")

		origin := r.Header.Get("Origin")
		hasToken := subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("token")), []byte(token)) == 1
		switch {
		case !isLoopbackHost(r.Host):
			http.Error(w, "The dashboard answers only under a loopback address. Open the URL that fedstackctl dashboard printed.", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "The dashboard answers no other site.", http.StatusForbidden)
		case !hasToken && !strings.HasPrefix(r.URL.Path, staticPrefix):
			http.Error(w, "The token is missing or out of date. Open the URL that fedstackctl dashboard printed.", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isLoopbackHost refuses a name that someone else could point at this machine. Any port will do, since it may be forwarded.
func isLoopbackHost(header string) bool {
	if !strings.Contains(header, ":") {
		header += ":80"
	}
	_, err := ListenAddress(header)
	return err == nil
}
