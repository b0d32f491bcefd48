package connection

import (
	"context"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/internal/text"
)

// link is the transport to one target, with what is built on it.
type link struct {
	target     Target
	config     *rest.Config
	transport  *http.Transport
	httpClient *http.Client
	prober     *prober
	suspected  chan struct{}
}

func newLink(target Target) (*link, error) {
	l := &link{target: target, suspected: make(chan struct{}, 1)}
	var err error
	if l.config, l.transport, err = target.Config(); err != nil {
		return nil, err
	}
	if l.httpClient, err = rest.HTTPClientFor(l.config); err != nil {
		return nil, err
	}
	l.prober, err = newProber(l.config, l.httpClient, target.Namespaces != "")
	return l, err
}

// check probes the cluster, and connects if it is healthy and state has no connection.
func (l *link) check(ctx context.Context, state *State) error {
	err := l.prober.probe(ctx, &state.Facts)
	if err == nil && state.Connection == nil {
		state.Connection, err = connect(ctx, l.target, l.config, l.httpClient, l.suspect)
	}
	return err
}

func (l *link) drop(state *State, cause error) {
	if state.Connection != nil {
		state.Connection.close()
		state.Connection = nil
	}
	// A socket that has gone silent must not be used for the next probe.
	l.transport.CloseIdleConnections()
	health, words := diagnose(cause)
	state.Health, state.Cause = health, text.Line(words)
}

func (l *link) suspect() {
	select {
	case l.suspected <- struct{}{}:
	default:
	}
}

// rest waits until the next probe is due, and is false if there will be none.
func (l *link) rest(ctx context.Context, pause time.Duration) bool {
	due := time.After(pause)
	var suspected <-chan struct{}
	for earliest := time.After(minProbeGap); ; {
		select {
		case <-ctx.Done():
			return false
		case <-earliest:
			suspected = l.suspected
		case <-suspected:
			return true
		case <-due:
			return true
		}
	}
}
