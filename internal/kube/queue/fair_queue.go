package queue

import (
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"fedstack.io/fedstack/internal/util/fair"
)

// NewFair returns a work queue that serves namespaces round robin. One namespace has at most perNamespace items in
// progress, so a controller with more workers than that always has one for the others.
func NewFair(name string, clk clock.WithTicker, perNamespace int) Interface {
	return New(name, clk, byNamespace{fair.NewRoundRobin[reconcile.Request](perNamespace)})
}

type byNamespace struct {
	turns *fair.RoundRobin[reconcile.Request]
}

func (o byNamespace) Push(item reconcile.Request)    { o.turns.Push(item.Namespace, item) }
func (byNamespace) Touch(reconcile.Request)          {}
func (o byNamespace) Pop() (reconcile.Request, bool) { return o.turns.Pop() }
func (o byNamespace) Done(item reconcile.Request)    { o.turns.Done(item.Namespace) }
