package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/weakcache"
)

// anyCluster is the cluster of a plan that is rendered for many. No real one can have this name.
const anyCluster = "*"

var errNeedsClusterName = errors.New("the plan differs between clusters")

// sharedPlans has the plans for anyCluster, by all else that they were rendered from.
var sharedPlans weakcache.Cache[Plan]

// RenderShared is Render, except that clusters whose plans would be equal get the same one, which saves most of a
// fleet's time and memory. The Access of such a plan lacks HubUser and ClusterUID.
func RenderShared(in RenderInput) *Plan {
	assigned := in.Previous
	if in.Current != nil {
		assigned = append(slices.Clip(assigned), *in.Current)
	}
	readsIdentity := func(assigned AssignedRevision) bool { return assigned.Content.readsClusterIdentity() }
	if len(in.Values)+len(in.Renders.InUse)+len(in.Renders.Installed) > 0 || slices.ContainsFunc(assigned, readsIdentity) {
		return Render(in)
	}
	shared := in
	shared.Cluster, shared.Access.HubUser, shared.Access.ClusterUID = anyCluster, "", ""
	assignments := make([]v1alpha1.Assignment, len(assigned))
	for i := range assigned {
		assignments[i] = assigned[i].Assignment
	}
	encoded, _ := json.Marshal(assignments) //nolint:errchkjson // An API type always encodes.
	key := fmt.Sprint(in.Stack, in.Catalog.Hash(), shared.Access, in.Current == nil, string(encoded))
	if plan := sharedPlans.Get(key); plan != nil {
		return plan
	}
	plan := Render(shared)
	// An error may name the cluster, or come from a reference to its name that only overrides put together.
	if plan.hadErrors {
		return Render(in)
	}
	return sharedPlans.Intern(key, plan)
}

// readsClusterIdentity reports whether the revision's plans may depend on more of a cluster than its labels and its kinds.
func (r *Revision) readsClusterIdentity() bool {
	r.identityOnce.Do(func() {
		r.cachedReadsIdentity = r.HasCharts() || r.stored.Protection != nil || readsClusterName(r.stored.Overrides, nil) ||
			slices.ContainsFunc(r.members, func(member *compiledMember) bool {
				return len(member.inputs) > 0 || r.restartsOnConfigChange(member) || readsClusterName(member.Overrides, member.Objects)
			})
	})
	return r.cachedReadsIdentity
}

func readsClusterName(overrides []v1alpha1.Override, objects []json.RawMessage) bool {
	encoded, _ := json.Marshal(overrides) //nolint:errchkjson // An API type always encodes.
	hasReference := func(text json.RawMessage) bool { return bytes.Contains(text, []byte(clusterNameReference)) }
	return hasReference(encoded) || slices.ContainsFunc(objects, hasReference) ||
		slices.ContainsFunc(overrides, func(override v1alpha1.Override) bool { return override.ClusterName != "" })
}
