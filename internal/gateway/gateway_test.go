package gateway

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"fedstack.io/fedstack/internal/gateway/tunnel"
)

const notConnected = "its agent is not connected"

func TestTheAgentIsAProxyToItsOwnAPIServerOnly(t *testing.T) {
	inWorld(t, func(w *world) {
		gateway, edge := w.startReplica("one"), w.join("edge")
		w.startAgent("own-token", edge, gateway)
		header := http.Header{"Authorization": {"Bearer from-the-hub"}, "Impersonate-User": {"tenant"}}
		for url, want := range map[string]string{
			"http://agent/api?watch=true":   "https://cluster/prefix/api?watch=true Bearer own-token tenant\n",
			"http://elsewhere.invalid/api":  "https://cluster/prefix/api Bearer own-token tenant\n",
			"http://agent/../other/api":     "only requests for this cluster's API",
			"http://agent/%2e%2e/other/api": "only requests for this cluster's API",
		} {
			if got := gateway.get("edge", url, header); !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q", url, got, want)
			}
		}
	})
}

func TestAnAgentWhoseAPIServerIsDownReconnectsToSaySo(t *testing.T) {
	inWorld(t, func(w *world) {
		gateway, edge := w.startReplica("one"), w.join("edge")
		pod := w.startAgent("pod", edge, gateway)
		edge.mu.Lock()
		edge.isDown = true
		edge.mu.Unlock()
		_ = pod.link.Load().Close()
		w.wait(time.Second)
		gateway.expect("edge", `"its API server does not answer its agent: connection refused"`)
	})
}

func TestAJoinTokenWorksOnceAndForOneCluster(t *testing.T) {
	inWorld(t, func(w *world) {
		gateway, edge, other, late := w.startReplica("one"), w.join("edge"), w.join("other"), w.join("late")
		stolenManifests := edge.copied()
		w.startAgent("real", edge, gateway)
		w.startAgent("thief", stolenManifests, gateway)
		gateway.expect("edge", "real")

		// It has a valid key and token, and even knows the other cluster's gateway key.
		impostor := edge.copied()
		impostor.write(map[string][]byte{"cluster": []byte("other"), "gateway-public-key": other.secret.Data["gateway-public-key"]})
		w.startAgent("impostor", impostor, gateway)
		gateway.expect("other", notConnected)

		w.wait(time.Hour)
		w.startAgent("late", late, gateway)
		gateway.expect("late", notConnected)
		if w.hubWrites != 1 {
			t.Errorf("the hub got %d writes, want one for the first key", w.hubWrites)
		}
	})
}

func TestUnjoiningCutsAnAgentOffAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		gateway := w.startReplica("one")
		w.startAgent("pod", w.join("edge"), gateway)
		stream, err := gateway.Dial(w.t.Context(), "edge")
		w.setRegistration("edge", tunnel.Registration{})
		if err := errors.Join(err, gateway.Recheck(w.t.Context(), "edge")); err != nil {
			t.Fatal(err)
		}
		cut := time.Now()
		if _, err := stream.Read(make([]byte, 1)); err == nil || time.Since(cut) > 0 {
			t.Errorf("an open stream ended after %s, with %v", time.Since(cut), err)
		}
		gateway.expect("edge", notConnected)
	})
}

func TestTwoAgentsDoNotDisplaceEachOther(t *testing.T) {
	inWorld(t, func(w *world) {
		gateway, edge := w.startReplica("one"), w.join("edge")
		old := w.startAgent("old", edge, gateway)
		watch, err := gateway.Dial(w.t.Context(), "edge")
		if err != nil {
			t.Fatal(err)
		}
		young := w.startAgent("young", edge, gateway)
		if _, err := watch.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
			t.Errorf("a stream to the old agent ended with %v", err)
		}
		w.wait(10 * time.Minute)
		gateway.expect("edge", "young")
		young.stop()
		w.wait(0)
		gateway.expect("edge", "old")
		if old.dials.Load() != 1 || young.dials.Load() != 1 {
			t.Errorf("they dialed %d and %d times", old.dials.Load(), young.dials.Load())
		}
	})
}

func TestOneKeyHoldsOnlyAFewTunnels(t *testing.T) {
	inWorld(t, func(w *world) {
		gateway, edge := w.startReplica("one"), w.join("edge")
		for range 2 * maxTunnelsPerCluster {
			w.startAgent("pod", edge, gateway)
		}
		if got := len(gateway.routes.localRoutes("edge")); got != maxTunnelsPerCluster {
			t.Errorf("got %d tunnels", got)
		}
	})
}

func TestBothEndsNoticeAHalfOpenLink(t *testing.T) {
	inWorld(t, func(w *world) {
		gateway := w.startReplica("one")
		pod := w.startAgent("pod", w.join("edge"), gateway)
		stalled := gateway.newestLocal("edge")
		pod.link.Load().stalled.Store(true)
		w.wait(w.timers.TunnelSilence + time.Second)
		if tunnels := gateway.routes.localRoutes("edge"); len(tunnels) != 1 || tunnels[0] == stalled {
			t.Errorf("the gateway has %d tunnels, or still the stalled one", len(tunnels))
		}
		gateway.expect("edge", "pod")
	})
}

