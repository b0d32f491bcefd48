package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/clock"

	"fedstack.io/fedstack/internal/core/expr"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/plan"
)

const (
	// CostBudget is what the latest evaluations of one stack's expressions may cost together in one cluster.
	CostBudget = 5_000_000
	// freeCost is the cost up to which an evaluation is not counted. Ordinary rules are far below it.
	freeCost = 1_000
	// evaluationSlice is how long a sync may spend on counted evaluations. They then pause for as long as they took.
	evaluationSlice = 100 * time.Millisecond
)

var errOverBudget = fmt.Errorf("the stack's expressions together cost more than the limit of %d CEL units in one cluster: simplify them", CostBudget)

// CELBudget limits the cost and the time of one owner's CEL expressions in one cluster, so that they cannot keep a
// worker from other owners. Only Interrupt may be called concurrently. A nil CELBudget has no limit.
type CELBudget struct {
	clock  clock.PassiveClock
	cancel atomic.Pointer[context.CancelFunc]
	// resumeAt is when evaluations may go on, after a sync has used up its slice.
	resumeAt time.Time

	// These last as long as the plan. Only counted evaluations are cached.
	plan      *plan.Plan
	results   map[evaluationKey]evaluationResult
	totalCost uint64

	// These last from Begin to End.
	ctx      context.Context //nolint:containedctx // IsTrue has the signature that package health calls.
	spent    time.Duration
	deferred bool
}

type evaluationKey struct {
	// One of condition and output is set.
	condition *health.Expression
	output    *plan.Output
	object    plan.ID
}

type evaluationResult struct {
	resourceVersion string
	// unversioned is the object itself if it has no resource version, as in some aggregated APIs.
	unversioned *unstructured.Unstructured
	evaluation
}

// evaluation is the outcome of a condition or of an output.
type evaluation struct {
	isTrue bool
	value  json.RawMessage
	err    error
	cost   uint64
}

// NewCELBudget returns a budget of which nothing is spent.
func NewCELBudget(clock clock.PassiveClock) *CELBudget { return &CELBudget{clock: clock} }

// Begin starts a sync. A new plan gets a new budget.
func (b *CELBudget) Begin(ctx context.Context, current *plan.Plan) {
	if b.plan != current {
		b.plan, b.results, b.totalCost = current, nil, 0
	}
	ctx, cancel := context.WithCancel(ctx)
	b.ctx, b.spent, b.deferred = ctx, 0, false
	b.cancel.Store(&cancel)
}

// End ends a sync. If an evaluation was deferred, it says when to sync again.
func (b *CELBudget) End() (retryAfter time.Duration) {
	b.Interrupt()
	// The context would keep the reconcile's logger in memory for every binding at rest.
	b.ctx = nil
	if b.spent >= evaluationSlice {
		b.resumeAt = b.clock.Now().Add(b.spent)
	}
	if !b.deferred {
		return 0
	}
	return max(b.resumeAt.Sub(b.clock.Now()), time.Millisecond)
}

// Interrupt defers the evaluation that is running, and all further ones of this sync.
func (b *CELBudget) Interrupt() {
	if cancel := b.cancel.Swap(nil); cancel != nil {
		(*cancel)()
	}
}

// IsTrue is Expression.IsTrue, within the budget. It returns expr.ErrDeferred if the answer has to wait.
func (b *CELBudget) IsTrue(expression *health.Expression, object *unstructured.Unstructured) (bool, error) {
	result := b.evaluate(evaluationKey{condition: expression, object: plan.IDOf(object)}, object, func(ctx context.Context) (result evaluation) {
		result.isTrue, result.cost, result.err = expression.Evaluate(ctx, object)
		return result
	})
	return result.isTrue, result.err
}

// ValueOf is the same for an output.
func (b *CELBudget) ValueOf(output plan.PlacedOutput, object *unstructured.Unstructured) (json.RawMessage, error) {
	result := b.evaluate(evaluationKey{output: output.Output, object: plan.IDOf(object)}, object, func(ctx context.Context) (result evaluation) {
		result.value, result.cost, result.err = output.Program.Evaluate(ctx, object.Object, output.Sensitive)
		return result
	})
	return result.value, result.err
}

func (b *CELBudget) evaluate(key evaluationKey, object *unstructured.Unstructured, run func(context.Context) evaluation) evaluation {
	if b == nil {
		return run(context.Background())
	}
	last, cached := b.results[key]
	var unversioned *unstructured.Unstructured
	if object.GetResourceVersion() == "" {
		unversioned = object
	}
	start := b.clock.Now()
	switch {
	case cached && last.resourceVersion == object.GetResourceVersion() && reflect.DeepEqual(last.unversioned, unversioned):
		return last.evaluation
	case b.totalCost-last.cost >= CostBudget:
		return evaluation{err: errOverBudget}
	case b.spent >= evaluationSlice, start.Before(b.resumeAt), b.ctx.Err() != nil:
		b.deferred = true
		return evaluation{err: expr.ErrDeferred}
	}

	result := run(b.ctx)
	if result.cost > freeCost {
		b.spent += b.clock.Since(start)
	}
	if errors.Is(result.err, expr.ErrDeferred) {
		b.deferred = true
		return result
	}
	b.totalCost -= last.cost
	delete(b.results, key)
	if result.cost > freeCost {
		if b.results == nil {
			b.results = map[evaluationKey]evaluationResult{}
		}
		b.results[key] = evaluationResult{resourceVersion: object.GetResourceVersion(), unversioned: unversioned, evaluation: result}
		b.totalCost += result.cost
	}
	return result
}
