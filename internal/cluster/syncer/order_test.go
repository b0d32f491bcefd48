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
	order := &syncOrder{clusters: map[string]*clusterTurns{}}
	for _, place := range [][2]string{{"eu", "busy"}, {"eu", "shop"}, {"us", "busy"}} {
		for i := range 20 {
			order.Push(ownerIn(place[0], place[1], fmt.Sprint(i)))
		}
	}
	started, running := popAll(order), map[string]int{}
	for _, state := range started {
		running[state.key.Cluster+"/"+state.key.Owner.Namespace]++
	}
	want := map[string]int{"eu/busy": syncsPerNamespace, "eu/shop": syncsPerCluster - syncsPerNamespace, "us/busy": syncsPerNamespace}
	if !maps.Equal(running, want) {
		t.Fatalf("got %v, want %v", running, want)
	}

	for done := 0; done < len(started); done++ {
		order.Done(started[done])
		started = append(started, popAll(order)...)
	}
	if len(started) != 60 || len(order.clusters) > 0 {
		t.Errorf("%d syncs ran, and %d clusters are left", len(started), len(order.clusters))
	}
}

func TestResumedOwnersWaitBehindThoseWithNews(t *testing.T) {
	order := &syncOrder{clusters: map[string]*clusterTurns{}}
	for i := range syncsPerNamespace {
		order.Push(ownerIn("eu", "shop", fmt.Sprint(i)))
	}
	running := popAll(order)
	idle, edited, created := ownerIn("eu", "shop", "idle"), ownerIn("eu", "shop", "edited"), ownerIn("eu", "shop", "created")
	for _, state := range []*ownerState{idle, edited} {
		state.resumed.Store(true)
		order.Push(state)
	}
	order.Push(created)
	order.Touch(idle)
	edited.resumed.Store(false)
	order.Touch(edited)

	for _, state := range running {
		order.Done(state)
	}
	if got := popAll(order); !slices.Equal(got, []*ownerState{created, edited, idle}) {
		t.Errorf("got the order %s, %s, %s", got[0].key.Owner, got[1].key.Owner, got[2].key.Owner)
	}
}
