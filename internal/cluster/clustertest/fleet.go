// Package clustertest is a scripted fleet for unit tests of the syncer and its sources. Each cluster is a
// kubetest.Server behind a real connection. It opens no socket, so it runs inside a testing/synctest bubble.
package clustertest

import (
	"context"
	"sync"
	"testing"

	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/internal/util/timing"
)

// Fleet stands in for a connection.Registry. A cluster's state changes only when the test says so.
type Fleet struct {
	tb     testing.TB
	timers *timing.Timers

	mu        sync.Mutex
	clusters  map[string]cluster
	listeners []func(cluster string)
}

type cluster struct {
	state connection.State
	close context.CancelFunc
}

// NewFleet returns a fleet in which no cluster has been probed yet.
func NewFleet(tb testing.TB, timers *timing.Timers) *Fleet {
	tb.Helper()
	return &Fleet{tb: tb, timers: timers, clusters: map[string]cluster{}}
}

// Add connects a new cluster, which has the namespace "shop".
func (f *Fleet) Add(name string) *kubetest.Server {
	f.tb.Helper()
	server := kubetest.NewServer(f.tb)
	server.Put("{apiVersion: v1, kind: Namespace, metadata: {name: kube-system, uid: %s}}", name)
	server.Put("{apiVersion: v1, kind: Namespace, metadata: {name: shop}, status: {phase: Active}}")
	f.Connect(name, server)
	return server
}

// Connect gives a cluster a new connection, and forgets the requests that this took.
func (f *Fleet) Connect(name string, server *kubetest.Server) {
	f.tb.Helper()
	ctx, cancel := context.WithCancel(f.tb.Context())
	f.tb.Cleanup(cancel)
	target := connection.Target{Token: "token", Hub: "hub", Spec: kubefedv1.KubeFedClusterSpec{APIEndpoint: "127.0.0.1"}}
	opened, err := connection.Open(ctx, target, f.timers, server)
	if err != nil {
		f.tb.Fatal(err)
	}
	server.TakeRequests()
	f.set(name, cluster{state: connection.State{Health: connection.Healthy, Connection: opened}, close: cancel})
}

// Disconnect closes a cluster's connection, as failed probes do.
func (f *Fleet) Disconnect(name, message string) {
	f.set(name, cluster{state: connection.State{Health: connection.Offline, Message: message}})
}

func (f *Fleet) set(name string, next cluster) {
	f.mu.Lock()
	previous, listeners := f.clusters[name], f.listeners
	f.clusters[name] = next
	f.mu.Unlock()
	if previous.close != nil {
		previous.close()
	}
	for _, listener := range listeners {
		listener(name)
	}
}

// State is as in connection.Registry.
func (f *Fleet) State(name string) connection.State {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.clusters[name].state
}

// OnChange is as in connection.Registry.
func (f *Fleet) OnChange(listener func(cluster string)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listeners = append(f.listeners, listener)
}
