package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// runOnDemand has a new name for each call, because counters outlast a test.
func runOnDemand(t *testing.T, do reconcile.Func) (name string, queue Interface, stop func()) {
	t.Helper()
	name = rand.Text()
	queue = NewFair(name, clock.RealClock{}, 1)
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() {
		stopped <- RunOnDemand(ctx, name, queue, controller.Options{Reconciler: do, Logger: logr.Discard()})
	}()
	return name, queue, func() {
		cancel()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	}
}

func TestOnlyTheOrderLimitsReconcilesOnDemand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		name, queue, stop := runOnDemand(t, func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			<-ctx.Done()
			return reconcile.Result{}, nil
		})
		for i := range 200 {
			queue.Add(request(fmt.Sprint(i%100, "/", i)))
		}
		synctest.Wait()
		expectMetric(t, name, "controller_runtime_active_workers", 100, "while one of each namespace hangs")
		stop()
		expectMetric(t, name, "controller_runtime_reconcile_total", 100, "after a shutdown")
		expectMetric(t, name, "controller_runtime_active_workers", 0, "after a shutdown")
		expectMetric(t, name, "workqueue_depth", 0, "after a shutdown")
	})
}

func TestAReconcileOnDemandIsRetriedAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		name, queue, stop := runOnDemand(t, func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			switch calls.Add(1) {
			case 1:
				return reconcile.Result{}, errors.New("refused")
			case 2:
				panic("a bug")
			case 3:
				<-ctx.Done()
				return reconcile.Result{RequeueAfter: time.Second}, nil
			}
			return reconcile.Result{}, nil
		})
		defer stop()
		synctest.Wait()
		expectMetric(t, name, "controller_runtime_reconcile_errors_total", 0, "at the start")
		queue.Add(request("shop/web"))
		<-time.After(time.Hour)
		for metric, want := range map[string]float64{
			"reconcile_total": 4, "reconcile_time_seconds": 4, "reconcile_errors_total": 2, "reconcile_panics_total": 1, "reconcile_timeouts_total": 1,
		} {
			expectMetric(t, name, "controller_runtime_"+metric, want, "in the end")
		}
	})
}
