package watch

import (
	"context"
	"math"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

var relistBackoff = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 10 * time.Second, Steps: math.MaxInt32}

// stream is one running watch.
type stream struct {
	*store
	stop context.CancelFunc
	// users is guarded by the pool's lock.
	users int
}

func startStream(ctx context.Context, client rest.Interface, query Query, onFailure func(error)) *stream {
	// Failures reach users as statuses. The reflector would log each again on every retry.
	ctx, stop := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	s := &stream{store: newStore(), stop: stop}
	source := &source{
		client: client,
		query:  query,
		report: func(err error) {
			if ctx.Err() != nil {
				return
			}
			s.setError(err)
			if err != nil && onFailure != nil {
				onFailure(err)
			}
		},
	}
	lister := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: source.list, WatchFuncWithContext: source.watch}, source)
	reflector := cache.NewReflectorWithOptions(lister, &unstructured.Unstructured{}, s.store, cache.ReflectorOptions{
		Name: query.Resource.String(), Backoff: new(relistBackoff),
	})
	go reflector.RunWithContext(ctx)
	return s
}

// source lists and watches one query, and reports how that goes.
type source struct {
	client rest.Interface
	query  Query
	report func(error)
}

// IsWatchListSemanticsUnSupported turns streaming lists off. These lists are small, and a plain
// one has a deadline and works on every server.
func (*source) IsWatchListSemanticsUnSupported() bool { return true }

func (s *source) narrow(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector, options.FieldSelector = s.query.Labels, s.query.Fields
	return options
}

func (s *source) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// By default any cache may answer, however far behind, and order must not rest on that.
	options.ResourceVersion = ""
	list, err := dynamic.New(s.client).Resource(s.query.Resource).Namespace(s.query.Namespace).List(ctx, s.narrow(options))
	if err != nil {
		s.report(err)
		return nil, err
	}
	return list, nil
}

func (s *source) watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	events, err := openWatch(ctx, s.client, s.query, s.narrow(options))
	// An expired version only calls for a new list.
	if !apierrors.IsResourceExpired(err) {
		s.report(err)
	}
	return events, err
}
