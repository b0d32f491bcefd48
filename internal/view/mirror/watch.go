package mirror

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// store has the objects of one kind. The Mirror's lock guards it.
type store[T client.Object] map[client.ObjectKey]T

// startWatch lists a kind, and adds to the group a goroutine that keeps the returned store up to date.
func startWatch[T client.Object](ctx context.Context, m *Mirror, group *errgroup.Group, empty client.ObjectList, namespace string) (store[T], error) {
	listed, resourceVersion, err := list[T](ctx, m.hub, empty, namespace)
	if err != nil {
		return nil, err
	}
	objects := make(store[T], len(listed))
	for _, object := range listed {
		objects[client.ObjectKeyFromObject(object)] = object
	}
	events, err := watchtools.NewRetryWatcherWithContext(ctx, resourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return m.hub.Watch(ctx, empty, &client.ListOptions{Namespace: namespace, Raw: &options})
		},
	})
	if err != nil {
		return nil, err
	}
	group.Go(func() error {
		defer events.Stop()
		for event := range events.ResultChan() {
			object, isObject := event.Object.(T)
			if !isObject {
				return apierrors.FromObject(event.Object)
			}
			trim(object)
			m.update(func() {
				if key := client.ObjectKeyFromObject(object); event.Type == watch.Deleted {
					delete(objects, key)
				} else {
					objects[key] = object
				}
			})
		}
		return errors.New("the watch has ended")
	})
	return objects, nil
}

// isExpired is true if a watch is too old to resume, which is routine.
func isExpired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }
