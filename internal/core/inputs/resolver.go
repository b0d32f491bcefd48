package inputs

import (
	"context" //nolint:depguard // It only interrupts an evaluation.
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/dependency"
	"fedstack.io/fedstack/internal/core/expr"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/scheduler"
)

// costPerSync is what the expressions of inputs may cost in CEL's units, before the rest wait for the next sync.
const costPerSync = 200_000

// ErrLoading means that the hub's answer has yet to arrive. An event follows when it does.
var ErrLoading = errors.New("being looked up")

// Hub is what a Resolver reads.
type Hub interface {
	// Producer returns a stack with its binding to the Resolver's cluster, or with all. If there is no such stack, the
	// result has none. Within one sync it must give the same answer, so that values from one producer belong together.
	Producer(stack types.NamespacedName, allClusters bool) (dependency.Target, error)
	// Clusters lists the clusters that a namespace may use.
	Clusters(namespace string) dependency.ClusterLister
	// OpenValue reads a sensitive output.
	OpenValue(stack types.NamespacedName, hash string) (*plan.Value, error)
}

// Resolution is how one input stands.
type Resolution struct {
	// DependencyStatus is that of the input once Next has been recorded.
	decide.DependencyStatus
	// Next is the value to record, or nil if the recorded one stays.
	Next *plan.Value
	// Deferred is true if there is a new value, which has to wait for a later sync.
	Deferred bool
	// Warnings have no member, and are worded to follow the input's name.
	Warnings []v1alpha1.Warning
	// Err is set if the hub could not be read.
	Err error
}

func (r *Resolution) warn(reason, message string) {
	r.Warnings = append(r.Warnings, v1alpha1.Warning{Reason: reason, Message: message})
}

// Resolutions is by plan.Input.Key.
type Resolutions map[string]Resolution

// Changed returns the values to record, by key.
func (r Resolutions) Changed() map[string]*plan.Value {
	changed := map[string]*plan.Value{}
	for key, resolution := range r {
		if resolution.Next != nil {
			changed[key] = resolution.Next
		}
	}
	return changed
}

// Resolver resolves the inputs of one binding, for one sync.
type Resolver struct {
	Hub     Hub
	Cluster scheduler.Cluster
	// Binding must have an assignment. Stack is its stack, and Plan what it was rendered to.
	Binding *v1alpha1.StackBinding
	Stack   *v1alpha1.FederatedStack
	Plan    *plan.Plan
	// MayChange says whether the input with a key may take a new value now. It may be nil.
	MayChange func(key string) bool
	// MayBeRestoring is true while the binding is so new that a restore may have yet to bring back other clusters.
	MayBeRestoring bool

	spent uint64
}

// FromHub resolves the inputs that are read from the statuses of bindings. With all false, that leaves out those from
// within the plan, unless only the status remembers their value.
func (r *Resolver) FromHub(ctx context.Context, all bool) Resolutions {
	resolutions := Resolutions{}
	for _, on := range r.Plan.Inputs {
		_, done := resolutions[on.Input.Key]
		if done || !all && on.Location == plan.InStack && !r.isOnlyRemembered(on.Input) {
			continue
		}
		resolution, err := r.resolve(ctx, on)
		switch {
		case errors.Is(err, ErrLoading):
			resolution = Resolution{}
		case err != nil:
			resolution = Resolution{DependencyStatus: decide.DependencyStatus{Message: "cannot be read: " + err.Error()}, Err: err}
		}
		resolutions[on.Input.Key] = resolution
	}
	return resolutions
}

// isOnlyRemembered is true for a new input from an object that has lost its value, as a Job does that is deleted.
func (r *Resolver) isOnlyRemembered(input *plan.Input) bool {
	entry := bindings.OutputOf(&r.Binding.Status, input.Output)
	return entry != nil && entry.Missing && r.Plan.Values.Of(input) == nil
}

// FromReport resolves the inputs from within the plan that a decision has found changed.
func (r *Resolver) FromReport(ctx context.Context, report decide.Report, getKey KeyGetter) (Resolutions, error) {
	resolutions := Resolutions{}
	for _, input := range report.ChangedInputs {
		if _, done := resolutions[input.Key]; done {
			continue
		}
		result := report.Outputs[input.Output]
		content := plan.ValueContent{Sources: []plan.ClusterValue{{Value: result.Value}}}
		if result.Sensitive {
			var err error
			if content.Key, err = getKey(); err != nil {
				return nil, err
			}
		}
		var resolution Resolution
		r.take(ctx, input, content, &resolution)
		resolutions[input.Key] = resolution
	}
	return resolutions, nil
}

func (r *Resolver) resolve(ctx context.Context, on plan.Dependency) (Resolution, error) {
	from, err := r.findProducer(on)
	if err != nil {
		return Resolution{}, err
	}
	switch {
	case from.FederatedStack == nil:
		return from.unavailable("not found"), nil
	case !from.DeletionTimestamp.IsZero():
		return from.unavailable(bindings.WhyUnscheduled(from.FederatedStack)), nil
	case !from.specExports():
		return from.notExported(), nil
	}
	gather := from.gatherOne
	if on.Input.IsList {
		gather = from.gatherList
	}
	resolution, content, err := gather()
	if err == nil && content != nil {
		r.take(ctx, on.Input, *content, &resolution)
	}
	return resolution, err
}

// take has an input take the outputs that were gathered for it, unless it has them already.
func (r *Resolver) take(ctx context.Context, input *plan.Input, content plan.ValueContent, into *Resolution) {
	recorded := r.Plan.Values.Of(input)
	if recorded != nil && recorded.IsFrom(content.Sources, content.Sensitive()) {
		return
	}
	if r.spent < costPerSync && (recorded == nil || r.MayChange == nil || r.MayChange(input.Key)) {
		if err := r.evaluate(ctx, input, &content); !errors.Is(err, expr.ErrDeferred) {
			if err != nil {
				content.Error = err.Error()
			}
			into.Next = plan.NewValue(bindings.StackOf(r.Binding), content)
			return
		}
	}
	into.Deferred = true
	if into.Met && !r.hasBeenMet(input) {
		into.Met, into.Message = false, decide.NewValuePending
	}
}

// evaluate sets the result of an input's expression.
func (r *Resolver) evaluate(ctx context.Context, input *plan.Input, content *plan.ValueContent) error {
	operand := content.Operand()
	if len(operand) > plan.MaxInputBytes {
		return expr.TooLarge(plan.MaxInputBytes)
	}
	if input.Program == nil {
		return nil
	}
	result, cost, err := input.Program.Evaluate(ctx, plan.DecodeJSON(operand), content.Sensitive())
	content.Result, r.spent = result, r.spent+cost
	return err
}

// hasBeenMet reports whether an input has been met at the binding's revision. From then on its consumer is not made to
// wait for a cluster that joins, or that follows it in a rollout.
func (r *Resolver) hasBeenMet(input *plan.Input) bool {
	return r.Plan.Values.Of(input) != nil && slices.ContainsFunc(r.Binding.Status.Inputs, func(status v1alpha1.InputStatus) bool {
		return status.Member == input.Member && status.Name == input.Name && status.Revision == r.Binding.Spec.Assignment.Revision
	})
}
