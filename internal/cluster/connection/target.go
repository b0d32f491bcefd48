package connection

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
)

const (
	// TokenKey is the key of the bearer token in a cluster's Secret.
	TokenKey = corev1.ServiceAccountTokenKey
	// ServerNameAnnotation on a KubeFedCluster is a kubeconfig's tls-server-name, for which KubeFed has no field.
	ServerNameAnnotation = "fedstack.io/tls-server-name"

	dialTimeout = 10 * time.Second
)

// Target is everything that is needed to connect to a cluster.
type Target struct {
	Spec  kubefedv1.KubeFedClusterSpec
	Token string
	// ServerName, if set, is sent in the TLS handshake and expected in the certificate, in place of the endpoint's host.
	ServerName string
	// Hub is the name under which the cluster knows this hub.
	Hub string
	// Namespaces is a comma-separated list of the only namespaces in which the token has rights. Empty means all.
	Namespaces string
	// ID pins the UID that the cluster's kube-system namespace must have. It is empty if that is not known yet.
	ID types.UID
	// Agent is set if the cluster is reached through its agent. Spec, Token and ServerName are then empty.
	Agent *Agent
}

// TargetOf reads a KubeFedCluster and its Secret, which may be nil. It leaves Agent unset: see Through.
func TargetOf(cluster *kubefedv1.KubeFedCluster, secret *corev1.Secret) Target {
	target := Target{
		Spec:       *cluster.Spec.DeepCopy(),
		ServerName: cluster.Annotations[ServerNameAnnotation],
		Hub:        cluster.Annotations[v1alpha1.HubNameAnnotation],
		Namespaces: cluster.Annotations[v1alpha1.NamespacesAnnotation],
		ID:         types.UID(cluster.Annotations[v1alpha1.ClusterIDAnnotation]),
	}
	if secret != nil {
		target.Token = strings.TrimSpace(string(secret.Data[TokenKey]))
	}
	return target
}

func (t Target) isNamespaced() bool { return t.Namespaces != "" }

// identityNamespace returns the namespace whose UID identifies the cluster.
func (t Target) identityNamespace() string {
	first, _, _ := strings.Cut(t.Namespaces, ",")
	return cmp.Or(first, metav1.NamespaceSystem)
}

// Config returns a client configuration and its transport, which is shared with no other cluster.
func (t Target) Config() (*rest.Config, *http.Transport, error) {
	if t.Agent != nil {
		return t.Agent.config()
	}
	if t.Token == "" {
		return nil, nil, fmt.Errorf("the Secret %q is missing, or has no %s", t.Spec.SecretRef.Name, TokenKey)
	}
	endpoint, err := t.Endpoint()
	if err != nil {
		return nil, nil, err
	}
	tlsConfig, err := t.tlsConfig(cmp.Or(t.ServerName, endpoint.Hostname()))
	if err != nil {
		return nil, nil, err
	}
	transport := &http.Transport{
		TLSClientConfig:     tlsConfig,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		MaxIdleConnsPerHost: maxInFlight,
	}
	if t.Spec.ProxyURL != "" {
		proxy, err := url.Parse(t.Spec.ProxyURL)
		// The parser's error would quote the URL, with any password in it.
		if err != nil || proxy.Host == "" || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) {
			return nil, nil, errors.New("proxyURL is not an http, https or socks5 URL")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	config := newConfig(endpoint.String(), utilnet.SetTransportDefaults(transport))
	config.BearerToken = t.Token
	return config, transport, nil
}

func newConfig(host string, transport http.RoundTripper) *rest.Config {
	return &rest.Config{
		Host:      host,
		Transport: transport,
		UserAgent: "fedstack-controller",
		// There is no rate limit, because concurrency is bounded and the server has its own priority and fairness.
		QPS:                       -1,
		WarningHandlerWithContext: rest.NoWarnings{},
	}
}

// Endpoint returns the API server's URL. It accepts a bare host, as KubeFed does. It refuses plain HTTP, which would expose the token.
func (t Target) Endpoint() (*url.URL, error) {
	address := t.Spec.APIEndpoint
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Scheme != "https" || endpoint.Hostname() == "" {
		return nil, fmt.Errorf("apiEndpoint %q is not a host or an https URL", t.Spec.APIEndpoint)
	}
	return endpoint, nil
}
