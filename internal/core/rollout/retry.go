package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/util/text"
)

// Retry selects failed Jobs and renders to run again. An empty Member or Cluster selects all.
type Retry struct {
	Member, Cluster string
	// Render selects the charts instead, whether or not they have failed.
	Render bool
}

// Request records the retry in a stack's annotations, and says what it applies to. It fails if that is nothing.
func (r Retry) Request(stack *v1alpha1.FederatedStack, byCluster map[string]*v1alpha1.StackBinding, now time.Time) (string, error) {
	request, verb := bindings.Retry, "retrying"
	if r.Render {
		request, verb = bindings.Rerender, "rendering"
	}
	var targets []string
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		if r.Cluster != "" && r.Cluster != cluster {
			continue
		}
		for _, target := range r.targetsIn(stack, byCluster[cluster]) {
			targets = append(targets, target+" in "+cluster)
		}
	}
	switch {
	case len(targets) == 0 && r.Render:
		return "", fmt.Errorf("nothing to render: no cluster has a matching chart of stack %s", stack.Name)
	case len(targets) == 0:
		return "", fmt.Errorf("nothing to retry: no matching Job of stack %s has failed, and no chart. To see each member's state, run fedstackctl status", stack.Name)
	}
	request(stack, cmp.Or(r.Cluster, v1alpha1.RetryAll), cmp.Or(r.Member, v1alpha1.RetryAll), now)
	return verb + " " + text.List(targets), nil
}

// targetsIn names what is selected in one cluster.
func (r Retry) targetsIn(stack *v1alpha1.FederatedStack, binding *v1alpha1.StackBinding) (targets []string) {
	failedJob := hasFailedJob(binding)
	// What is being removed is not among the members, but may be held by a delete hook.
	if !r.Render && failedJob && (binding.Spec.Assignment == nil || binding.Status.State == v1alpha1.StateRemoving) {
		targets = append(targets, "delete hooks")
	}
	for _, member := range binding.Status.Members {
		if r.Member != "" && r.Member != member.Name || !r.Render && member.State != v1alpha1.StateFailed {
			continue
		}
		if !r.Render && failedJob || mayBeChart(stack, binding, member.Name) {
			targets = append(targets, member.Name)
		}
	}
	return targets
}

// mayBeChart is also true for a member that the spec no longer has, if the cluster is on an earlier revision with charts.
func mayBeChart(stack *v1alpha1.FederatedStack, binding *v1alpha1.StackBinding, name string) bool {
	for _, member := range stack.Spec.Members {
		if member.Name == name {
			return member.Chart != nil
		}
	}
	return renders.IsRecorded(binding)
}

func hasFailedJob(binding *v1alpha1.StackBinding) bool {
	runs, _ := decide.JobRunsOf(binding) // If the record is damaged, the binding's status says so.
	return slices.ContainsFunc(runs, func(run decide.JobRun) bool { return run.Failure != "" })
}
