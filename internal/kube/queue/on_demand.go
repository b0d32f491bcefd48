package queue

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// controller-runtime updates these only for its own workers, and does not export them.
var (
	reconcileTotal = registered(prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "controller_runtime_reconcile_total", Help: "Total number of reconciliations per controller",
	}, []string{"controller", "result"}))
	reconcileErrors = registered(prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "controller_runtime_reconcile_errors_total", Help: "Total number of reconciliation errors per controller",
	}, []string{"controller"}))
	reconcileTime = registered(prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "controller_runtime_reconcile_time_seconds", Help: "Length of time per reconciliation per controller",
	}, []string{"controller"}))
	activeWorkers = registered(prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "controller_runtime_active_workers", Help: "Number of currently used workers per controller",
	}, []string{"controller"}))
)

// registered returns controller-runtime's collector that has the same description as another.
func registered[T prometheus.Collector](like T) T {
	duplicate, _ := errors.AsType[prometheus.AlreadyRegisteredError](metrics.Registry.Register(like))
	if existing, found := duplicate.ExistingCollector.(T); found {
		return existing
	}
	return like
}

// RunOnDemand is a controller that has a goroutine only for each item in progress, so that only the queue's Order limits
// their number. It runs until ctx ends and all reconciles have returned. The reconciler logs its own errors.
//
// Each goroutine starts the next once it has an item. Their number therefore grows while reconciles wait for something,
// and not while they compete for the CPU.
func RunOnDemand[T comparable](ctx context.Context, name string, queue workqueue.TypedRateLimitingInterface[T], options controller.TypedOptions[T]) error {
	defer queue.ShutDown()
	options.SkipNameValidation, options.ReconciliationTimeout = new(true), ReconcileTimeout
	options.NewQueue = func(_ string, limiter workqueue.TypedRateLimiter[T]) workqueue.TypedRateLimitingInterface[T] {
		return workqueue.NewTypedRateLimitingQueue(limiter)
	}
	reconciler, err := controller.NewTypedUnmanaged(name, options)
	if err != nil {
		return err
	}
	// With an empty queue and a context that has ended, this only gives each of the controller's metrics its first value.
	ended, end := context.WithCancel(ctx)
	end()
	if err := reconciler.Start(ended); err != nil {
		return err
	}

	var running sync.WaitGroup
	var work func()
	work = func() {
		item, shutdown := queue.Get()
		if shutdown {
			return
		}
		defer queue.Done(item)
		running.Go(work)
		if ctx.Err() == nil {
			process(ctx, name, queue, reconciler, item)
		}
	}
	running.Go(work)
	<-ctx.Done()
	queue.ShutDown()
	running.Wait()
	// The items that were held back would stay in the metric of the queue's depth.
	for item, shutdown := queue.Get(); !shutdown; item, shutdown = queue.Get() {
		queue.Done(item)
	}
	return nil
}

func process[T comparable](ctx context.Context, name string, queue workqueue.TypedRateLimitingInterface[T], reconciler reconcile.TypedReconciler[T], item T) {
	active, start := activeWorkers.WithLabelValues(name), time.Now()
	active.Inc()
	defer active.Dec()
	result, err := reconciler.Reconcile(ctx, item)
	outcome := "success"
	switch {
	case err != nil:
		outcome = "error"
		reconcileErrors.WithLabelValues(name).Inc()
		queue.AddRateLimited(item)
	case result.RequeueAfter > 0:
		outcome = "requeue_after"
		queue.Forget(item)
		queue.AddAfter(item, result.RequeueAfter)
	default:
		queue.Forget(item)
	}
	reconcileTotal.WithLabelValues(name, outcome).Inc()
	reconcileTime.WithLabelValues(name).Observe(time.Since(start).Seconds())
}
