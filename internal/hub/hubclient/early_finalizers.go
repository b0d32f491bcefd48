package hubclient

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// EarlyFinalizers lets a binding be created with its finalizer, which saves a write. It remembers those for which
// nothing has been sent to the cluster yet, so that the finalizer can be taken back if the cluster turns out to be down.
// It is safe for concurrent use. A nil one remembers nothing, and a finalizer that is not remembered stays.
type EarlyFinalizers struct {
	// IsConnected reports whether a cluster seems to be up.
	IsConnected func(cluster string) bool
	// unused maps a binding's name to its UID, which is empty while it is being created.
	unused sync.Map
}

// Create creates a binding, with the finalizer if its cluster is connected.
func (e *EarlyFinalizers) Create(ctx context.Context, c client.Client, binding *v1alpha1.StackBinding) error {
	if e == nil || !e.IsConnected(binding.Spec.Cluster) {
		return c.Create(ctx, binding)
	}
	binding.Finalizers = []string{v1alpha1.TeardownFinalizer}
	// The first sync may begin before the response has arrived.
	key := client.ObjectKeyFromObject(binding)
	e.unused.Store(key, types.UID(""))
	if err := c.Create(ctx, binding); err != nil {
		e.unused.Delete(key)
		return err
	}
	e.unused.CompareAndSwap(key, types.UID(""), binding.UID)
	return nil
}

// Forget must be called before anything is written to a binding's cluster.
func (e *EarlyFinalizers) Forget(binding types.NamespacedName) {
	if e != nil {
		e.unused.Delete(binding)
	}
}

// RemoveIfUnused removes a binding's finalizer if Create added it, and Forget has not been called since.
func (e *EarlyFinalizers) RemoveIfUnused(ctx context.Context, c client.Client, binding *v1alpha1.StackBinding) error {
	if e == nil || binding.DeletionTimestamp != nil {
		return nil
	}
	key := client.ObjectKeyFromObject(binding)
	if uid, _ := e.unused.Load(key); uid != binding.UID {
		return nil
	}
	if err := RemoveFinalizer(ctx, c, binding); err != nil {
		return err
	}
	e.Forget(key)
	return nil
}
