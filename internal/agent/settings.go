package agent

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"fedstack.io/fedstack/internal/gateway/tunnel"
)

// DefaultName names the agent's Secret and its Deployment, unless join is given another name.
const DefaultName = "fedstack-agent"

// These are the keys of the Settings in the agent's Secret.
const (
	clusterField    = "cluster"
	gatewayField    = "gateway"
	gatewayKeyField = "gateway-public-key"
	joinTokenField  = "join-token"
	proxyField      = "proxy"
)

// Settings are what fedstackctl join writes to the agent's Secret. The agent never changes them, so its manifests can
// be applied again and again.
type Settings struct {
	// Cluster is the name of the KubeFedCluster on the hub.
	Cluster string
	// Gateway is the URL to dial, and GatewayKey the key to expect there.
	Gateway    string
	GatewayKey tunnel.PublicKey
	JoinToken  string
	// Proxy is the URL of the proxy to dial through. If it is empty, the usual environment variables apply.
	Proxy string
}

// settingsIn reads the data of the agent's Secret. It ignores the line break that an edit by hand tends to add.
func settingsIn(data map[string][]byte) Settings {
	read := func(field string) string { return strings.TrimSpace(string(data[field])) }
	return Settings{
		Cluster: read(clusterField), Gateway: read(gatewayField), GatewayKey: tunnel.PublicKey(read(gatewayKeyField)),
		JoinToken: read(joinTokenField), Proxy: read(proxyField),
	}
}

// Data returns the entries for the agent's Secret.
func (s Settings) Data() map[string][]byte {
	return map[string][]byte{
		clusterField: []byte(s.Cluster), gatewayField: []byte(s.Gateway), gatewayKeyField: []byte(s.GatewayKey),
		joinTokenField: []byte(s.JoinToken), proxyField: []byte(s.Proxy),
	}
}

// ParseProxy checks the URL of a proxy.
func ParseProxy(raw string) (*url.URL, error) {
	proxy, err := url.Parse(raw)
	// The parser's error would quote the URL, with any password in it.
	if err != nil || proxy.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) {
		return nil, errors.New("it is not an http, https or socks5 URL")
	}
	return proxy, nil
}

// dialer has neither timers nor a network yet.
func (s Settings) dialer() (dialer tunnel.Dialer, err error) {
	if s.Cluster == "" || s.GatewayKey == "" {
		return dialer, fmt.Errorf("the agent's Secret lacks %s or %s: run fedstackctl join --agent again", clusterField, gatewayKeyField)
	}
	dialer.Cluster = s.Cluster
	if dialer.URL, err = tunnel.ParseURL(s.Gateway); err != nil {
		return dialer, fmt.Errorf("%s in the agent's Secret: %w", gatewayField, err)
	}
	if s.Proxy == "" {
		dialer.Proxy, err = http.ProxyFromEnvironment(&http.Request{URL: dialer.URL})
	} else if dialer.Proxy, err = ParseProxy(s.Proxy); err != nil {
		err = fmt.Errorf("%s in the agent's Secret: %w", proxyField, err)
	}
	return dialer, err
}
