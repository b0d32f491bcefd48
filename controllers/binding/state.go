package binding

import (
	"sync/atomic"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/syncer"
)

// bindingState is what lasts from one sync of a binding to the next.
type bindingState struct {
	// generation was first seen at specSeenAt.
	generation int64
	specSeenAt time.Time
	// revision was first seen at revisionSeenAt, which is zero once its propagation time has been recorded.
	revision       string
	revisionSeenAt time.Time
	repairs        repairLog
	// charts is nil until the binding has a chart.
	charts *chartState
	// values is nil unless it has outputs or inputs.
	values *valueState
	// removed is true once the stack has left the cluster. The syncs of other bindings read it.
	removed atomic.Bool
	// roleBindingCheckedAt is the generation for which deleteUnusedRoleBinding last succeeded.
	roleBindingCheckedAt int64
}

func (s *bindingState) observeSpec(binding *v1alpha1.StackBinding, now time.Time) {
	if binding.Generation == s.generation {
		return
	}
	if s.specSeenAt.IsZero() {
		s.repairs.inherit(binding.Status, now)
	}
	s.generation, s.specSeenAt = binding.Generation, now
	if assignment := binding.Spec.Assignment; assignment != nil && assignment.Revision != s.revision && assignment.Revision != binding.Status.Revision {
		s.revision, s.revisionSeenAt = assignment.Revision, now
	}
}

func (c *Controller) stateOf(key syncer.Key) *bindingState {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.states[key] == nil {
		c.states[key] = &bindingState{}
	}
	return c.states[key]
}

func (c *Controller) isRemoved(key syncer.Key) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.states[key] != nil && c.states[key].removed.Load()
}
