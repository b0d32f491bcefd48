package watch

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/internal/util/tree"
)

const pageSize = 500

// listWatcher sends the lists and watches of one stream's reflector, and reports their errors to the stream's cache.
// The reflector never calls it concurrently.
type listWatcher struct {
	pool  *Pool
	key   streamKey
	cache objectCache

	// watchDeadline is when the last watch was due to time out. It is zero after a list.
	watchDeadline time.Time
	// needsRelist is true from a broken or failed watch until the next successful list.
	needsRelist bool
	// The reflector does not know about a relist, and keeps asking to resume from versionBeforeRelist until it
	// receives an event. relistVersion is sent in its place.
	versionBeforeRelist, relistVersion string
	// gotNoEvents is set by a watch that the server has answered with a list.
	gotNoEvents atomic.Bool
}

// IsWatchListSemanticsUnSupported turns streaming lists off. A plain list has a deadline, and works
// on every server.
func (*listWatcher) IsWatchListSemanticsUnSupported() bool { return true }

// list ignores the reflector's options, which let any cache answer, however stale. The order of applies must not depend
// on that.
func (l *listWatcher) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	l.versionBeforeRelist = ""
	return l.sendList(ctx)
}

func (l *listWatcher) sendList(ctx context.Context) (*unstructured.UnstructuredList, error) {
	l.cache.startList()
	options := l.withSelectors(metav1.ListOptions{Limit: pageSize})
	if l.key.mode == manyNames {
		// Only the list's resource version is needed, as the point where the watch starts.
		options = metav1.ListOptions{Limit: 1}
	}
	all := &unstructured.UnstructuredList{}
	for {
		var page *unstructured.UnstructuredList
		err := l.request(ctx, func(ctx context.Context) (err error) {
			page, err = dynamic.New(l.pool.client).Resource(l.key.Resource).Namespace(l.key.Namespace).List(ctx, options)
			return err
		})
		if err != nil {
			l.report(ctx, err)
			return nil, err
		}
		all.SetResourceVersion(page.GetResourceVersion())
		if l.key.mode == manyNames {
			break
		}
		all.Items = append(all.Items, l.compacted(page.Items)...)
		if options.Continue = page.GetContinue(); options.Continue == "" {
			break
		}
	}
	l.watchDeadline, l.needsRelist = time.Time{}, false
	return all, nil
}

// compacted trims and interns one page as it arrives, so that a whole list is never in memory at its full size.
func (l *listWatcher) compacted(page []unstructured.Unstructured) (kept []unstructured.Unstructured) {
	for i := range page {
		object := &page[i]
		if l.key.Trim != nil {
			object = (*l.key.Trim)(object)
		}
		if object != nil {
			tree.Intern(object.Object)
			kept = append(kept, *object)
		}
	}
	return kept
}

// relist refills the cache, and returns the list's resource version. Returning an error to the reflector would
// have the same effect, but only after its backoff.
func (l *listWatcher) relist(ctx context.Context) (string, error) {
	list, err := l.sendList(ctx)
	if err != nil {
		return "", err
	}
	items := make([]any, len(list.Items))
	for i, item := range list.Items {
		items[i] = &item
	}
	return list.GetResourceVersion(), l.cache.Replace(items, list.GetResourceVersion())
}

// watch returns an open watch. For as long as there can be none, it polls and does not return.
func (l *listWatcher) watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	for {
		if !l.gotNoEvents.Swap(false) {
			events, err := l.tryWatch(ctx, options)
			if !cannotWatch(err) {
				return events, err
			}
		}
		if err := l.pollInstead(ctx); err != nil {
			return nil, err
		}
		l.needsRelist = true
	}
}

func (l *listWatcher) tryWatch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	clock := l.pool.options.Timers.Clock
	// A watch that ended early is never resumed, because its server may have been restored from a backup.
	// A server accepts a resource version that it has not reached yet, and then sends no events.
	if clock.Now().Before(l.watchDeadline) {
		l.needsRelist = true
	}
	if l.needsRelist {
		version, err := l.relist(ctx)
		l.relistVersion = version
		if err != nil {
			return nil, err
		}
		l.versionBeforeRelist = options.ResourceVersion
	}
	if l.versionBeforeRelist != "" && options.ResourceVersion == l.versionBeforeRelist {
		options.ResourceVersion = l.relistVersion
	}
	l.watchDeadline = clock.Now().Add(time.Duration(ptr.Deref(options.TimeoutSeconds, 0)) * time.Second)

	var events apiwatch.Interface
	err := l.request(ctx, func(requestCtx context.Context) (err error) {
		// The request timeout applies only until the watch is open.
		watchCtx, cancel := context.WithCancel(ctx)
		disarmTimeout := context.AfterFunc(requestCtx, cancel)
		defer disarmTimeout()
		events, err = openWatch(watchCtx, cancel, l.pool.client, l.key, l.withSelectors(options), &l.gotNoEvents)
		return err
	})
	l.needsRelist = err != nil
	if err == nil {
		l.cache.setPolled(false)
	}
	// An expired resource version is routine. It only calls for a new list.
	if !apierrors.IsResourceExpired(err) && !cannotWatch(err) {
		l.report(ctx, err)
	}
	return events, err
}

func (l *listWatcher) request(ctx context.Context, send func(context.Context) error) error {
	return l.pool.request(ctx, "list/"+l.key.Namespace, send)
}

func (l *listWatcher) withSelectors(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector, options.FieldSelector = l.key.Labels, l.key.Fields
	return options
}

// report records the outcome of a request, unless the stream has been stopped.
func (l *listWatcher) report(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	l.cache.setError(err)
	if err != nil {
		l.pool.reportFailure(err)
	}
}
