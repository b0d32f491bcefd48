package live

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

// Cluster reads one API server. It is safe for concurrent use.
type Cluster struct {
	Name      string
	client    rest.Interface
	discovery discovery.CachedDiscoveryInterfaceWithContext
	mapper    meta.RESTMapperWithContext
}

// NewCluster returns a client that gives up on a request after a timeout without an answer. It sends no request.
func NewCluster(name string, config *rest.Config, timeout time.Duration) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	httpClient := &http.Client{
		Transport: silenceLimit{next: transport, timeout: cmp.Or(timeout, DefaultTimeout)},
		// The transport would take the user's credentials wherever a cluster sent it.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	client, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClientWithContext(client)
	return &Cluster{Name: name, client: client.RESTClient(), discovery: cached, mapper: restmapper.NewDeferredDiscoveryRESTMapperWithContext(cached)}, nil
}

// Resource is a kind, as one cluster serves it.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
}

var (
	podResource   = Resource{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "pods"}, Kind: "Pod", Namespaced: true}
	eventResource = Resource{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "events"}, Kind: "Event", Namespaced: true}
)

// NotServedError means that a cluster has no kind of some name.
type NotServedError struct{ Name string }

func (e *NotServedError) Error() string { return fmt.Sprintf("there is no resource type %q", e.Name) }

// resolve finds what kubectl would for a kind, a resource, a short name or a category.
func (c *Cluster) resolve(ctx context.Context, name string) ([]Resource, error) {
	// The expanders below would each wait for a cluster that does not answer, and then drop the error.
	if _, err := c.discovery.ServerGroupsWithContext(ctx); err != nil {
		return nil, err
	}
	withVersion, withoutVersion := schema.ParseResourceArg(strings.ToLower(name))
	if withVersion != nil {
		if resource, err := c.findResource(ctx, *withVersion); err == nil {
			return []Resource{resource}, nil
		}
	}
	wanted, isCategory := restmapper.NewDiscoveryCategoryExpanderWithContext(c.discovery).ExpandWithContext(ctx, name)
	if !isCategory {
		wanted = []schema.GroupResource{withoutVersion}
	}
	// Discovery lists a category in no fixed order, and once for each version.
	slices.SortFunc(wanted, func(a, b schema.GroupResource) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource))
	})
	var resources []Resource
	for _, groupResource := range slices.Compact(wanted) {
		resource, err := c.findResource(ctx, groupResource.WithVersion(""))
		if meta.IsNoMatchError(err) {
			return nil, &NotServedError{Name: name}
		}
		if err != nil {
			return nil, err
		}
		resources = append(resources, resource)
	}
	return resources, nil
}

func (c *Cluster) findResource(ctx context.Context, partial schema.GroupVersionResource) (Resource, error) {
	kind, err := restmapper.NewShortcutExpanderWithContext(c.mapper, c.discovery, nil).KindForWithContext(ctx, partial)
	if err != nil {
		return Resource{}, err
	}
	return c.findKind(ctx, kind.GroupKind(), kind.Version)
}

// findKind takes the preferred version, unless it is given one.
func (c *Cluster) findKind(ctx context.Context, kind schema.GroupKind, versions ...string) (Resource, error) {
	mapping, err := c.mapper.RESTMappingWithContext(ctx, kind, versions...)
	if err != nil {
		return Resource{}, err
	}
	return Resource{GroupVersionResource: mapping.Resource, Kind: kind.Kind, Namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace}, nil
}

// request starts a GET. The empty namespace stands for all.
func (c *Cluster) request(resource Resource, namespace string) *rest.Request {
	prefix := "/apis/" + resource.Group
	if resource.Group == "" {
		prefix = "/api"
	}
	return c.client.Get().AbsPath(prefix, resource.Version).NamespaceIfScoped(namespace, resource.Namespaced && namespace != "").Resource(resource.Resource)
}
