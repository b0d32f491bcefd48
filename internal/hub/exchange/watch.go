package exchange

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
)

var (
	// ErrSilent means that the query has not changed for as long as the other side may take.
	ErrSilent = errors.New("the query has not changed")
	// ErrDeleted means that the query is gone.
	ErrDeleted = errors.New("the query has been deleted")
)

// Watcher is the part of a client that Follow uses.
type Watcher interface {
	Watch(context.Context, client.ObjectList, ...client.ListOption) (watch.Interface, error)
}

// Follow calls see with every version of a query after the given one, until see is done or fails. It resumes a watch
// that breaks, and returns ErrSilent if patience passes without a new version.
func Follow(ctx context.Context, hub Watcher, query client.Object, clk clock.Clock, patience time.Duration, see func(*v1alpha1.StackQuery) (done bool, err error)) error {
	// A watch that is resumed is routine, and its log lines would end up in a user's terminal.
	ctx, cancel := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	defer cancel()
	key := client.ObjectKeyFromObject(query)
	events, err := watchtools.NewRetryWatcherWithContext(ctx, query.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return hub.Watch(ctx, &v1alpha1.StackQueryList{}, &client.ListOptions{Raw: &options},
				client.InNamespace(key.Namespace), client.MatchingFields{"metadata.name": key.Name})
		},
	})
	if err != nil {
		return err
	}
	defer events.Stop()
	for {
		version, err := next(ctx, events, clk.NewTimer(patience))
		if err != nil {
			return err
		}
		if done, err := see(version); done || err != nil {
			return err
		}
	}
}

func next(ctx context.Context, events watch.Interface, silence clock.Timer) (*v1alpha1.StackQuery, error) {
	defer silence.Stop()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-silence.C():
		return nil, ErrSilent
	case event := <-events.ResultChan():
		switch version, isQuery := event.Object.(*v1alpha1.StackQuery); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !isQuery:
			return nil, fmt.Errorf("watching the query: %w", apierrors.FromObject(event.Object))
		case event.Type == watch.Deleted:
			return nil, ErrDeleted
		default:
			return version, nil
		}
	}
}

// MetadataOf returns a query's identity, as the target of a request whose response should not repeat the parts.
func MetadataOf(query client.Object) *metav1.PartialObjectMetadata {
	target := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: query.GetNamespace(), Name: query.GetName()}}
	target.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.QueryKind))
	return target
}
