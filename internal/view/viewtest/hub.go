package viewtest

import (
	"context"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// Hub is a scripted peer that answers lists and watches. Any other request panics.
type Hub struct {
	client.WithWatch

	mu      sync.Mutex
	stacks  []Stack
	err     error
	watches map[reflect.Type]*watch.RaceFreeFakeWatcher
}

// Set replaces what lists return. It sends no event.
func (h *Hub) Set(err error, stacks ...Stack) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.err, h.stacks = err, stacks
}

// List returns everything at once, and a cluster for each binding of the first stack.
func (h *Hub) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	list.SetResourceVersion("1")
	if new(client.ListOptions).ApplyOptions(options).Limit == 1 {
		return h.err
	}
	for i, stack := range h.stacks {
		if list, wanted := list.(*v1alpha1.FederatedStackList); wanted {
			list.Items = append(list.Items, *stack.DeepCopy())
		}
		for name, binding := range stack.Bindings {
			switch list := list.(type) {
			case *v1alpha1.StackBindingList:
				list.Items = append(list.Items, *binding.DeepCopy())
			case *kubefedv1.KubeFedClusterList:
				if i == 0 {
					list.Items = append(list.Items, kubefedv1.KubeFedCluster{})
					list.Items[len(list.Items)-1].Name = name
				}
			}
		}
	}
	return h.err
}

// Watch stays silent until Send is called.
func (h *Hub) Watch(_ context.Context, list client.ObjectList, _ ...client.ListOption) (watch.Interface, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watches == nil {
		h.watches = map[reflect.Type]*watch.RaceFreeFakeWatcher{}
	}
	h.watches[reflect.TypeOf(list)] = watch.NewRaceFreeFake()
	return h.watches[reflect.TypeOf(list)], h.err
}

// Send passes an event to the latest watch of a kind.
func (h *Hub) Send(kind client.ObjectList, event watch.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.watches[reflect.TypeOf(kind)].Action(event.Type, event.Object)
}
