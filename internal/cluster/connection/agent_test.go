package connection

import (
	"context"
	"encoding/base64"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// scriptedTunnels answers each Await with the next error that is sent to it, while it is away.
type scriptedTunnels struct {
	away    atomic.Bool
	answers chan error
}

func (*scriptedTunnels) Dial(context.Context, string) (net.Conn, error) { return nil, errRefused }

func (s *scriptedTunnels) Await(ctx context.Context, _ string) error {
	if !s.away.Load() {
		return nil
	}
	select {
	case err := <-s.answers:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestAClusterKeepsItsStateWhileItsAgentIsExpected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, tunnels := startRegistry(t, nil), &scriptedTunnels{answers: make(chan error)}
		tunnels.away.Store(true)
		r.Set("eu", Target{Agent: &Agent{Cluster: "eu", Tunnels: tunnels, Registered: true}}, notJoinedElsewhere)
		<-time.After(time.Minute)
		r.expect("eu", Unprobed, "")

		tunnels.answers <- nil
		connection := r.expect("eu", Healthy, "").Connection
		<-time.After(time.Minute)
		for range agentFailureThreshold - 1 {
			tunnels.answers <- errors.New("its agent is gone")
		}
		if r.expect("eu", Healthy, "").Connection != connection || r.changes.Load() != 1 {
			t.Errorf("the state has changed %d times", r.changes.Load())
		}
		tunnels.answers <- errors.New("its agent is gone")
		r.expect("eu", Offline, "the cluster cannot be reached: its agent is gone")

		tunnels.away.Store(false)
		r.Probe("eu")
		<-time.After(r.timers.MinProbeInterval)
		r.expect("eu", Healthy, "")

		r.failWith(apierrors.NewUnauthorized(""))
		<-time.After(time.Minute)
		r.expect("eu", Unhealthy, "refuses the agent's token")
	})
}

func TestAnAgentThatCannotBeDialedSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t, nil)
		for want, agent := range map[string]*Agent{
			"--gateway-bind-address": {Registered: true},
			"has not connected yet":  {Tunnels: &scriptedTunnels{}},
			"is being unjoined":      {Tunnels: &scriptedTunnels{}, Registered: true, Uninstalling: true},
		} {
			r.Set("eu", Target{Agent: agent}, notJoinedElsewhere)
			r.expect("eu", Offline, want)
		}
	})
}

func TestSecretBacking(t *testing.T) {
	for claims, want := range map[string]string{
		`{"kubernetes.io/serviceaccount/namespace":"system","kubernetes.io/serviceaccount/secret.name":"eu-hub"}`: "system/eu-hub",
		`{"exp":1,"kubernetes.io":{"namespace":"system"}}`:                                                        "",
		"not JSON": "",
	} {
		secret, found := SecretBacking("header." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".signature")
		if found != (want != "") || found && secret.String() != want {
			t.Errorf("%s: got %s", claims, secret)
		}
	}
}
