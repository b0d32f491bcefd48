package syncer

import "fedstack.io/fedstack/internal/util/fair"

// One namespace can never take all of a cluster's syncs.
const (
	syncsPerCluster   = 12
	syncsPerNamespace = 8
)

// syncOrder is the queue.Order of all syncs. Each cluster has its own limit, so one that hangs holds back no other.
type syncOrder struct {
	// clusters has those with a sync that waits or runs.
	clusters map[string]*clusterTurns
	// admitted has the syncs that may start, oldest first.
	admitted []*ownerState
}

type clusterTurns struct {
	waiting *fair.RoundRobin[*ownerState]
	// active counts the syncs that have been admitted, and are not done.
	active int
}

func (o *syncOrder) Push(state *ownerState) {
	cluster := o.clusters[state.key.Cluster]
	if cluster == nil {
		cluster = &clusterTurns{waiting: fair.NewRoundRobin[*ownerState](syncsPerNamespace)}
		o.clusters[state.key.Cluster] = cluster
	}
	if state.resumed.Load() {
		cluster.waiting.PushLowPriority(state.key.Owner.Namespace, state)
	} else {
		cluster.waiting.Push(state.key.Owner.Namespace, state)
	}
	o.admit(cluster)
}

func (o *syncOrder) Touch(state *ownerState) {
	if !state.resumed.Load() {
		o.clusters[state.key.Cluster].waiting.Promote(state.key.Owner.Namespace, state)
	}
}

func (o *syncOrder) Pop() (*ownerState, bool) {
	if len(o.admitted) == 0 {
		return nil, false
	}
	state := o.admitted[0]
	o.admitted[0], o.admitted = nil, o.admitted[1:]
	return state, true
}

func (o *syncOrder) Done(state *ownerState) {
	cluster := o.clusters[state.key.Cluster]
	cluster.waiting.Done(state.key.Owner.Namespace)
	cluster.active--
	o.admit(cluster)
	if cluster.active == 0 {
		delete(o.clusters, state.key.Cluster)
	}
}

func (o *syncOrder) admit(cluster *clusterTurns) {
	for cluster.active < syncsPerCluster {
		state, found := cluster.waiting.Pop()
		if !found {
			return
		}
		cluster.active++
		o.admitted = append(o.admitted, state)
	}
}
