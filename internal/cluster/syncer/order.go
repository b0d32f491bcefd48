package syncer

import "fedstack.io/fedstack/internal/util/fair"

// One namespace can never take all of a lane's syncs.
const (
	syncsPerLane      = 12
	syncsPerNamespace = 8
)

// resumeLane is no cluster's name. It has the resumed owners of all clusters, whose syncs mostly need only the CPU. A whole
// fleet of those at once would leave none of it for an edit.
const resumeLane = ""

// syncOrder is the queue.Order of all syncs. Each cluster has a lane with its own limit, so one that hangs holds back no other.
type syncOrder struct {
	// lanes has those with a sync that waits or runs.
	lanes map[string]*lane
	// admitted has the syncs that may start, oldest first.
	admitted []*ownerState
}

type lane struct {
	name    string
	waiting *fair.RoundRobin[*ownerState]
	// active counts the syncs that have been admitted, and are not done.
	active int
}

func newSyncOrder() *syncOrder { return &syncOrder{lanes: map[string]*lane{}} }

func (o *syncOrder) Push(state *ownerState) {
	name := state.key.Cluster
	if state.resumed.Load() {
		name = resumeLane
	}
	if o.lanes[name] == nil {
		o.lanes[name] = &lane{name: name, waiting: fair.NewRoundRobin[*ownerState](syncsPerNamespace)}
	}
	state.lane = o.lanes[name]
	state.lane.waiting.Push(state.key.Owner.Namespace, state)
	o.admit(state.lane)
}

// Touch moves a resumed owner that now has work to the lane of its cluster.
func (o *syncOrder) Touch(state *ownerState) {
	if state.lane.name == resumeLane && !state.resumed.Load() && state.lane.waiting.Remove(state.key.Owner.Namespace, state) {
		o.Push(state)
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
	left := state.lane
	state.lane = nil
	left.waiting.Done(state.key.Owner.Namespace)
	left.active--
	o.admit(left)
	if left.active == 0 {
		delete(o.lanes, left.name)
	}
}

func (o *syncOrder) admit(from *lane) {
	for from.active < syncsPerLane {
		state, found := from.waiting.Pop()
		if !found {
			return
		}
		from.active++
		o.admitted = append(o.admitted, state)
	}
}
