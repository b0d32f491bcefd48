package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/agent"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/gateway/tunnel"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/test/sandbox"
)

const (
	agentCycles      = 2
	maxAgentSlowdown = 1.3
	maxAgentMiB      = 30
	simulatedAgents  = 1000
	maxReturn        = time.Minute
)

// BenchmarkAgents compares the fan-out and one update through agents with the direct ones, on the same fleet. Each
// cycle goes direct, agents, agents, direct, so that neither the fleet's growth nor a drift of the machine favors one.
func BenchmarkAgents(b *testing.B) {
	h := newFleet(b, "a", "b", "c")
	h.must(h.Install(b.Context(), sandbox.GatewayFlag))
	var direct, tunneled figures
	measure := func(into *figures) {
		h.warmUp()
		namespace := h.namespace()
		h.settle(h.Controller().Process, time.Second)
		into.fanOut += h.untilReady(namespace, stacks, func() {
			h.each(stacks, func(i int) error {
				return h.Hub.Client.Create(h.Context(), stackOf(namespace, fmt.Sprint("stack-", i), objectsPerStack, "1"))
			})
		}) / (2 * agentCycles)
		into.update += h.update() / (2 * agentCycles)
	}

	for range agentCycles {
		measure(&direct)
		agents := h.switchToAgents()
		measure(&tunneled)
		measure(&tunneled)
		for i, cluster := range h.Clusters {
			tunneled.memory = max(tunneled.memory, h.usage(agents[i]).PeakMemory)
			_, err := h.Fleet.Run(b.Context(), "", "fedstackctl", "join", cluster.Name)
			h.must(err)
			agents[i].Stop(syscall.SIGTERM)
		}
		measure(&direct)
	}

	fanOut, update, memory := ratio(tunneled.fanOut, direct.fanOut), ratio(tunneled.update, direct.update), mebibytes(tunneled.memory)
	h.report(tunneled.fanOut.Seconds(), "fanout-s")
	h.report(fanOut, "fanout/direct")
	h.report(tunneled.update.Seconds()*1000, "update-ms")
	h.report(update, "update/direct")
	h.report(memory, "agent-peak-MiB")
	if fanOut > maxAgentSlowdown || update > maxAgentSlowdown || memory >= maxAgentMiB {
		b.Errorf("the goals are %v times the direct times, and under %d MiB", maxAgentSlowdown, maxAgentMiB)
	}
}

func (h *harness) switchToAgents() (agents []*sandbox.Process) {
	for _, cluster := range h.Clusters {
		_, err := h.Fleet.Run(h.Context(), "", "fedstackctl", "join", cluster.Name, "--agent", "--gateway", "http://"+h.Controller().Gateway)
		h.must(err)
		started, err := cluster.StartAgent(h.Context(), sandbox.Agent{})
		h.must(err)
		agents = append(agents, started)
		h.await(func(ctx context.Context) (bool, error) {
			secret := &corev1.Secret{}
			err := h.Hub.Client.Get(ctx, client.ObjectKey{Namespace: v1alpha1.DefaultSystemNamespace, Name: "fedstack-cluster-" + cluster.Name}, secret)
			return len(secret.Data[connection.TokenKey]) == 0, err
		})
	}
	return agents
}

// BenchmarkGatewayRestart kills the controller of a real hub that has 1,000 simulated clusters, each with a real agent in
// this process. A cluster is back once the new controller watches its objects. A failover starts with a binding that is
// reported unreachable, so a hub that gets no write has had none.
func BenchmarkGatewayRestart(b *testing.B) {
	h := newFleet(b)
	h.must(h.Install(b.Context(), sandbox.GatewayFlag))
	clusters, namespace := h.joinSimulatedAgents(simulatedAgents), h.namespace()
	h.grantClusterAccess(namespace)
	h.untilReady(namespace, 1, func() { h.create(stackOf(namespace, "everywhere", 1, "1")) })
	sum := func(count func(*clusterWithAgent) int) (total int) {
		for _, cluster := range clusters {
			total += count(cluster)
		}
		return total
	}
	writeCount := func(cluster *clusterWithAgent) int { return cluster.writeCount() }

	// The stack's Event follows its status, and must not be left for the next controller or counted as its write.
	h.await(func(ctx context.Context) (bool, error) {
		var events corev1.EventList
		err := h.Hub.Client.List(ctx, &events, client.InNamespace(namespace), client.MatchingFields{"reason": "Ready"})
		return len(events.Items) > 0, err
	})
	start, writesBefore := time.Now(), sum(writeCount)
	h.KillController()
	h.must(h.StartController(b.Context(), sandbox.GatewayFlag))
	h.await(func(context.Context) (bool, error) {
		return !slices.ContainsFunc(clusters, func(cluster *clusterWithAgent) bool { return !cluster.isWatchedSince(start) }), nil
	})
	back := time.Since(start)
	// Any report of a missing agent comes when the gateway stops expecting it.
	<-time.After(time.Until(start.Add(timing.Default().GatewayStartGrace + 15*time.Second)))

	writes, err := h.Hub.Writes()
	h.must(err)
	writes = slices.DeleteFunc(writes, func(write sandbox.Write) bool { return write.At.Before(start) })
	clusterWrites := sum(writeCount) - writesBefore
	h.report(back.Seconds(), "back-s")
	h.report(float64(len(writes)), "hub-writes")
	h.report(float64(clusterWrites), "cluster-writes")
	h.report(mebibytes(h.usage(h.Controller().Process).PeakMemory), "peak-MiB")
	if back > maxReturn || len(writes)+clusterWrites > 0 {
		b.Errorf("the goal is %s, with no write. The first on the hub are %+v", maxReturn, writes[:min(len(writes), 3)])
	}
}

