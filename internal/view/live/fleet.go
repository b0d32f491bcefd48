package live

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/util/version"
	"fedstack.io/fedstack/internal/view/query"
)

// DefaultTimeout is how long a cluster may stay silent before it counts as not answering.
const DefaultTimeout = 10 * time.Second

// Options are the optional settings of a Fleet.
type Options struct {
	// HubContext is preferred among several contexts for one server. It defaults to the current context.
	HubContext string
	// Timeout defaults to DefaultTimeout.
	Timeout time.Duration
	// Proxy returns the user's configuration for the hub, if the hub has a cluster proxy. It is called only for a
	// cluster that has no context, and may be nil.
	Proxy func() (*rest.Config, error)
}

// Fleet knows how to reach each joined cluster. It is safe for concurrent use.
type Fleet struct {
	kubeconfig clientcmdapi.Config
	options    Options
	// addresses is by cluster. The other two maps are by address.
	addresses  map[string]string
	clustersAt map[string][]string
	contextsAt map[string][]string
	// configure replaces the kubeconfig in tests.
	configure func(cluster string) (*rest.Config, error)
}

// NewFleet matches the contexts of a kubeconfig to the joined clusters. It is cheap: it sends no request, and runs no
// credential plugin. A cluster that is not listed can still be matched by its name.
func NewFleet(kubeconfig clientcmdapi.Config, joined []query.Cluster, options Options) *Fleet {
	options.Timeout, options.HubContext = cmp.Or(options.Timeout, DefaultTimeout), cmp.Or(options.HubContext, kubeconfig.CurrentContext)
	f := &Fleet{kubeconfig: kubeconfig, options: options, addresses: map[string]string{}, clustersAt: map[string][]string{}, contextsAt: map[string][]string{}}
	f.configure = f.configFor
	for _, cluster := range joined {
		if address := normalizeAddress(cluster.Server); address != "" {
			f.addresses[cluster.Name], f.clustersAt[address] = address, append(f.clustersAt[address], cluster.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(kubeconfig.Contexts)) {
		if address := f.addressOfContext(name); address != "" {
			f.contextsAt[address] = append(f.contextsAt[address], name)
		}
	}
	return f
}

// NoContextError means that the kubeconfig has no context for a cluster.
type NoContextError struct {
	Cluster string
	// PointsAt is set if a context has the cluster's name, but the server of this other cluster.
	PointsAt string
	// ProxyErr is why the hub's cluster proxy is not used instead, if it has one.
	ProxyErr error
}

// Error leaves the cluster's name out, so that the errors of many clusters can be shown as one.
func (e *NoContextError) Error() string {
	message := "your kubeconfig has no context with the cluster's name or its server"
	if e.PointsAt != "" {
		message = fmt.Sprintf("the context of that name has the server of cluster %s, so it is not used", e.PointsAt)
	}
	if e.ProxyErr != nil {
		message += ", and " + e.ProxyErr.Error()
	}
	return message
}

// Connect returns a client for a cluster, or a *NoContextError. It sends the cluster no request.
func (f *Fleet) Connect(cluster string) (*Cluster, error) {
	config, err := f.configure(cluster)
	if err != nil {
		return nil, err
	}
	return NewCluster(cluster, config, f.options.Timeout)
}

// configFor is the one place that decides how a cluster is reached.
func (f *Fleet) configFor(cluster string) (*rest.Config, error) {
	name, err := f.contextFor(cluster)
	if noContext, hasNone := errors.AsType[*NoContextError](err); hasNone {
		return f.throughProxy(noContext)
	}
	// Without overrides, no flag that is meant for the hub applies.
	config, err := clientcmd.NewNonInteractiveClientConfig(f.kubeconfig, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("context %s: %w", name, err)
	}
	config.UserAgent = "fedstackctl/" + version.String()
	return config, nil
}

// throughProxy returns the error that it is given, unless the hub has a cluster proxy that works.
func (f *Fleet) throughProxy(noContext *NoContextError) (*rest.Config, error) {
	if f.options.Proxy == nil {
		return nil, noContext
	}
	hub, err := f.options.Proxy()
	if err != nil {
		if !errors.Is(err, hubclient.ErrNoProxy) {
			noContext.ProxyErr = err
		}
		return nil, noContext
	}
	config := rest.CopyConfig(hub)
	// A Cluster has a timeout of its own, which spares streams.
	config.Host, config.Timeout = hubclient.ProxyURL(hub.Host, noContext.Cluster), 0
	return config, nil
}

// contextFor trusts an address more than a name, since anyone may call a context "prod". A name alone is still enough,
// because the hub and the user often reach a cluster by different addresses.
func (f *Fleet) contextFor(cluster string) (string, error) {
	address, named := f.addresses[cluster], f.addressOfContext(cluster)
	// An address that several clusters share is that of a gateway, and identifies none of them.
	if candidates := f.contextsAt[address]; named != address && len(candidates) > 0 && len(f.clustersAt[address]) == 1 {
		if slices.Contains(candidates, f.options.HubContext) {
			return f.options.HubContext, nil
		}
		return candidates[0], nil
	}
	if named == "" {
		return "", &NoContextError{Cluster: cluster}
	}
	if others := f.clustersAt[named]; len(others) == 1 && others[0] != cluster {
		return "", &NoContextError{Cluster: cluster, PointsAt: others[0]}
	}
	return cluster, nil
}

// MatchedByNameOnly reports whether a cluster is reached through a context that has its name but another server, and
// so may lead somewhere else.
func (f *Fleet) MatchedByNameOnly(cluster string) bool {
	name, err := f.contextFor(cluster)
	address := f.addressOfContext(name)
	// A context from fedstackctl kubeconfig names the cluster in its server's path.
	return err == nil && f.addresses[cluster] != "" && address != f.addresses[cluster] && !strings.HasSuffix(address, hubclient.ProxyPath(cluster))
}

// addressOfContext is empty for a context that is missing or has no server.
func (f *Fleet) addressOfContext(name string) string {
	context := f.kubeconfig.Contexts[name]
	if context == nil || f.kubeconfig.Clusters[context.Cluster] == nil {
		return ""
	}
	return normalizeAddress(f.kubeconfig.Clusters[context.Cluster].Server)
}

// normalizeAddress makes the spellings of one server equal. The path counts, because some gateways route by it.
func normalizeAddress(server string) string {
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	parsed, err := url.Parse(server)
	if err != nil || parsed.Hostname() == "" {
		return ""
	}
	defaultPort := "443"
	if parsed.Scheme == "http" {
		defaultPort = "80"
	}
	host := strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
	return net.JoinHostPort(host, cmp.Or(parsed.Port(), defaultPort)) + strings.TrimRight(parsed.Path, "/")
}
