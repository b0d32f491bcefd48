package connection

import (
	"context"
	"net"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	authenticationv1client "k8s.io/client-go/kubernetes/typed/authentication/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/internal/util/timing"
)

// clusterClient is the transport to one Target, with the clients that are built on it. It lasts for as long as the
// Target is unchanged, while Connections come and go.
type clusterClient struct {
	target Target
	timers *timing.Timers
	fence  func() error

	// config, httpClient and core send their requests through the clusterClient's RoundTrip, and then transport.
	config     *rest.Config
	httpClient *http.Client
	core       corev1client.CoreV1Interface
	transport  Transport

	prober        *prober
	identity      *identityVerifier
	probeRequests chan struct{}
}

// Transport is the part of http.Transport that a connection uses.
type Transport interface {
	http.RoundTripper
	CloseIdleConnections()
}

// writeChecks are conditions for writing to a cluster that only the caller can check. Either may be nil.
type writeChecks struct {
	// joinedAs returns the name of another KubeFedCluster that has the cluster with this UID, or "" if there is none.
	joinedAs func(types.UID) string
	// fence returns an error once this process may no longer write.
	fence func() error
}

// newClusterClient uses the network unless transport is set.
func newClusterClient(target Target, checks writeChecks, timers *timing.Timers, transport Transport) (*clusterClient, error) {
	config, network, err := target.Config()
	if err != nil {
		return nil, err
	}
	if transport == nil {
		transport = network
	}
	c := &clusterClient{
		target:        target,
		timers:        timers,
		fence:         checks.fence,
		config:        config,
		transport:     transport,
		probeRequests: make(chan struct{}, 1),
	}
	config.Transport = c
	c.httpClient, err = rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c.core, err = corev1client.NewForConfigAndClient(config, c.httpClient)
	if err != nil {
		return nil, err
	}
	c.prober, err = newProber(config, c.httpClient, target.isNamespaced(), timers.ProbeTimeout)
	if err != nil {
		return nil, err
	}
	c.identity = &identityVerifier{
		namespaces: c.core.Namespaces(),
		timeout:    timers.ProbeTimeout,
		namespace:  target.identityNamespace(),
		pinnedUID:  target.ID,
		joinedAs:   checks.joinedAs,
	}

	dial := network.DialContext
	network.DialContext = func(ctx context.Context, protocol, address string) (net.Conn, error) {
		c.identity.invalidate()
		return dial(ctx, protocol, address)
	}
	return c, nil
}

// RoundTrip lets a write through only to the right cluster, and only while this process may write.
func (c *clusterClient) RoundTrip(request *http.Request) (*http.Response, error) {
	isRead := request.Method == http.MethodGet
	if !isRead {
		if err := c.checkWrite(request.Context()); err != nil {
			return nil, err
		}
	}
	response, err := c.transport.RoundTrip(request)
	// This is a list or watch of managed objects, from which writes are decided. Behind a proxy, it may have reached
	// another cluster even on an old socket.
	if isRead && request.URL.Query().Has("labelSelector") {
		c.identity.invalidate()
	}
	return response, err
}

func (c *clusterClient) checkWrite(ctx context.Context) error {
	if err := c.identity.verifyIfStale(ctx); err != nil {
		return err
	}
	if c.fence != nil {
		return c.fence()
	}
	return nil
}

// probeAndConnect checks the cluster's health and identity, and updates state.Info. If both are good and state has
// no Connection, it opens one that lasts until ctx ends.
func (c *clusterClient) probeAndConnect(ctx context.Context, state *State) error {
	if err := c.prober.probe(ctx, &state.Info); err != nil {
		return err
	}
	if err := c.identity.verify(ctx); err != nil {
		return err
	}
	if state.Connection != nil {
		return nil
	}
	var err error
	state.Connection, err = newConnection(ctx, c)
	return err
}

// requestProbe asks for the next probe to come early.
func (c *clusterClient) requestProbe() {
	select {
	case c.probeRequests <- struct{}{}:
	default:
	}
}

// username returns the credential's name in the cluster, or "" if the cluster does not say.
func (c *clusterClient) username(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timers.ProbeTimeout)
	defer cancel()
	client, err := authenticationv1client.NewForConfigAndClient(c.config, c.httpClient)
	if err != nil {
		return "", err
	}
	review, err := client.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	// Only protection needs the name, and a cluster that is too old for this API is too old for protection too.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return review.Status.UserInfo.Username, nil
}
