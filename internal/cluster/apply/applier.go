package apply

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sync/semaphore"

	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/watch"
	"fedstack.io/fedstack/internal/util/timing"
)

const (
	// maxInFlight leaves half of a cluster's request slots to other owners when one owner's requests hang.
	maxInFlight = 16
	// maxRunDuration bounds a run, so that a new spec is seen soon and other owners get their turn.
	maxRunDuration = time.Second
	// frontierWidth is how many objects are decided at a time along a narrow part of a large plan.
	frontierWidth = 8
	// frontierAgePerObject bounds how stale the objects outside the frontier may get before the whole plan is decided
	// again, up to maxRunDuration. That keeps the share of those decisions the same for a plan of any size.
	frontierAgePerObject = time.Millisecond
)

// Applier applies one owner's plans over one connection. Its state is only a cache, and may be lost at any
// time. Run and Close must not be called concurrently.
type Applier struct {
	timers       *timing.Timers
	cluster      *connection.Connection
	owner        ownership.Claimant
	watcher      *watch.Watcher
	changes      changeNotifier
	slots        *semaphore.Weighted
	expectations *Expectations
	// outputs and diagnoses are used only by Run.
	outputs   map[plan.OutputName]outputState
	diagnoses diagnoses
	// namespaceRechecked is true from when a refusal has had the tenant namespace checked, until a request succeeds.
	namespaceRechecked atomic.Bool

	mu        sync.Mutex
	plan      *plan.Plan
	suspended bool
	// objects is by the plan's node, which takes far less room than an ID.
	objects map[*plan.Node]*objectState
	// pending ends when the plan or the suspension changes, which cancels the actions that have not started.
	pending       context.Context //nolint:containedctx // It spans runs.
	cancelPending context.CancelFunc

	inFlight int
	// idle is closed when inFlight drops to zero.
	idle chan struct{}
	// busySince is when the current stretch of actions began, or when progress was last reported during it.
	busySince time.Time
	failures  *multierror.Error
	repairs   []Repair
}

// New returns an Applier. It calls notify, which must not block, whenever another run is needed.
func New(timers *timing.Timers, cluster *connection.Connection, owner plan.Owner, expectations *Expectations, notify func()) *Applier {
	a := &Applier{
		timers:        timers,
		cluster:       cluster,
		owner:         ownership.Claimant{Hub: cluster.Hub, Owner: owner},
		changes:       changeNotifier{notify: notify},
		slots:         semaphore.NewWeighted(maxInFlight),
		expectations:  expectations,
		cancelPending: func() {},
	}
	a.watcher = cluster.Watches.NewWatcher(a.changes.record)
	return a
}

// Uses reports whether the Applier was made for a connection.
func (a *Applier) Uses(cluster *connection.Connection) bool { return a.cluster == cluster }

// Close releases the Applier's watches, and cancels the actions that have not started.
func (a *Applier) Close() {
	a.cancelPending()
	a.watcher.Close()
}

// Run observes, decides and acts in a loop, until nothing can be done before the cluster changes. Each write is
// logged with the logger of ctx.
func (a *Applier) Run(ctx context.Context, input Input) (Result, error) {
	a.setPlan(input.Plan, input.Suspended)
	defer a.changes.endRun()
	defer a.watcher.ReleaseUnused()
	if len(input.Plan.RenderErrors) > 0 {
		// The error may be that the owner is not allowed to read an object, so nothing is observed.
		a.watcher.WatchCatalog(input.Catalog)
		return Result{Report: decide.RenderErrorReport(input.Plan)}, nil
	}

	if input.Plan.AsksAboutAPIs() {
		a.watcher.WatchCatalog(input.Catalog)
	}

	start := a.timers.Clock.Now()
	a.changes.beginRun()
	for {
		a.waitForActions(ctx)
		a.changes.clear()
		snapshot, ownsAny := a.observe(&input)
		snapshot.Outputs = a.evaluateOutputs(ctx, &input, snapshot.Objects)
		snapshot.Diagnoses = a.diagnose(&input, snapshot.Objects)
		actions, report, frontier := decide.WithFrontier(input.Plan, snapshot)
		if ownsAny || slices.ContainsFunc(actions, isWrite) {
			if err := input.BeforeWrite(); err != nil {
				return Result{}, err
			}
		}
		a.forgetApplied(report.Reinstall)
		a.start(ctx, actions, &input)
		if len(actions) == 0 || report.NeedsRecording() || a.timers.Clock.Since(start) > maxRunDuration {
			return a.result(report, snapshot, len(actions) > 0), nil
		}
		if frontier != nil && len(actions) < frontierWidth && len(snapshot.Objects) > 8*frontierWidth {
			if err := a.advanceFrontier(ctx, &input, frontier); err != nil {
				return Result{}, err
			}
		}
	}
}

