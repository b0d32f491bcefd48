package binding

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/bindings"
	"fedstack.io/fedstack/internal/connection"
	"fedstack.io/fedstack/internal/hub"
	"fedstack.io/fedstack/internal/propagate"
	"fedstack.io/fedstack/internal/text"
)

// reservationCheck is how soon to look again at a stack that is about to be scheduled. If it turns
// out to be placed here, its binding wakes this one before that.
const reservationCheck = 250 * time.Millisecond

// peek reads the cache's own copy, as it is now.
var peek = []client.GetOption{client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency}

// pass is one reconcile of one binding.
type pass struct {
	*worker
	*task
	binding *v1alpha1.StackBinding
}

func (w *worker) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	binding := &v1alpha1.StackBinding{}
	if err := w.client.Get(ctx, request.NamespacedName, binding); err != nil {
		if apierrors.IsNotFound(err) {
			w.forget(request.NamespacedName)
		}
		return hub.Result(0, client.IgnoreNotFound(err))
	}
	p := pass{worker: w, task: w.taskFor(request.NamespacedName, bindings.StackOf(binding)), binding: binding}
	defer p.subscriber.endRound()
	defer p.hubWatcher.EndRound()
	retry, err := p.reconcile(ctx)
	// The binding, or the worker, may go in the middle of a pass.
	if apierrors.IsNotFound(err) || errors.Is(err, context.Canceled) {
		err = nil
	}
	return hub.Result(retry, err)
}

func (p pass) reconcile(ctx context.Context) (time.Duration, error) {
	cluster, cause, err := p.connect(ctx)
	if cluster == nil {
		p.disconnect()
		if cause == "" {
			return 0, err
		}
		// Nothing is written to a cluster before its binding is held, so one that is not has nothing there.
		untouched := p.binding.Spec.Assignment == nil && !hub.Held(p.binding)
		return 0, p.publish(ctx, v1alpha1.StackBindingStatus{State: v1alpha1.StateUnreachable, Message: cause, Pruned: untouched})
	}

	// In a restore, a binding may come before its stack or its revisions.
	orphaned, err := p.orphaned(ctx)
	if err != nil {
		return 0, err
	}
	if orphaned {
		return 0, p.halt(ctx, v1alpha1.StateWaiting, fmt.Sprintf("waits for stack %s (not found)", p.stack))
	}
	catalog := cluster.Watches.Catalog()
	rendered, err := p.plans.of(ctx, p.binding, catalog)
	if err != nil {
		p.subscriber.follow(topic{aspect: storedRevisions, stack: p.stack})
		rendered, err = p.plans.of(ctx, p.binding, catalog)
	}
	if err != nil {
		return 0, p.halt(ctx, v1alpha1.StateFailed, err.Error())
	}
	runs, err := p.runs()
	if err != nil {
		return 0, p.halt(ctx, v1alpha1.StateFailed, err.Error())
	}

	input := propagate.Pass{
		Plan: rendered, Catalog: catalog, Suspended: p.binding.Spec.Suspend, Runs: runs, Contested: p.contested(),
		JudgeOnHub: p.judgeOnHub(ctx, catalog),
		Commit:     func() error { return hub.Hold(ctx, p.client, p.binding) },
	}
	current, err := p.consultNeighbours(ctx, &input)
	if err != nil || !current {
		return time.Millisecond, err
	}
	retry, err := p.propagate(ctx, cluster, input)
	if len(input.Reserved) > 0 {
		retry = hub.Sooner(retry, reservationCheck)
	}
	return retry, err
}

// connect returns the cluster's connection, or why there is none. Both are empty until the first
// probe has ended: a restart is no reason to call a cluster unreachable.
func (p pass) connect(ctx context.Context) (*connection.Connection, string, error) {
	err := p.client.Get(ctx, types.NamespacedName{Namespace: p.namespace, Name: p.cluster}, &kubefedv1.KubeFedCluster{}, peek...)
	if apierrors.IsNotFound(err) {
		return nil, bindings.NotJoined, nil
	}
	if err != nil {
		return nil, "", err
	}
	state := p.clusters.State(p.cluster)
	return state.Connection, state.Cause, nil
}

func (p pass) orphaned(ctx context.Context) (bool, error) {
	err := p.client.Get(ctx, p.stack, &v1alpha1.FederatedStack{}, peek...)
	if apierrors.IsNotFound(err) {
		p.subscriber.follow(topic{aspect: stackSpec, stack: p.stack})
		err = p.client.Get(ctx, p.stack, &v1alpha1.FederatedStack{}, peek...)
	}
	return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}

func (p pass) halt(ctx context.Context, state v1alpha1.State, message string) error {
	p.disconnect()
	return p.publish(ctx, v1alpha1.StackBindingStatus{State: state, Message: text.Line(message)})
}

func (p pass) propagate(ctx context.Context, cluster *connection.Connection, input propagate.Pass) (time.Duration, error) {
	if p.session == nil || !p.session.Uses(cluster) {
		p.disconnect()
		p.session = propagate.NewSession(cluster, p.stack, p.wake)
	}
	outcome, err := p.session.Run(ctx, input)
	if err != nil {
		return 0, err
	}
	if outcome.Failures != nil && cluster.Lifetime.Err() == nil {
		ctrl.LoggerFrom(ctx).Error(outcome.Failures, "Some writes failed and will be retried")
	}
	if len(outcome.Finished) > 0 {
		return time.Millisecond, p.recordRuns(ctx, input.Runs.With(outcome.Finished, input.Plan))
	}
	if outcome.Passing || cluster.Lifetime.Err() != nil {
		return outcome.RetryAfter, nil
	}
	return outcome.RetryAfter, p.publish(ctx, statusOf(p.binding, outcome.Report))
}
