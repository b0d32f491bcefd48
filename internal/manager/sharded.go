package manager

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/shard"
)

// addSharded runs each half in a manager of its own, which exists only while it is needed. A replica therefore caches
// all bindings only while it is the leader.
func (p *process) addSharded(main ctrl.Manager) error {
	// The inner managers start later, so they would not report a missing CRD at startup.
	if _, err := p.hubWatches.Catalog().Find(v1alpha1.GroupVersion.WithKind(v1alpha1.StackKind)); err != nil {
		return &meta.NoKindMatchError{GroupKind: plan.StackKind}
	}
	return errors.Join(main.Add(ctrlmanager.RunnableFunc(p.scheduleWhileLeader)), main.Add(ctrlmanager.RunnableFunc(p.runShard)))
}

// runShard runs propagation for this replica's slots, and restarts it when they change.
func (p *process) runShard(ctx context.Context) error {
	ctx = ctrl.LoggerInto(ctx, ctrl.Log.WithValues("shard", p.replica.Name))
	return p.replica.Run(ctx, func(ctx context.Context, slots shard.Slots) error {
		return p.runInnerManager(ctx, slots, func(manager ctrl.Manager, revisions *revisionstore.Store) error {
			clusters := connection.NewRegistry(p.Timers, p.ProbePeriod, p.replica.Fence)
			return p.addPropagation(ctx, manager, revisions, clusters, slots)
		})
	})
}

// scheduleWhileLeader waits to be elected, and then runs scheduling. It releases the leader's Lease only after
// scheduling has stopped.
func (p *process) scheduleWhileLeader(ctx context.Context) error {
	elected := make(chan context.Context, 1)
	elector, err := p.newLeaderElector(func(term context.Context) { elected <- term })
	if err != nil {
		return err
	}
	electionCtx, resign := context.WithCancel(context.WithoutCancel(ctx))
	var election sync.WaitGroup
	election.Go(func() { elector.Run(electionCtx) })
	defer election.Wait()
	defer resign()

	select {
	case <-ctx.Done():
		return nil
	case term := <-elected:
		term, endTerm := context.WithCancel(term)
		defer context.AfterFunc(ctx, endTerm)()
		err := p.runInnerManager(term, nil, func(manager ctrl.Manager, revisions *revisionstore.Store) error {
			return p.addScheduling(term, manager, revisions)
		})
		if ctx.Err() != nil {
			return nil
		}
		return cmp.Or(err, errors.New("leader election lost"))
	}
}

// newLeaderElector calls onElected with a context that ends when the Lease is lost.
func (p *process) newLeaderElector(onElected func(context.Context)) (*leaderelection.LeaderElector, error) {
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, p.Namespace, shard.LeaderLease,
		resourcelock.ResourceLockConfig{Identity: p.replica.Name}, p.config, p.Timers.RenewDeadline)
	if err != nil {
		return nil, err
	}
	return leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:            lock,
		LeaseDuration:   p.Timers.LeaseDuration,
		RenewDeadline:   p.Timers.RenewDeadline,
		RetryPeriod:     p.Timers.RetryPeriod,
		ReleaseOnCancel: true,
		Callbacks:       leaderelection.LeaderCallbacks{OnStartedLeading: onElected, OnStoppedLeading: func() {}},
	})
}

// runInnerManager runs one half until ctx ends.
func (p *process) runInnerManager(ctx context.Context, slots shard.Slots, addHalf func(ctrl.Manager, *revisionstore.Store) error) error {
	manager, err := ctrl.NewManager(p.config, p.managerOptions(slots))
	if err != nil {
		return err
	}
	revisions, err := p.setUpCache(ctx, manager)
	if err != nil {
		return err
	}
	if err := addHalf(manager, revisions); err != nil {
		return err
	}
	return manager.Start(ctx)
}
