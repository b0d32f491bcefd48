package clusterproxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/util/timing"
)

// Options configure the proxy.
type Options struct {
	Timers *timing.Timers
	// Namespace is the hub's system namespace.
	Namespace string
	// Config is for the hub. Its limit on requests must not be that of the controllers.
	Config *rest.Config
	// Listener is closed when the manager stops.
	Listener net.Listener
	// Tunnels is nil if the process has no gateway.
	Tunnels connection.Tunnels
}

// Setup adds the proxy to a manager.
func Setup(manager ctrl.Manager, options Options) error {
	hub, err := kubernetes.NewForConfig(options.Config)
	if err != nil {
		return err
	}
	access, err := newDelegate(hub)
	if err != nil {
		return err
	}
	certificates := &certificateReconciler{client: manager.GetClient(), uncached: manager.GetAPIReader(), namespace: options.Namespace}
	clusters := &passthroughs{Options: options, reader: manager.GetClient(), cached: map[string]passthrough{}}
	return errors.Join(certificates.setup(manager), manager.Add(&server{access: access, listener: options.Listener, http: &http.Server{
		Handler: newHandler(access, clusters.get),
		TLSConfig: &tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: certificates.current,
			// The hub's API server shows a certificate, which the delegate verifies.
			ClientAuth: tls.RequestClientCert,
		},
		ReadHeaderTimeout: options.Timers.RequestTimeout,
		IdleTimeout:       options.Timers.RequestTimeout,
		ErrorLog:          log.New(io.Discard, "", 0),
	}}))
}

// server is a manager.Runnable.
type server struct {
	access   *delegate
	listener net.Listener
	http     *http.Server
}

func (*server) NeedLeaderElection() bool { return false }

func (s *server) Start(ctx context.Context) error {
	s.access.start(ctx)
	// This also ends the streams that the server has handed over.
	s.http.BaseContext = func(net.Listener) context.Context { return ctx }
	defer context.AfterFunc(ctx, func() { _ = s.http.Close() })()
	if err := s.http.ServeTLS(s.listener, "", ""); ctx.Err() == nil {
		return err
	}
	return nil
}