func isWrite(action decide.Action) bool { return action.Verb != decide.Read }

// advanceFrontier works along a chain of dependencies without observing the whole plan after each object.
func (a *Applier) advanceFrontier(ctx context.Context, input *Input, frontier decide.Frontier) error {
	start, maxAge := a.timers.Clock.Now(), min(frontierAgePerObject*time.Duration(len(input.Plan.Desired)+len(input.Plan.Prune)), maxRunDuration)
	for {
		a.waitForActions(ctx)
		if a.timers.Clock.Since(start) > maxAge {
			return nil
		}
		nodes := frontier.Next(frontierWidth)
		actions := frontier.Decide(nodes, a.observeNodes(input, nodes))
		if len(actions) == 0 {
			return nil
		}
		if err := input.BeforeWrite(); err != nil {
			return err
		}
		a.start(ctx, actions, input)
	}
}

// setPlan cancels the pending actions of the previous plan, and drops the state of objects that the new one lacks.
func (a *Applier) setPlan(next *plan.Plan, suspended bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.plan == next && a.suspended == suspended {
		return
	}
	a.cancelPending()
	a.pending, a.cancelPending = context.WithCancel(a.cluster.Lifetime)

	objects := make(map[*plan.Node]*objectState, len(next.Desired)+len(next.Prune))
	for _, node := range next.Desired {
		objects[node] = a.stateOf(node.ID).withDesiredHash(node.Hash)
	}
	for _, node := range next.Prune {
		objects[node] = a.stateOf(node.ID).withDesiredHash("")
	}
	a.plan, a.suspended, a.objects = next, suspended, objects
}

// stateOf requires the lock. It returns nil for an object that the plan lacks.
func (a *Applier) stateOf(id plan.ID) *objectState {
	if a.plan == nil {
		return nil
	}
	return a.objects[a.plan.Node(id)]
}

func (a *Applier) forgetApplied(objects []plan.ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, id := range objects {
		a.stateOf(id).appliedHash = ""
	}
}

// result adds to a report when to run again, and whether the report is worth publishing.
func (a *Applier) result(report decide.Report, snapshot decide.Snapshot, startedActions bool) Result {
	a.mu.Lock()
	defer a.mu.Unlock()
	result := Result{Report: report, Objects: snapshot.Objects, Transient: report.Loading, Failures: a.failures.ErrorOrNil(), Repairs: a.repairs}
	a.failures, a.repairs = nil, nil

	now := a.timers.Clock.Now()
	retryBy := func(deadline time.Time) {
		delay := max(deadline.Sub(now), time.Millisecond)
		if result.RetryAfter == 0 || delay < result.RetryAfter {
			result.RetryAfter = delay
		}
	}
	if report.AwaitsLostCreate {
		// The expectation may have expired since the snapshot was taken.
		retryBy(cmp.Or(a.expectations.nextExpiry(now), now.Add(a.timers.RetryBase)))
	}
	for _, output := range a.outputs {
		if !output.retryAt.IsZero() {
			retryBy(output.retryAt)
		}
	}
	if !a.diagnoses.nextChange.IsZero() {
		retryBy(a.diagnoses.nextChange)
	}
	result.Transient = result.Transient || a.diagnoses.loading
	busy := startedActions
	for node, state := range a.objects {
		observed := snapshot.Objects[node.ID]
		busy = busy || observed.InFlight
		if observed.Expected && observed.Presence == decide.Present {
			retryBy(state.handoverExpiry)
		}
		if failure := observed.Failure; failure != nil && !failure.RetryDue && !failure.FieldConflict {
			retryBy(state.retryAt)
		}
	}

	// While actions are running, progress is reported only once in each interval.
	nextReport := a.busySince.Add(a.timers.ProgressInterval)
	switch {
	case !busy:
		a.busySince = time.Time{}
	case now.Before(nextReport):
		result.Transient = true
		retryBy(nextReport)
	default:
		a.busySince = now
	}
	return result
}
