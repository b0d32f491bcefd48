package agent

import (
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// apiServer sends requests to the agent's own API server, with the agent's own credential.
type apiServer struct {
	url *url.URL
	// upgrades speaks only HTTP/1.1, which exec and port-forward need.
	requests, upgrades http.RoundTripper
}

func newAPIServer(config *rest.Config) (*apiServer, error) {
	config = rest.CopyConfig(config)
	// The hub's Accept-Encoding is passed on instead.
	config.DisableCompression = true
	if config.BearerTokenFile != "" {
		// A token in a file expires. This reads the file again each minute, and as soon as the token is refused.
		config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedFileTokenSource(config.BearerTokenFile)))
		config.BearerToken, config.BearerTokenFile = "", ""
	}
	address, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	server := &apiServer{url: address}
	if server.requests, err = rest.TransportFor(config); err != nil {
		return nil, err
	}
	config.NextProtos = []string{"http/1.1"}
	server.upgrades, err = rest.TransportFor(config)
	return server, err
}

func (s *apiServer) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("Upgrade") != "" {
		return s.upgrades.RoundTrip(request)
	}
	return s.requests.RoundTrip(request)
}
