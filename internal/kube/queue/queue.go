// Package queue has what FedStack's controllers share: a work queue that is fair between namespaces, the backoff of a
// failed reconcile, and the rule for which errors are routine. It sends no requests.
package queue

import (
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// ReconcileTimeout bounds one reconcile of any controller.
	ReconcileTimeout = 2 * time.Minute
	// WorkersPerNamespace is how many of a controller's workers one namespace may occupy.
	WorkersPerNamespace = 8

	baseRetryDelay = 10 * time.Millisecond
	// client-go's default of 1000 s would leave a stack stuck long after the hub had recovered.
	maxRetryDelay = 30 * time.Second
)

// Interface is the work queue of a controller.
type Interface = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Use returns a controller.Options.NewQueue that gives a controller an existing queue. Watches and timers can then
// add to that queue before the controller has started.
func Use(queue Interface) func(string, workqueue.TypedRateLimiter[reconcile.Request]) Interface {
	return func(string, workqueue.TypedRateLimiter[reconcile.Request]) Interface { return queue }
}

// NewRateLimiter returns the exponential backoff for a reconcile that keeps failing.
func NewRateLimiter[T comparable]() workqueue.TypedRateLimiter[T] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[T](baseRetryDelay, maxRetryDelay)
}

// LabelsOrAnnotationsChanged lets through only the changes to a cluster or a namespace that can affect placement.
var LabelsOrAnnotationsChanged = builder.WithPredicates(
	predicate.Or[client.Object](predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{}))
