// Package binding propagates each StackBinding to its cluster, and reports back in its status.
// Every cluster has a queue and workers of its own.
package binding

import (
	"context"
	"errors"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/connection"
	"fedstack.io/fedstack/internal/revision"
	"fedstack.io/fedstack/internal/watch"
)

// unscheduled indexes the stacks whose latest spec has not reached their bindings.
const unscheduled = "unscheduled"

// dispatcher feeds the workers of all clusters from one set of handlers on the hub's cache.
type dispatcher struct {
	manager   ctrl.Manager
	client    client.Client
	namespace string
	clusters  *connection.Registry
	revisions *revision.Store
	log       logr.Logger
	topics    topics
	// hubWatches follows KubeFed objects, whose kinds are not known until a stack names them.
	hubWatches *watch.Pool

	mu      sync.Mutex
	workers map[string]*worker
	running sync.WaitGroup
}

// Setup adds the controller to a manager.
func Setup(ctx context.Context, manager ctrl.Manager, namespace string, clusters *connection.Registry, revisions *revision.Store) error {
	err := manager.GetFieldIndexer().IndexField(ctx, &v1alpha1.FederatedStack{}, unscheduled, func(object client.Object) []string {
		if stack, _ := object.(*v1alpha1.FederatedStack); stack.Status.ObservedGeneration != stack.Generation && stack.DeletionTimestamp.IsZero() {
			return []string{"true"}
		}
		return nil
	})
	return errors.Join(err, manager.Add(&dispatcher{
		manager: manager, client: manager.GetClient(), namespace: namespace, clusters: clusters, revisions: revisions,
		log: manager.GetLogger(), workers: map[string]*worker{},
	}))
}

// Start runs on the leader, until ctx ends.
func (d *dispatcher) Start(ctx context.Context) (err error) {
	if d.hubWatches, err = watch.NewPool(ctx, d.manager.GetConfig(), d.manager.GetHTTPClient(), watch.Options{}); err != nil {
		return err
	}
	d.clusters.OnChange(d.wakeCluster)
	if err := d.listen(ctx); err != nil {
		return err
	}
	<-ctx.Done()
	// Taking the lock waits out an admit that began before ctx ended.
	d.mu.Lock()
	d.workers = nil
	d.mu.Unlock()
	d.running.Wait()
	return nil
}

// admit hands a binding to its cluster's worker, and starts one for the cluster's first.
func (d *dispatcher) admit(ctx context.Context, cluster string, key types.NamespacedName) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	w := d.workers[cluster]
	if w == nil || len(w.known) == 0 {
		last := w
		w = newWorker(d, cluster)
		d.workers[cluster] = w
		ctx, w.stop = context.WithCancel(ctx)
		d.running.Go(func() {
			// A cluster never has two workers, even while one is on its way out.
			if last != nil {
				<-last.done
			}
			w.run(ctx)
			d.retire(w)
		})
	}
	w.known.Insert(key)
	w.enqueue(key)
}

// dismiss has a binding's worker forget it, and stops the worker with the cluster's last.
func (d *dispatcher) dismiss(cluster string, key types.NamespacedName) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if w := d.workers[cluster]; w != nil {
		w.enqueue(key)
		if len(w.known.Delete(key)) == 0 {
			w.stop()
		}
	}
}

func (d *dispatcher) retire(w *worker) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.workers[w.cluster] == w {
		delete(d.workers, w.cluster)
	}
}

func (d *dispatcher) wakeCluster(cluster string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if w := d.workers[cluster]; w != nil {
		for key := range w.known {
			w.enqueue(key)
		}
	}
}
