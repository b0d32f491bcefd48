package stack

import (
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/dependency"
	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/scheduler"
)

// The model's values are small and plain, so none is stored outside the bindings.

// Producer implements inputs.Hub.
func (c *simulatedCluster) Producer(key types.NamespacedName, allClusters bool) (dependency.Target, error) {
	if c.stacks[key] == nil {
		return dependency.Target{}, nil
	}
	return c.inScope(c.stacks[key], allClusters), nil
}

// Clusters implements inputs.Hub.
func (c *simulatedCluster) Clusters(string) dependency.ClusterLister {
	return func(only string) (map[string]scheduler.Cluster, error) {
		clusters := maps.Clone(c.joined)
		maps.DeleteFunc(clusters, func(name string, _ scheduler.Cluster) bool { return only != "" && name != only })
		return clusters, nil
	}
}

// OpenValue implements inputs.Hub.
func (*simulatedCluster) OpenValue(types.NamespacedName, string) (*plan.Value, error) {
	return nil, inputs.ErrLost
}

func (c *simulatedCluster) inputResolver(s *simulatedStack) *inputs.Resolver {
	return &inputs.Resolver{Hub: c, Cluster: c.joined[c.name], Binding: s.bindings[c.name], Stack: s.FederatedStack, Plan: c.planOf(s).Plan}
}

// recordInputs is the part of the resolve step that comes before a decision. It returns false if the controller dies.
func (c *simulatedCluster) recordInputs(s *simulatedStack) (resolutions inputs.Resolutions, recorded bool) {
	own := c.planOf(s)
	if len(own.Inputs) == 0 {
		return nil, true
	}
	resolutions = c.inputResolver(s).FromHub(c.t.Context(), false)
	if changed := resolutions.Changed(); len(changed) > 0 {
		if c.dies() {
			return nil, false
		}
		own.values.With(changed, own.Plan).Store(s.bindings[c.name])
	}
	return resolutions, true
}

func (c *simulatedCluster) evaluateOutput(output plan.PlacedOutput, observed decide.Observed) (decide.OutputResult, bool) {
	value, _, err := output.Program.Evaluate(c.t.Context(), observed.Live.Object, false)
	c.must(err)
	return decide.OutputResult{Value: value}, true
}

// advanceInputs is the part that follows a decision. It returns false if an input from within the plan has changed.
func (c *simulatedCluster) advanceInputs(s *simulatedStack, own renderedPlan, report decide.Report) (settled bool) {
	if len(report.ChangedInputs) == 0 {
		return true
	}
	resolutions, err := c.inputResolver(s).FromReport(c.t.Context(), report, nil)
	if c.must(err); !c.dies() {
		own.values.With(resolutions.Changed(), own.Plan).Store(s.bindings[c.name])
	}
	return false
}

// withValues returns the status for a report, and forgets the values that the cluster no longer has.
func (c *simulatedCluster) withValues(binding *v1alpha1.StackBinding, own renderedPlan, report decide.Report, resolutions inputs.Resolutions) v1alpha1.StackBindingStatus {
	status := bindings.StatusOf(binding, report)
	published, err := inputs.Publish(binding, own.Plan, report, nil)
	c.must(err)
	status.Outputs, status.Inputs = published.Plain, inputs.Statuses(binding, own.Plan, resolutions)
	if next, changed := own.values.Trimmed(own.Plan, report.ValuesInUse); changed && !own.Leaving && !c.dies() {
		next.Store(binding)
	}
	return status
}
