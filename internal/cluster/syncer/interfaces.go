package syncer

import (
	"context"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/queue"
)

// Key identifies an owner in a cluster.
type Key struct {
	Cluster string
	Owner   plan.Owner
}

// Source says what an owner should have in a cluster. Its methods are never called concurrently for one key.
type Source interface {
	// WorkItem starts a sync. It returns nil to skip the sync, and to leave the running actions and watches as they are.
	WorkItem(ctx context.Context, request *Request) (*WorkItem, error)
	// EndSync follows every call of WorkItem, once the sync is over.
	EndSync(Key)
	// Forget is called after the key's last sync.
	Forget(Key)
}

// Dependencies answers the questions about the hub that come up during one sync.
type Dependencies interface {
	// Constraints says what other owners mean for the plan. If that is not known yet, the sync is skipped.
	Constraints(ctx context.Context) (constraints decide.Constraints, known bool, err error)
	// Evaluate says whether an inKubefedCluster dependency is met. Its expressions count against the budget.
	Evaluate(ctx context.Context, dependency plan.Dependency, inCluster apply.Evaluator, budget *apply.CELBudget) decide.DependencyStatus
}

// Sink receives the outcome of one sync.
type Sink interface {
	// BeforeWrite is as in apply.Input. It must make sure that the owner cannot be deleted before its objects are.
	BeforeWrite(ctx context.Context) error
	// Report is called at most once, at the end of the sync.
	Report(ctx context.Context, result SyncResult) error
}

// Request is one sync, as its Source sees it.
type Request struct {
	Key
	// Connection is nil unless the cluster is healthy.
	Connection *connection.Connection
	// WhyUnreachable is empty if there is a connection, and also until the first probe has ended.
	WhyUnreachable string
	// KubeVersion is the cluster's version at the last probe.
	KubeVersion string
	// Notify queues another sync. It never blocks, and may be kept until Forget.
	Notify func()

	retryAfter time.Duration
}

// RetryAfter queues another sync after a delay. It is for waits that no event ends. Zero does nothing.
func (r *Request) RetryAfter(delay time.Duration) { r.retryAfter = queue.Sooner(r.retryAfter, delay) }

// WorkItem is all that one sync needs.
type WorkItem struct {
	// Plan is nil if there is nothing to apply. The owner's pending actions and watches are then stopped.
	Plan *plan.Plan
	// Halt says why there is no plan, if something is wrong.
	Halt Halt

	// These are as in apply.Input.
	Catalog     *apicatalog.Catalog
	Suspended   bool
	JobRuns     decide.JobRuns
	Hooks       decide.HookState
	Retries     map[string]int64
	InConflict  map[string]bool
	LastApplied map[string]string
	Diagnosed   map[string]bool

	RenderFailures map[string]decide.RenderFailure

	Dependencies Dependencies
	Sink         Sink
}

// Halt is why an owner cannot be synced, such as an unreachable cluster or a missing revision.
type Halt struct {
	State   v1alpha1.State
	Message string
}

// SyncResult is the outcome of a sync.
type SyncResult struct {
	Item *WorkItem
	// Result is zero if the item has no plan.
	apply.Result
}

// input is the one place that says what a decision is fed, for a sync and for a dry run alike.
func (item *WorkItem) input(ctx context.Context, budget *apply.CELBudget) (input apply.Input, known bool, err error) {
	constraints, known, err := item.Dependencies.Constraints(ctx)
	if err != nil || !known {
		return apply.Input{}, false, err
	}
	return apply.Input{
		Plan:        item.Plan,
		Catalog:     item.Catalog,
		Suspended:   item.Suspended,
		JobRuns:     item.JobRuns,
		Hooks:       item.Hooks,
		Retries:     item.Retries,
		InConflict:  item.InConflict,
		LastApplied: item.LastApplied,
		Diagnosed:   item.Diagnosed,
		Constraints: constraints,
		CEL:         budget,

		RenderFailures: item.RenderFailures,
		EvaluateOnHub: func(dependency plan.Dependency, inCluster apply.Evaluator) decide.DependencyStatus {
			return item.Dependencies.Evaluate(ctx, dependency, inCluster, budget)
		},
		BeforeWrite: func() error { return item.Sink.BeforeWrite(ctx) },
	}, true, nil
}
