package connection

import (
	"cmp"
	"context"
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/internal/kube/apiproxy"
	"fedstack.io/fedstack/internal/kube/watch"
	"fedstack.io/fedstack/internal/util/fair"
	"fedstack.io/fedstack/internal/util/timing"
)

// maxInFlight bounds the concurrent requests to one cluster. A watch counts only until it is open.
const maxInFlight = 32

// Connection gives access to a healthy cluster. It is closed, and later replaced, when the cluster stops responding
// or its Target changes. It is safe for concurrent use.
type Connection struct {
	// Hub and Namespaces are copied from the Target.
	Hub, Namespaces string
	// User is the credential's username in the cluster. It is empty if the cluster does not say.
	User   string
	ID     ClusterID
	Client dynamic.Interface
	// A whole clientset would take more memory than all else of the connection.
	Core          corev1client.CoreV1Interface
	RBAC          rbacv1client.RbacV1Interface
	Authorization authorizationv1client.AuthorizationV1Interface
	Discovery     rest.Interface
	Watches       *watch.Pool
	// InFlight limits the concurrent requests to the cluster. Acquire a slot under the tenant's namespace.
	InFlight *fair.Semaphore
	// Lifetime ends when the connection is closed.
	Lifetime context.Context //nolint:containedctx // Requests outlive the reconcile that starts them.

	cluster *clusterClient
	close   context.CancelFunc
	// impersonatingClients maps a username to its dynamic.Interface.
	impersonatingClients sync.Map
	// tenantNamespaces maps a namespace's name to its *TenantNamespace.
	tenantNamespaces sync.Map
}

// Open connects to a cluster once. The connection lasts until ctx ends, and the cluster is not probed again.
// If transport is not nil, it takes the place of the network.
func Open(ctx context.Context, target Target, timers *timing.Timers, transport Transport) (*Connection, error) {
	cluster, err := newClusterClient(target, writeChecks{}, timers, transport)
	if err != nil {
		return nil, err
	}
	var state State
	if err := cluster.probeAndConnect(ctx, &state); err != nil {
		return nil, err
	}
	return state.Connection, nil
}

// newConnection requires that the cluster's identity has been verified.
func newConnection(ctx context.Context, cluster *clusterClient) (*Connection, error) {
	client, clientErr := dynamic.NewForConfigAndClient(cluster.config, cluster.httpClient)
	rbac, rbacErr := rbacv1client.NewForConfigAndClient(cluster.config, cluster.httpClient)
	authorization, authorizationErr := authorizationv1client.NewForConfigAndClient(cluster.config, cluster.httpClient)
	err := cmp.Or(clientErr, rbacErr, authorizationErr)
	if err != nil {
		return nil, err
	}
	c := &Connection{
		Hub:           cluster.target.Hub,
		Namespaces:    cluster.target.Namespaces,
		ID:            cluster.identity.lastVerified(),
		Client:        client,
		Core:          cluster.core,
		RBAC:          rbac,
		Authorization: authorization,
		Discovery:     cluster.prober.discovery.RESTClient(),
		InFlight:      fair.NewSemaphore(maxInFlight),
		cluster:       cluster,
	}
	if !cluster.target.isNamespaced() {
		c.User, err = cluster.username(ctx)
		if err != nil {
			return nil, err
		}
	}
	c.Lifetime, c.close = context.WithCancel(ctx)
	c.Watches, err = watch.NewPool(c.Lifetime, cluster.config, cluster.httpClient, watch.Options{
		Timers:     cluster.timers,
		OnFailure:  c.ReportError,
		Namespaced: cluster.target.isNamespaced(),
		Scales:     true,
		InFlight:   c.InFlight,
	})
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// Impersonate returns a client that has only the rights of a user. It shares the connection's transport.
func (c *Connection) Impersonate(user string) (dynamic.Interface, error) {
	cached, _ := c.impersonatingClients.Load(user)
	if client, found := cached.(dynamic.Interface); found {
		return client, nil
	}
	config := rest.CopyConfig(c.cluster.config)
	config.Impersonate.UserName = user
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c.impersonatingClients.Store(user, client)
	return client, nil
}

// Config returns a configuration for other clients, which share the connection's transport.
func (c *Connection) Config() *rest.Config { return rest.CopyConfig(c.cluster.config) }

// Read waits for one of the tenant's turns at InFlight, and then calls send with the request timeout.
func (c *Connection) Read(ctx context.Context, tenant string, send func(context.Context) error) error {
	if err := c.InFlight.Acquire(ctx, tenant); err != nil {
		return err
	}
	defer c.InFlight.Release(tenant)
	limited, cancel := context.WithTimeout(ctx, c.cluster.timers.RequestTimeout)
	defer cancel()
	err := send(limited)
	if err != nil && ctx.Err() == nil {
		c.ReportError(err)
	}
	return err
}

// TenantNamespace records what has been set up in one namespace of the cluster. All owners that write to the
// namespace share it, and must hold its lock to use it.
type TenantNamespace struct {
	sync.Mutex
	Exists, HasRoleBinding bool
}

// TenantNamespace returns the record for a namespace. A new connection starts with empty records.
func (c *Connection) TenantNamespace(namespace string) *TenantNamespace {
	stored, _ := c.tenantNamespaces.LoadOrStore(namespace, &TenantNamespace{})
	record, _ := stored.(*TenantNamespace)
	return record
}

// ReportError has the cluster probed early if a request's error suggests that it is unreachable or refuses the token.
func (c *Connection) ReportError(err error) {
	var status apierrors.APIStatus
	responded := errors.As(err, &status) && !apiproxy.IsUnreachable(err)
	if !responded || apierrors.IsUnauthorized(err) {
		c.cluster.requestProbe()
	}
}
