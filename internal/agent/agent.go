package agent

import (
	"context"
	"io"
	"log"
	"log/slog"
	"net/http"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/internal/gateway/tunnel"
	"fedstack.io/fedstack/internal/kube/apiproxy"
	"fedstack.io/fedstack/internal/util/poll"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/internal/util/version"
)

// Options configure an agent.
type Options struct {
	// Config is for the cluster's own API server. The hub gets the rights of its credential. If it is nil, it is
	// loaded from Kubeconfig.
	Config     *rest.Config
	Kubeconfig string
	// Secret has the agent's settings and keys.
	Secret types.NamespacedName
	Timers *timing.Timers
	Logger *slog.Logger
	// DialContext takes the place of the network on the way to the gateway, unless it is nil.
	DialContext tunnel.DialFunc
}

type agent struct {
	Options
	secret secretClient
	proxy  http.Handler
	// last is the latest state that was fit to dial with. It has no resource version until there is one.
	last state
	// lastProblem is the error that was logged last, since the agent last connected.
	lastProblem string
}

// Run keeps a tunnel open until ctx ends. It fails only for a Config that cannot be used.
func Run(ctx context.Context, options Options) (err error) {
	if options.Config == nil {
		if options.Config, err = loadConfig(options.Kubeconfig); err != nil {
			return err
		}
	}
	server, err := newAPIServer(options.Config)
	if err != nil {
		return err
	}
	a := &agent{
		Options: options,
		secret:  secretClient{server: server, name: options.Secret},
		proxy: apiproxy.New(server.url, server, func(w http.ResponseWriter, err error) {
			apiproxy.WriteUnreachable(w, "its API server does not answer its agent", err)
		}),
	}
	backoff := tunnel.RedialBackoff(a.Timers)
	for {
		dialed := a.Timers.Clock.Now()
		err := a.connect(ctx)
		a.logOnce(ctx, "Cannot connect to the gateway; retrying", err)
		// A tunnel that is closed as soon as it opens must not be dialed in a tight loop.
		if err == nil && a.Timers.Clock.Since(dialed) > a.Timers.RedialMax {
			backoff = tunnel.RedialBackoff(a.Timers)
		}
		if poll.Sleep(ctx, a.Timers.Clock, backoff.Step()) != nil {
			return nil //nolint:nilerr // The agent has been told to stop.
		}
	}
}

// logOnce keeps a problem that lasts from filling the log. err may be nil.
func (a *agent) logOnce(ctx context.Context, message string, err error) {
	if err != nil && ctx.Err() == nil && err.Error() != a.lastProblem {
		a.lastProblem = err.Error()
		a.Logger.Error(message, "error", err)
	}
}

// connect opens one tunnel, and serves it until it ends. It returns an error only if none was opened.
func (a *agent) connect(ctx context.Context) error {
	// With the last settings, the agent can still tell the hub that the API server is down.
	if err := a.refresh(ctx, false); err != nil && a.last.resourceVersion == "" {
		return err
	}
	settings, keys := a.last.settings, a.last.keys
	dialer, err := settings.dialer()
	if err != nil {
		return err
	}
	dialer.Timers, dialer.DialContext = a.Timers, a.DialContext
	session, err := dialer.Dial(ctx, tunnel.Credentials{
		Gateway: settings.GatewayKey, Key: keys.Current, PreviousKeys: keys.Previous, JoinToken: settings.JoinToken, Version: version.String(),
	})
	if err != nil {
		return err
	}
	a.lastProblem = ""
	a.Logger.Info("Connected to the gateway", "gateway", dialer.URL.Redacted(), "cluster", settings.Cluster)
	a.Logger.Info("Disconnected from the gateway", "reason", a.serve(ctx, session))
	return nil
}

// serve passes requests on until the tunnel ends or must be replaced, and says which.
func (a *agent) serve(ctx context.Context, session *tunnel.Session) (reason string) {
	server := &http.Server{Handler: a.proxy, ErrorLog: log.New(io.Discard, "", 0)}
	defer server.Close()
	defer session.Close()
	go func() { _ = server.Serve(session) }() // It returns when the session ends.

	dialedWith, ticker := a.last, a.Timers.Clock.NewTicker(a.Timers.AgentSettingsPoll)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return "the agent is stopping"
		case <-session.Done():
			return "the tunnel was closed, or has gone silent"
		case <-ticker.C():
		}
		a.logOnce(ctx, "Cannot check the settings and the key; going on with the last ones", a.refresh(ctx, true))
		switch {
		case a.last.settings != dialedWith.settings:
			return "the settings have changed"
		case a.last.keys.Current != dialedWith.keys.Current:
			return "the key has been replaced"
		}
	}
}

// refresh reads the Secret, and stores a new key in it if one is needed. Age counts only while connected, when the
// gateway is known to have the current key. So an agent that was off for months still has a key that the hub knows.
func (a *agent) refresh(ctx context.Context, connected bool) error {
	ctx, cancel := context.WithTimeout(ctx, a.Timers.ProbeTimeout)
	defer cancel()
	found, err := a.secret.read(ctx)
	if err != nil {
		return err
	}
	now := a.Timers.Clock.Now()
	if !found.keys.suits(found.settings) || connected && now.Sub(found.keys.Created) > a.Timers.AgentKeyLifetime {
		if found, err = a.secret.storeKeys(ctx, found, found.keys.rotated(found.settings, now)); err != nil {
			return err
		}
	}
	a.last = found
	return nil
}
