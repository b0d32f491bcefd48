package assign

import (
	"fmt"
	"slices"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/scheduler"
)

// Input is everything that the assignments of a stack depend on.
type Input struct {
	Now time.Time
	// Started is when the caller began to observe the fleet. Earlier time does not count towards a deadline.
	Started time.Time
	// RejoinGrace is how long a removal waits for an unjoined cluster, unless the stack sets removalDelay.
	RejoinGrace time.Duration

	Stack  *v1alpha1.FederatedStack
	Latest *plan.Revision
	// Frozen is true while the spec does not compile. Latest is then the last revision that did, and the stack
	// keeps its clusters and its number of replicas.
	Frozen bool
	// Stored has, by hash, each revision on the hub, as an assignment with nothing specific to a cluster.
	Stored map[string]v1alpha1.Assignment
	// Open reads a stored revision. It may be nil if only the latest one is stored.
	Open func(hash string) (*plan.Revision, error)

	// Clusters has the joined clusters, by name.
	Clusters map[string]scheduler.Cluster
	// Permitted matches the clusters that the stack's namespace may use.
	Permitted scheduler.Matcher
	// Bindings has the stack's bindings, by cluster.
	Bindings map[string]*v1alpha1.StackBinding
	// WhyBlocked says which dependency blocks the latest revision in a cluster, if any does. It may be nil.
	WhyBlocked func(cluster string, omit []string) string

	// FinalState asks for the assignments as they will be once all stages, delays and moves of replicas are over.
	FinalState bool
}

// Decision is the outcome for one cluster.
type Decision struct {
	Verdict scheduler.Verdict
	Leaving []v1alpha1.Leaving
	// Assignment is nil for a cluster that gets nothing, or nothing yet.
	Assignment *v1alpha1.Assignment
	// Pending is true while the rollout of the latest revision has not reached the cluster.
	Pending bool
	// BlockedBy names the dependency that keeps the cluster pending, if one does.
	BlockedBy string
}

// Result is the outcome for all clusters.
type Result struct {
	Clusters map[string]Decision
	// State must be stored before any assignment is. It is zero for a stack that has no rollout.
	State v1alpha1.RolloutState
	// Rollout is nil for a stack that has no rollout.
	Rollout *v1alpha1.RolloutStatus
	// Notice is a message about replicas that no cluster can take, or is empty.
	Notice string
	// Recheck is when a delay or a deadline next runs out, or zero.
	Recheck time.Time
}

// assigner holds the intermediate results of one call of Decide.
type assigner struct {
	in     Input
	result Result

	// revisions has, by cluster, the hash of the revision that it is to run.
	revisions map[string]string
	// blocked has, by cluster, what Input.WhyBlocked returned.
	blocked map[string]string
	// shares has, by cluster, its part of each divided workload.
	shares map[string][]v1alpha1.Share
	// outgoing has, by cluster, the members whose replicas stay until their replacements are ready.
	outgoing map[string][]string

	// placementCache is by revision hash, because each revision may place its members differently.
	placementCache map[string]scheduler.Result
	// omitCache has the results of omittedMembers, which are the same for most clusters of a fleet.
	omitCache map[string][]string
}

// Decide makes the assignments of a stack.
func Decide(in Input) Result {
	a := &assigner{
		in:             in,
		revisions:      map[string]string{},
		blocked:        map[string]string{},
		shares:         map[string][]v1alpha1.Share{},
		outgoing:       map[string][]string{},
		placementCache: map[string]scheduler.Result{},
		omitCache:      map[string][]string{},
	}
	a.pickRevisions()
	a.divideReplicas()
	if len(a.outgoing) > 0 {
		// Outgoing replicas delay removals, and the placement so far did not know of them.
		clear(a.placementCache)
	}
	placements := a.place(in.Latest)
	a.result.Clusters = make(map[string]Decision, len(placements))
	for cluster, placement := range placements {
		a.result.Clusters[cluster] = a.decideCluster(cluster, placement)
	}
	return a.result
}