func TestRequestsWaitOnlyWhileAnAgentIsExpected(t *testing.T) {
	inWorld(t, func(w *world) {
		gateway, edge := w.startReplica("one"), w.join("edge")
		expectWait := func(want time.Duration, wantErr error) {
			t.Helper()
			start := time.Now()
			if err := gateway.Await(w.t.Context(), "edge"); !errors.Is(err, wantErr) || time.Since(start) != want {
				t.Errorf("got %v after %s, want %v after %s", err, time.Since(start), wantErr, want)
			}
		}
		expectWait(w.timers.GatewayStartGrace, ErrNotConnected)
		expectWait(0, ErrNotConnected)
		pod := w.startAgent("pod", edge, gateway)
		expectWait(0, nil)
		pod.stop()
		w.wait(0)
		expectWait(w.timers.AgentGrace, ErrNotConnected)
	})
}

func TestAgentsReturnOutOfStepAfterARestart(t *testing.T) {
	inWorld(t, func(w *world) {
		gateway, clusters := w.startReplica("one"), strings.Fields("a b c d e f g h")
		for _, name := range clusters {
			w.startAgent(name, w.join(name), gateway)
		}
		gateway.stop()
		w.wait(time.Hour)
		gateway, w.hubWrites = w.startReplica("one"), 0
		w.wait(2 * w.timers.RedialMax)
		moments := map[time.Time]bool{}
		for _, name := range clusters {
			moments[gateway.newestLocal(name).since] = true
		}
		if len(moments) != len(clusters) || w.hubWrites > 0 {
			t.Errorf("they returned at %d different moments, with %d writes to the hub", len(moments), w.hubWrites)
		}
	})
}

func TestAnyReplicaReachesAnyAgent(t *testing.T) {
	inWorld(t, func(w *world) {
		one, two, edge := w.startReplica("one"), w.startReplica("two"), w.join("edge")
		first := w.startAgent("first", edge, one)
		second := w.startAgent("second", edge, two)

		two.follow(one)
		w.wait(time.Minute)
		if down := two.follow(one); down != time.Minute {
			t.Errorf("a replica that the other does not know has been out of reach for %s", down)
		}
		one.follow(two)
		w.wait(time.Minute)
		if one.follow(two) != 0 || two.follow(one) != 0 {
			t.Error("the replicas are not linked")
		}
		// The link is newer than both tunnels, and must not make the first look newest.
		one.expect("edge", "second")
		two.expect("edge", "second")

		second.stop()
		w.wait(0)
		two.expect("edge", "first")

		first.target.Store(&two.address)
		one.stop()
		w.wait(0)
		two.expect("edge", "first")
	})
}

func TestKeysChangeOnlyOverALiveTunnel(t *testing.T) {
	inWorld(t, func(w *world) {
		w.timers.AgentKeyLifetime = 10 * time.Minute
		gateway, edge := w.startReplica("one"), w.join("edge")
		pod := w.startAgent("pod", edge, gateway)
		backup, stolenKey := w.registration("edge"), edge.copied()

		w.wait(w.timers.AgentKeyLifetime + time.Minute)
		if w.registration("edge").AgentKey == backup.AgentKey {
			t.Error("the key has not changed")
		}
		w.startAgent("thief", stolenKey, gateway).stop()
		gateway.expect("edge", "pod")

		// The gateway is away for many lifetimes, and comes back with a hub that is restored from a backup.
		gateway.stop()
		w.wait(10 * w.timers.AgentKeyLifetime)
		w.setRegistration("edge", backup)
		gateway = w.startReplica("one")
		gateway.expect("edge", "pod")

		before := w.registration("edge")
		w.rejoin("edge", edge)
		w.wait(2 * w.timers.AgentSettingsPoll)
		if after := w.registration("edge"); after.AgentKey == before.AgentKey || after.GatewayKey == before.GatewayKey || after.TokenHash != "" {
			t.Error("another join has not replaced both keys")
		}
		gateway.expect("edge", "pod")
		pod.stop()
	})
}

func TestUnauthenticatedConnectionsAreBounded(t *testing.T) {
	inWorld(t, func(w *world) {
		gateway, edge := w.startReplica("one"), w.join("edge")
		closed := make(chan struct{}, 2*maxUnauthenticated)
		for range maxUnauthenticated + 10 {
			conn, err := w.dial(w.t.Context(), "tcp", gateway.address)
			if err != nil {
				t.Fatal(err)
			}
			go func() {
				_, _ = io.Copy(io.Discard, conn)
				closed <- struct{}{}
			}()
		}
		w.wait(0)
		if len(closed) != 10 {
			t.Errorf("%d were closed at once, want those over the limit", len(closed))
		}
		pod := w.startAgent("pod", edge, gateway)
		gateway.expect("edge", "pod")
		w.wait(w.timers.TunnelHandshake)
		if len(closed) != maxUnauthenticated+10 || pod.dials.Load() != 1 {
			t.Errorf("in the end %d were closed, and the agent dialed %d times", len(closed), pod.dials.Load())
		}
	})
}
