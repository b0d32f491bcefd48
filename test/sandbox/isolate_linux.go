package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// StartIsolatedController runs a controller with a gateway in a network namespace of its own. From there it can reach
// the hub's API server and nothing else. The returned Link leads to its gateway. It does not wait for the controller.
//
// If the user may not make a network namespace, the error is errors.ErrUnsupported.
func (f *Fleet) StartIsolatedController(ctx context.Context, flags ...string) (gateway *Link, stop func(), err error) {
	inside, leave, err := newNetworkNamespace()
	if err != nil {
		return nil, nil, err
	}
	hubAddress := strings.TrimPrefix(f.Hub.Config.Host, "https://")
	var listener net.Listener
	inside(func() { listener, err = new(net.ListenConfig).Listen(ctx, "tcp", hubAddress) })
	if err != nil {
		leave()
		return nil, nil, err
	}
	toHub := startLink(ctx, listener, dialAny(func() []string { return []string{hubAddress} }))
	controller, _, err := f.launchReplica(ctx, Replica{Flags: append(flags, GatewayFlag)}, inside)
	if err == nil {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	}
	if err != nil {
		toHub.Close()
		leave()
		return nil, nil, err
	}
	gateway = startLink(ctx, listener, func(ctx context.Context) (conn net.Conn, err error) {
		err = net.ErrClosed
		inside(func() { conn, err = new(net.Dialer).DialContext(ctx, "tcp", controller.Gateway) })
		return conn, err
	})
	return gateway, func() {
		gateway.Close()
		controller.Stop(unix.SIGTERM)
		toHub.Close()
		leave()
	}, nil
}

// newNetworkNamespace returns a function that makes calls on a thread whose network has only a loopback interface of its
// own. Sockets and processes that are made there stay in it. After leave, no call is made.
func newNetworkNamespace() (inside func(func()), leave func(), err error) {
	calls, left, started := make(chan func()), make(chan struct{}), make(chan error)
	go func() {
		// The thread is never unlocked, so it ends with this goroutine.
		runtime.LockOSThread()
		started <- enterNewNetwork()
		for {
			select {
			case call := <-calls:
				call()
			case <-left:
				return
			}
		}
	}()
	if err := <-started; err != nil {
		close(left)
		return nil, nil, err
	}
	return func(call func()) {
		done := make(chan struct{})
		select {
		case calls <- func() { call(); close(done) }:
			<-done
		case <-left:
		}
	}, func() { close(left) }, nil
}

func enterNewNetwork() error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("%w: making a network namespace: %w", errors.ErrUnsupported, err)
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}