func (a *assigner) decideCluster(cluster string, placement scheduler.Decision) Decision {
	decision := Decision{Verdict: placement.Verdict, Leaving: placement.Leaving}
	if placement.Verdict == scheduler.Remove || placement.Verdict == scheduler.Forget {
		return decision
	}
	placed, hash := placement.Verdict == scheduler.Place, a.revisions[cluster]
	awaitsLatest := hash != a.in.Latest.Hash && !a.result.State.Rejected
	if placed && (hash == "" || awaitsLatest) {
		decision.Pending, decision.BlockedBy = true, a.blocked[cluster]
	}

	content := a.open(hash)
	if content == nil || !placed {
		// The cluster keeps what it has. Only its shares of replicas can still change.
		decision.Assignment = a.currentAssignment(cluster).DeepCopy()
		if decision.Assignment != nil && content != nil {
			decision.Assignment.Shares = a.shares[cluster]
		}
		return decision
	}
	// Members are placed by the revision that the cluster runs, which may not be the latest.
	placement = a.place(content)[cluster]
	assignment := a.in.Stored[hash]
	assignment.ClusterLabels = content.LabelsRead(a.in.Clusters[cluster].Labels)
	assignment.Shares = a.shares[cluster]
	assignment.Omit = a.omittedMembers(cluster, content, placement.Omit, assignment.Shares)
	decision.Assignment, decision.Leaving = &assignment, placement.Leaving
	return decision
}

// omittedMembers returns the members that placement leaves out of a cluster, plus those that only serve workloads
// of which the cluster has no replicas.
func (a *assigner) omittedMembers(cluster string, content *plan.Revision, unplaced []string, shares []v1alpha1.Share) []string {
	var divided, withoutReplicas []string
	// Maintenance takes away replicas and nothing else, so a workload that is there stays, with all that serves it.
	current, inMaintenance := a.currentAssignment(cluster), a.in.Clusters[cluster].Maintenance != scheduler.InService
	for _, share := range shares {
		member := content.MemberWith(share.Workload)
		if member == "" {
			continue
		}
		divided = append(divided, member)
		if share.Replicas != nil && *share.Replicas == 0 && (!inMaintenance || !hasWorkload(current, member, share.Workload)) {
			withoutReplicas = append(withoutReplicas, member)
		}
	}
	if len(withoutReplicas) == 0 {
		return unplaced
	}
	key := fmt.Sprint(content.Hash, divided, withoutReplicas, unplaced)
	if _, cached := a.omitCache[key]; !cached {
		a.omitCache[key] = slices.Concat(unplaced, content.UnneededMembers(divided, withoutReplicas, unplaced))
	}
	return a.omitCache[key]
}

// hasWorkload reports whether an assignment, which may be nil, has put a divided workload in its cluster.
func hasWorkload(assignment *v1alpha1.Assignment, member, workload string) bool {
	isDecided := func(share v1alpha1.Share) bool { return share.Workload == workload && share.Replicas != nil }
	return assignment != nil && !slices.Contains(assignment.Omit, member) && slices.ContainsFunc(assignment.Shares, isDecided)
}

// currentAssignment returns the assignment in a cluster's binding, or nil.
func (a *assigner) currentAssignment(cluster string) *v1alpha1.Assignment {
	if binding := a.in.Bindings[cluster]; binding != nil {
		return binding.Spec.Assignment
	}
	return nil
}

// open returns a revision, or nil if it cannot be read.
func (a *assigner) open(hash string) *plan.Revision {
	if hash == a.in.Latest.Hash {
		return a.in.Latest
	}
	if !a.isStored(hash) || a.in.Open == nil {
		return nil
	}
	content, _ := a.in.Open(hash) // The bindings that need the revision report the error.
	return content
}

func (a *assigner) isStored(hash string) bool {
	_, stored := a.in.Stored[hash]
	return stored
}

func (a *assigner) recheckAt(moment time.Time) {
	a.result.Recheck = scheduler.Earliest(a.result.Recheck, moment)
}
