package apply

import (
	"time"

	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
)

// Input is what a run needs to know besides the cluster's objects.
type Input struct {
	Plan *plan.Plan
	// Catalog is the one that the plan was rendered with.
	Catalog *apicatalog.Catalog

	// Suspended, JobRuns, Hooks, Retries and InConflict are as in decide.Snapshot.
	Suspended  bool
	JobRuns    decide.JobRuns
	Hooks      decide.HookState
	Retries    map[string]int64
	InConflict map[string]bool
	// RenderFailures is as in decide.Snapshot.
	RenderFailures map[string]decide.RenderFailure
	// LastApplied has, by member, the ID of the assignment that it was last applied from.
	LastApplied map[string]string
	// Diagnosed has the objects whose cause the last report named, as plan.ID words them.
	Diagnosed map[string]bool

	decide.Constraints

	// CEL may be nil, for no limit.
	CEL *CELBudget
	// EvaluateOnHub evaluates an inKubefedCluster dependency.
	EvaluateOnHub func(dependency plan.Dependency, inCluster Evaluator) decide.DependencyStatus
	// BeforeWrite is called before any write, and whenever the cluster is seen to have one of the owner's
	// objects. Nothing is written unless it succeeds.
	BeforeWrite func() error
}

// Evaluator says whether a dependency is met.
type Evaluator func(plan.Dependency) decide.DependencyStatus

// Result is the outcome of a run.
type Result struct {
	decide.Report
	// Objects is what the report was made from.
	Objects map[plan.ID]decide.Observed
	// Transient is true when another run follows at once, so the report is not worth publishing.
	Transient bool
	// RetryAfter is when the next backoff ends, or zero. Every other wait ends with a call of notify.
	RetryAfter time.Duration
	// Failures joins the errors of the actions that have failed since the last run.
	Failures error
	// Repairs are those that have been made since the last run.
	Repairs []Repair
}
