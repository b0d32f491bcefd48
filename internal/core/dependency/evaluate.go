package dependency

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/scheduler"
)

// Dependent is the owner that has a dependency, in one cluster.
type Dependent struct {
	Cluster string
	// Binding is nil for a KubeFed federated object.
	Binding *v1alpha1.StackBinding
	// Completed is true if the dependent's revision has been rolled out before. It then does not wait for the latest
	// revision of other stacks.
	Completed bool
	// Excused has the clusters in which the target counts as ready, whatever their bindings say.
	Excused sets.Set[string]
}

// DependentOf returns the dependent for a stack and its binding, which must have an assignment. Both are nil for a
// KubeFed federated object.
func DependentOf(cluster string, binding *v1alpha1.StackBinding, stack *v1alpha1.FederatedStack) Dependent {
	dependent := Dependent{Cluster: cluster, Binding: binding}
	if binding != nil {
		dependent.Completed = binding.Spec.RollingBack || Completed(stack, binding.Spec.Assignment.Revision)
	}
	return dependent
}

// ClusterLister returns the joined clusters that the target's namespace may use. Given a name, it returns at most
// that cluster.
type ClusterLister func(only string) (map[string]scheduler.Cluster, error)

// Evaluate says whether a dependency on a stack is met, leaving its readyWhen to the caller.
//
// The message says little about the target on purpose. Every change of it costs a write of the dependent's status,
// and the target may belong to another tenant.
func (d Dependent) Evaluate(dependency plan.Dependency, target Target, listClusters ClusterLister) (decide.DependencyStatus, error) {
	if !target.DeletionTimestamp.IsZero() {
		return decide.DependencyStatus{Message: bindings.WhyUnscheduled(target.FederatedStack)}, nil
	}
	ownStack := d.belongsTo(target)
	needsLatest := !ownStack && !dependency.AnyRevision && !d.Completed
	// After a rollback, or while it does not compile, a stack's spec does not describe the revision that it runs.
	specApplies := !ownStack || (!d.Binding.Spec.RollingBack && !bindings.IsFrozen(target.FederatedStack))

	unmet := d.evaluateBindings(dependency, target)
	mayLackBindings := specApplies && (dependency.AllClusters || len(unmet) == 0)
	var clusters map[string]scheduler.Cluster
	if needsLatest || mayLackBindings {
		var err error
		clusters, err = listClusters(scopeOf(dependency.AllClusters, d.Cluster))
		if err != nil {
			return decide.DependencyStatus{}, err
		}
	}
	if specApplies {
		addUnscheduled(unmet, dependency, target, clusters)
	}

	status := EvaluateScope(dependency, d.Cluster, unmet)
	if needsLatest {
		status.Outdated = firstOutdated(dependency, target, slices.Sorted(maps.Keys(unmet)), clusters)
	}
	unknownMember := specApplies && dependency.Member != bindings.WholeStack && !target.specHasMember(dependency.Member)
	switch {
	case unknownMember && (!status.Met || len(unmet) == 0):
		status.Met, status.Message = false, "the stack has no such member"
		if dependency.RedactReason {
			status.Message = unmetMessage(dependency)
		}
	case !status.Met:
		status.Message = cmp.Or(status.Outdated, status.Message)
	}
	return status, nil
}

// EvaluateScope says whether a dependency of something in a cluster is met. unmet has an entry for each cluster
// that the target is placed in, which says why the dependency is not met there, or is empty where it is.
func EvaluateScope(dependency plan.Dependency, cluster string, unmet map[string]string) decide.DependencyStatus {
	if !dependency.AllClusters {
		message, placed := unmet[cluster]
		if !placed {
			return decide.DependencyStatus{Met: dependency.Optional, Message: "not placed in this cluster"}
		}
		return decide.DependencyStatus{Met: message == "", Message: message}
	}
	if len(unmet) == 0 {
		return decide.DependencyStatus{Met: dependency.Optional, Message: "not placed in any cluster"}
	}
	blocking := slices.DeleteFunc(slices.Sorted(maps.Keys(unmet)), func(name string) bool { return unmet[name] == "" })
	if len(blocking) > 0 {
		return decide.DependencyStatus{Message: fmt.Sprintf("%s in %s", unmetMessage(dependency), text.List(blocking))}
	}
	return decide.DependencyStatus{Met: true}
}

func (d Dependent) belongsTo(target Target) bool {
	return d.Binding != nil && d.Binding.Namespace == target.Namespace && d.Binding.Spec.Stack == target.Name
}

// evaluateBindings returns the argument of EvaluateScope, for the clusters in which a binding places the target.
func (d Dependent) evaluateBindings(dependency plan.Dependency, target Target) map[string]string {
	unmet := map[string]string{}
	for cluster, binding := range target.Bindings {
		if !bindings.Places(binding, dependency.Member) || bindings.HasNoReplicaShare(binding, dependency.Member) {
			continue
		}
		unmet[cluster] = ""
		lags := d.belongsTo(target) && d.isAheadOf(binding)
		if lags || !d.Excused.Has(cluster) && !bindings.Satisfies(binding, dependency.Member, dependency.Until) {
			unmet[cluster] = unmetMessage(dependency)
		}
	}
	return unmet
}

// isAheadOf reports whether another cluster of the dependent's own stack has yet to get the dependent's revision.
// A cluster that the rollout has not reached does not wait for one that it has.
func (d Dependent) isAheadOf(other *v1alpha1.StackBinding) bool {
	mine, theirs := d.Binding.Spec.Assignment, other.Spec.Assignment
	return theirs.Revision != mine.Revision && (theirs.Number < mine.Number || d.Binding.Spec.RollingBack)
}

// addUnscheduled adds the clusters that the target's spec selects, but its bindings do not yet. Ignoring them
// would let the dependent go first.
func addUnscheduled(unmet map[string]string, dependency plan.Dependency, target Target, clusters map[string]scheduler.Cluster) {
	for name, cluster := range clusters {
		if _, placed := unmet[name]; placed || bindings.HasNoReplicaShare(target.Bindings[name], dependency.Member) {
			continue
		}
		if target.Selects(dependency.Member, cluster) {
			unmet[name] = unmetMessage(dependency)
		}
	}
}

// firstOutdated returns Target.WhyOutdated for the first of the named clusters that is outdated.
func firstOutdated(dependency plan.Dependency, target Target, names []string, clusters map[string]scheduler.Cluster) string {
	for _, name := range names {
		if dependency.AllClusters && target.isLeaving(name) {
			continue
		}
		if message := target.WhyOutdated(dependency.Member, scheduler.Cluster{Name: name, Labels: clusters[name].Labels}); message != "" {
			return message
		}
	}
	return ""
}

// scopeOf returns the one cluster that a dependency is about, or the empty name if it is about all.
func scopeOf(allClusters bool, cluster string) string {
	if allClusters {
		return ""
	}
	return cluster
}

func unmetMessage(dependency plan.Dependency) string {
	if dependency.Until == v1alpha1.LevelApplied {
		return "not applied"
	}
	return "not ready"
}
