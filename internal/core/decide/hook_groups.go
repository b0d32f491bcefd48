package decide

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

// hookGroups is the part of a decision's state that is about hooks. It is zero for a stack that never had one.
type hookGroups struct {
	// record is the stored record, with each entry under the key that its group has now.
	record HookRecord
	// all has the groups that have hooks or an entry in the record, in the order of the plan.
	all   []*hookGroup
	byKey map[string]*hookGroup
	// postDelete has the post-delete hooks of the removals that are not done.
	postDelete []*plan.Node
}

// hookGroup is the state of one group in a decision.
//
// In the order of the plan, a hook only passes on its dependencies, so that within its group nothing but its phase
// waits for it. The exception is a Sync hook, which runs in that order like any other object.
type hookGroup struct {
	*plan.HookGroup
	record         GroupRecord
	desired, prune []*plan.Node

	// phase is empty until the operation for the plan has been recorded.
	phase plan.Phase
	// running has the hooks of the phase, and due the same by ID.
	running []*plan.Node
	due     map[plan.ID]*plan.Node
	// statuses has the status of each hook that has been decided outside the order of the plan.
	statuses map[plan.ID]objectStatus
	// complete is true if the phase has nothing left to wait for.
	complete bool

	// gate, if set, is what the ordinary objects wait for.
	gate *objectStatus
	// prerequisites come before the hooks of the first phase, whatever else of the group they depend on.
	prerequisites   []*plan.Node
	prerequisiteIDs sets.Set[plan.ID]
	// needed is what the phase needs by way of other groups. None of it waits for this group's hooks.
	needed neededSet
	// pending has, by member, the status of its first hook that has yet to succeed.
	pending map[string]objectStatus

	// retains is true while a group that is leaving must keep its objects, and wait then says why, unless that is
	// its pre-delete hooks.
	retains bool
	wait    objectStatus
	// delaysHandover is true until it has been recorded that a handover keeps the group's workloads running.
	delaysHandover bool
}

// loadHookGroups finds the groups that take part in the decision, and their entries in the record.
func (d *decision) loadHookGroups() {
	d.hooks.record = d.snapshot.Hooks.HookRecord
	d.followGroups()
	for _, spec := range d.plan.HookGroups {
		if record := d.hooks.record.groups[spec.Key]; record.exists() || len(spec.Hooks) > 0 {
			d.hooks.all = append(d.hooks.all, &hookGroup{HookGroup: spec, record: record})
		}
	}
	if len(d.hooks.all) == 0 {
		return
	}
	d.hooks.byKey = make(map[string]*hookGroup, len(d.hooks.all))
	for _, group := range d.hooks.all {
		d.hooks.byKey[group.Key] = group
	}
	for _, node := range d.plan.Desired {
		if group := d.hooks.byKey[node.HookGroup]; group != nil {
			group.desired = append(group.desired, node)
		}
	}
	for _, node := range d.plan.Prune {
		if group := d.hooks.byKey[node.HookGroup]; group != nil {
			group.prune = append(group.prune, node)
		}
	}
}

// followGroups passes an entry on to the group that has taken over its objects, and drops those of groups that are gone.
func (d *decision) followGroups() {
	record, changed := d.hooks.record, false
	if len(record.groups) == 0 {
		return
	}
	inPlan := sets.New[string]()
	for _, group := range d.plan.HookGroups {
		inPlan.Insert(group.Key)
		for _, key := range group.Replaces {
			if entry := record.groups[key]; entry.exists() && !record.groups[group.Key].exists() && len(group.Hooks) > 0 {
				record, changed = record.with(group.Key, entry).with(key, GroupRecord{}), true
			}
		}
	}
	for key := range record.groups {
		// A revision that cannot be read may have the group.
		if !inPlan.Has(key) && !d.plan.Leaving && d.snapshot.Unreadable == "" {
			record, changed = record.with(key, GroupRecord{}), true
		}
	}
	d.hooks.record = record
	if changed && !d.snapshot.Suspended {
		d.report.Hooks = &record
	}
}

// storeHooks asks for a group's entry to be stored, with the hooks that the cluster has now. The zero entry drops it.
func (d *decision) storeHooks(group *hookGroup, entry GroupRecord) {
	if d.snapshot.Suspended {
		return
	}
	record, room := ptr.Deref(d.report.Hooks, d.hooks.record), maxStayingHooks
	for key, other := range record.groups {
		if key != group.Key {
			room -= len(other.Staying)
		}
	}
	var staying []string
	for _, node := range group.desired {
		if !node.Policy.StaysWithGroup || len(staying) >= room {
			continue
		}
		if key := stayingKey(node.ID); d.snapshot.Objects[node.ID].Ownership.State == ownership.Owned || slices.Contains(entry.Staying, key) {
			staying = append(staying, key)
		}
	}
	entry.Staying = staying
	d.report.Hooks = new(record.with(group.Key, entry))
}
