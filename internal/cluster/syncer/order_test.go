package syncer

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/internal/core/plan"
)

func ownerIn(cluster, namespace, name string) *ownerState {
	return &ownerState{key: Key{Cluster: cluster, Owner: plan.StackOwner(types.NamespacedName{Namespace: namespace, Name: name})}}
}

func popAll(order *syncOrder) (started []*ownerState) {
	for state, found := order.Pop(); found; state, found = order.Pop() {
		started = append(started, state)
	}
	return started
}

func TestEachClusterAndNamespaceHasItsOwnLimitOfSyncs(t *testing.T) {
	order := newSyncOrder()
	for _, place := range [][2]string{{"eu", "busy"}, {"eu", "shop"}, {"us", "busy"}} {
		for i := range 20 {
			order.Push(ownerIn(place[0], place[1], fmt.Sprint(i)))
		}
	}
	started, running := popAll(order), map[string]int{}
	for _, state := range started {
		running[state.key.Cluster+"/"+state.key.Owner.Namespace]++
	}
	want := map[string]int{"eu/busy": syncsPerNamespace, "eu/shop": syncsPerLane - syncsPerNamespace, "us/busy": syncsPerNamespace}
	if !maps.Equal(running, want) {
		t.Fatalf("got %v, want %v", running, want)
	}

	for done := 0; done < len(started); done++ {
		order.Done(started[done])
		started = append(started, popAll(order)...)
	}
	if len(started) != 60 || len(order.lanes) > 0 {
		t.Errorf("%d syncs ran, and %d lanes are left", len(started), len(order.lanes))
	}
}

func TestResumedOwnersOfAllClustersShareOneLimitAndDelayNoEdit(t *testing.T) {
	order := newSyncOrder()
	resume := func(cluster, namespace string) *ownerState {
		state := ownerIn(cluster, namespace, "app")
		state.resumed.Store(true)
		order.Push(state)
		return state
	}
	for i := range 100 {
		resume(fmt.Sprint("c", i), "busy")
	}
	for i := range syncsPerLane - syncsPerNamespace {
		resume(fmt.Sprint("c", i), "shop")
	}
	idle, edited, alone := resume("eu", "busy"), resume("us", "busy"), resume("us", "blog")
	started := popAll(order)
	if len(started) != syncsPerLane || started[syncsPerLane-1].key.Owner.Namespace != "shop" {
		t.Fatalf("%d syncs have started, want %d from two namespaces", len(started), syncsPerLane)
	}

	created := ownerIn("c0", "busy", "created")
	order.Push(created)
	edited.resumed.Store(false)
	alone.resumed.Store(false)
	for _, state := range []*ownerState{idle, edited, alone} {
		order.Touch(state)
	}
	withWork := popAll(order)
	if !slices.Equal(withWork, []*ownerState{created, edited, alone}) {
		t.Fatalf("%d more syncs have started, want the three with work", len(withWork))
	}

	started = append(started, withWork...)
	for done := 0; done < len(started); done++ {
		order.Done(started[done])
		started = append(started, popAll(order)...)
	}
	if len(started) != 108 || started[107] != idle || len(order.lanes) > 0 {
		t.Errorf("%d syncs ran, and %d lanes are left", len(started), len(order.lanes))
	}
}
