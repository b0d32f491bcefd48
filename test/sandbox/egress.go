package sandbox

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// egressConfigurationFormat has an API server dial every Service through a socket, so that no packet leaves loopback.
const egressConfigurationFormat = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection:
    proxyProtocol: HTTPConnect
    transport: {uds: {udsName: %q}}
`

// placeholderEndpoint is reserved for documentation. Kubernetes refuses a loopback address as an endpoint.
const placeholderEndpoint = "192.0.2.1"

// egress is the HTTP CONNECT proxy behind that socket. It stands in for the cluster's network.
type egress struct {
	services client.Reader
	server   http.Server

	mu     sync.Mutex
	routes map[client.ObjectKey]route
	// kubelet is the loopback address of the Node's log server, if there is one.
	kubelet netip.AddrPort
}

type route struct {
	target netip.AddrPort
	// onRemoval has a function called when the route is removed, unless stop is called first.
	onRemoval func(func()) (stop func() bool)
}

func startEgress(ctx context.Context, socket string, services client.Reader) (*egress, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	e := &egress{services: services, routes: map[client.ObjectKey]route{}}
	e.server.Handler = e
	go func() { _ = e.server.Serve(listener) }() // It returns when the server is closed.
	return e, nil
}

// RouteService sends the API server's calls to a Service, on any of its ports, to a loopback address such as
// "127.0.0.1:8443". That covers admission webhooks, conversion webhooks and APIServices. The server there needs a
// certificate for NAME.NAMESPACE.svc.
//
// The Service need not exist yet, and its pods are not looked at. remove also cuts the open connections, and from
// then on calls fail at once, as they do for every Service without a route.
func (c *Cluster) RouteService(service client.ObjectKey, address string) (remove func(), err error) {
	return c.egress.addRoute(service, address)
}

// AddEndpoint gives a Service one ready endpoint for as long as the Service exists. An APIService is not available
// without one, and the sandbox's pods have no addresses. Nothing dials the endpoint.
func (c *Cluster) AddEndpoint(ctx context.Context, key client.ObjectKey) error {
	service := &corev1.Service{}
	if err := c.Client.Get(ctx, key, service); err != nil {
		return err
	}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, GenerateName: key.Name + "-",
			Labels:          map[string]string{discoveryv1.LabelServiceName: key.Name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: key.Name, UID: service.UID}},
		},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{placeholderEndpoint}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
	}
	for _, port := range service.Spec.Ports {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &port.Name, Port: &port.Port})
	}
	return c.Client.Create(ctx, slice)
}

func (e *egress) addRoute(service client.ObjectKey, address string) (remove func(), err error) {
	target, err := netip.ParseAddrPort(address)
	if err != nil || !target.Addr().IsLoopback() {
		return nil, fmt.Errorf("the route for Service %s must be a loopback IP address with a port, not %q", service, address)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if existing, found := e.routes[service]; found {
		return nil, fmt.Errorf("there is already a route for Service %s, to %s", service, existing.target)
	}
	lifetime, end := context.WithCancel(context.Background())
	e.routes[service] = route{target: target, onRemoval: func(f func()) func() bool { return context.AfterFunc(lifetime, f) }}
	return sync.OnceFunc(func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.routes, service)
		end()
	}), nil
}

func (e *egress) setKubelet(address netip.AddrPort) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.kubelet = address
}

// findRoute looks up what the API server asks for: the kubelet's address, or a Service's cluster IP.
func (e *egress) findRoute(ctx context.Context, wanted *url.URL) (route, bool) {
	e.mu.Lock()
	routes, kubelet := maps.Clone(e.routes), e.kubelet
	e.mu.Unlock()
	if kubelet.Addr().IsLoopback() && wanted.Host == kubelet.String() {
		// The server cuts its own connections when it stops.
		return route{target: kubelet, onRemoval: func(f func()) func() bool { return context.AfterFunc(ctx, f) }}, true
	}
	for key, route := range routes {
		service := &corev1.Service{}
		if e.services.Get(ctx, key, service) == nil && service.Spec.ClusterIP == wanted.Hostname() {
			return route, true
		}
	}
	return route{}, false
}

func (e *egress) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route, found := e.findRoute(r.Context(), r.URL)
	if !found {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	route.serve(w, r)
}

// Connect answers a CONNECT request as an HTTP proxy would, but always with one loopback address.
func Connect(w http.ResponseWriter, r *http.Request, address string) {
	route{target: netip.MustParseAddrPort(address), onRemoval: func(func()) func() bool { return func() bool { return false } }}.serve(w, r)
}

func (route route) serve(w http.ResponseWriter, r *http.Request) {
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", route.target.String())
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	caller, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	defer route.onRemoval(func() { _ = server.Close() })()

	// Whichever side ends or fails, both connections are closed, and that is all that the other needs to know.
	fmt.Fprint(caller, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, buffered)
		_ = server.Close()
	}()
	_, _ = io.Copy(caller, server)
}
