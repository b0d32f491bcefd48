package manager

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"

	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"fedstack.io/fedstack/controllers/gateway"
	"fedstack.io/fedstack/internal/clusterproxy"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

// addServers adds the gateway and the cluster proxy, which run in every replica because a Service may pick any.
func (p *process) addServers(ctx context.Context, manager ctrl.Manager) error {
	if isEnabled(p.GatewayAddress) {
		if err := p.addGateway(ctx, manager); err != nil {
			return err
		}
	}
	if !isEnabled(p.ClusterProxyAddress) {
		return nil
	}
	listener, err := listen(ctx, p.ClusterProxyAddress)
	if err != nil {
		return fmt.Errorf("--cluster-proxy-bind-address: %w", err)
	}
	return clusterproxy.Setup(manager, clusterproxy.Options{Timers: p.Timers, Namespace: p.Namespace, Config: p.proxyConfig, Listener: listener, Tunnels: p.gateway})
}

func (p *process) addGateway(ctx context.Context, manager ctrl.Manager) error {
	listener, err := listen(ctx, p.GatewayAddress)
	if err != nil {
		return fmt.Errorf("--gateway-bind-address: %w", err)
	}
	address := p.AdvertiseAddress
	if address == "" {
		if address, err = reachableAddress(ctx, listener, p.config); err != nil {
			return fmt.Errorf("finding this replica's own address: %w: set --gateway-advertise-address", err)
		}
	}
	// Without sharding, this manager also runs the controllers, and gets their indexes.
	if p.Sharded {
		if err := hubclient.IndexClusters(ctx, manager.GetFieldIndexer()); err != nil {
			return err
		}
	}
	started, err := gateway.Setup(manager, gateway.Options{Timers: p.Timers, Namespace: p.Namespace, Uncached: p.direct, Listener: listener, Address: address})
	if err == nil {
		p.gateway = started
	}
	return err
}

func isEnabled(address string) bool { return address != "" && address != "0" }

// listen returns a listener that is closed when ctx ends, even if no server has started on it.
func listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = listener.Close() })
	}
	return listener, err
}

// reachableAddress returns a listener's address. For one on all interfaces, it picks the one that leads to the hub.
func reachableAddress(ctx context.Context, listener net.Listener, hub *rest.Config) (string, error) {
	bound, err := netip.ParseAddrPort(listener.Addr().String())
	if err != nil || !bound.Addr().IsUnspecified() {
		return bound.String(), err
	}
	server, _, err := rest.DefaultServerUrlFor(hub)
	if err != nil {
		return "", err
	}
	// Dialing UDP only looks up the route. It sends nothing.
	route, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")))
	if err != nil {
		return "", err
	}
	defer route.Close()
	local, err := netip.ParseAddrPort(route.LocalAddr().String())
	return netip.AddrPortFrom(local.Addr(), bound.Port()).String(), err
}