// clusterWithAgent is a simulatedCluster that also has the agent's Secret.
type clusterWithAgent struct {
	*simulatedCluster

	agentMu   sync.Mutex
	secret    corev1.Secret
	lastWatch time.Time
}

func (c *clusterWithAgent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.agentMu.Lock()
	if r.URL.Query().Has("watch") && strings.HasSuffix(r.URL.Path, "/configmaps") {
		c.lastWatch = time.Now()
	}
	if !strings.HasSuffix(r.URL.Path, "/secrets/"+agent.DefaultName) {
		c.agentMu.Unlock()
		c.simulatedCluster.ServeHTTP(w, r)
		return
	}
	defer c.agentMu.Unlock()
	var patch corev1.Secret
	if err := json.NewDecoder(r.Body).Decode(&patch); err != nil && !errors.Is(err, io.EOF) {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(c.secret.Data, patch.Data)
	respond(w, c.secret)
}

func (c *clusterWithAgent) isWatchedSince(moment time.Time) bool {
	c.agentMu.Lock()
	defer c.agentMu.Unlock()
	return c.lastWatch.After(moment)
}

// joinSimulatedAgents returns once every agent has connected.
func (h *harness) joinSimulatedAgents(count int) []*clusterWithAgent {
	clusters, byToken := make([]*clusterWithAgent, count), map[string]*clusterWithAgent{}
	for i := range clusters {
		clusters[i] = &clusterWithAgent{simulatedCluster: newSimulatedCluster()}
		byToken[fmt.Sprint("Bearer c", i)] = clusters[i]
	}
	server, err := h.Hub.StartProxy(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		byToken[r.Header.Get("Authorization")].ServeHTTP(w, r)
	})
	h.must(err)
	link, err := h.NewGatewayLink(h.Context())
	h.must(err)
	h.Cleanup(func() {
		link.Close()
		server.CloseClientConnections()
		server.Close()
	})

	h.each(count, func(i int) error {
		meta := metav1.ObjectMeta{Namespace: v1alpha1.DefaultSystemNamespace, Name: fmt.Sprint("c", i)}
		record := &kubefedv1.KubeFedCluster{ObjectMeta: *meta.DeepCopy()}
		record.Annotations, record.Spec.SecretRef.Name = map[string]string{v1alpha1.AgentAnnotation: agent.DefaultName}, meta.Name
		registration, token := tunnel.Registration{}.WithJoinToken(time.Now().Add(time.Hour))
		clusters[i].secret.ResourceVersion = "1"
		clusters[i].secret.Data = agent.Settings{Cluster: meta.Name, Gateway: link.URL(), GatewayKey: registration.NextGatewayKey.Public(), JoinToken: token}.Data()
		err := errors.Join(h.Hub.Client.Create(h.Context(), &corev1.Secret{ObjectMeta: meta, Data: registration.StoredIn(nil)}), h.Hub.Client.Create(h.Context(), record))
		go func() {
			// It fails only for a configuration that cannot be used, and then the wait below does too.
			_ = agent.Run(h.Context(), agent.Options{
				Config: &rest.Config{Host: server.URL, BearerToken: meta.Name, TLSClientConfig: h.Hub.Config.TLSClientConfig},
				Secret: client.ObjectKey{Namespace: meta.Namespace, Name: agent.DefaultName}, Timers: timing.Default(), Logger: slog.New(slog.DiscardHandler),
			})
		}()
		return err
	})
	h.awaitClustersReady()
	return clusters
}
