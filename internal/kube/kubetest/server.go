package kubetest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// client-go rate-limits the errors that it logs, from a time that it takes at startup. The clock of a synctest bubble
// starts in the year 2000, so the first error there would sleep for decades.
func init() { utilruntime.ErrorHandlers = nil }

// Advance moves the fake clock of the synctest bubble forward, and waits until every goroutine is idle again.
func Advance(duration time.Duration) {
	<-time.After(duration)
	synctest.Wait()
}

// Kind is a kind that a Server serves.
type Kind struct {
	schema.GroupVersionKind
	ClusterScoped bool
	// Scalable kinds have a scale subresource in discovery.
	Scalable bool
}

// Resource returns the kind's resource, by the usual plural.
func (k Kind) Resource() schema.GroupVersionResource {
	plural, _ := meta.UnsafeGuessKindToResource(k.GroupVersionKind)
	return plural
}

// Server is a scripted API server. It is an http.RoundTripper and an http.Handler.
type Server struct {
	tb testing.TB

	mu    sync.Mutex
	kinds []Kind
	// history is every change so far. The change at index i has the resource version i+2, since a list of an
	// empty server needs a version too.
	history []change
	// hiddenFrom is the index of the first change that watches may not deliver yet, or -1.
	hiddenFrom int
	watches    map[*openWatch]struct{}
	requests   []Request
	intercept  func(Request) error
	// answersHeld, if not nil, is closed when writes may be answered.
	answersHeld chan struct{}
}

type change struct {
	Type   watch.EventType            `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
	// previous is nil if the object did not exist.
	previous *unstructured.Unstructured
}

type objectKey struct{ kind, namespace, name string }

func keyOf(object *unstructured.Unstructured) objectKey {
	return objectKey{object.GetKind(), object.GetNamespace(), object.GetName()}
}

// NewServer returns a server with no objects, which serves a few built-in kinds and the given ones.
func NewServer(tb testing.TB, kinds ...Kind) *Server {
	tb.Helper()
	builtIn := []Kind{
		{GroupVersionKind: schema.FromAPIVersionAndKind("v1", "ConfigMap")},
		{GroupVersionKind: schema.FromAPIVersionAndKind("v1", "Secret")},
		{GroupVersionKind: schema.FromAPIVersionAndKind("v1", "Namespace"), ClusterScoped: true},
		{GroupVersionKind: schema.FromAPIVersionAndKind("v1", "Node"), ClusterScoped: true},
		{GroupVersionKind: schema.FromAPIVersionAndKind("coordination.k8s.io/v1", "Lease")},
		{GroupVersionKind: schema.FromAPIVersionAndKind("apiextensions.k8s.io/v1", "CustomResourceDefinition"), ClusterScoped: true},
		{GroupVersionKind: schema.FromAPIVersionAndKind("apiregistration.k8s.io/v1", "APIService"), ClusterScoped: true},
	}
	return &Server{tb: tb, kinds: append(builtIn, kinds...), hiddenFrom: -1, watches: map[*openWatch]struct{}{}}
}

// Config returns a client configuration that reaches the server in memory.
func (s *Server) Config() *rest.Config {
	return &rest.Config{
		Host:          "https://127.0.0.1",
		Transport:     s,
		QPS:           -1,
		ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON},
	}
}

// HTTPClient returns a client that reaches the server in memory.
func (s *Server) HTTPClient() *http.Client { return &http.Client{Transport: s} }

// Client returns a real controller-runtime client for the server. It has no cache.
func (s *Server) Client(scheme *runtime.Scheme) client.Client {
	s.tb.Helper()
	c, err := client.New(s.Config(), client.Options{Scheme: scheme})
	if err != nil {
		s.tb.Fatal(err)
	}
	return c
}

// Serve adds a kind to discovery.
func (s *Server) Serve(kind Kind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kinds = append(s.kinds, kind)
}

// Put creates or replaces an object as another client would. The manifest is YAML, and a format string for args.
func (s *Server) Put(manifest string, args ...any) *unstructured.Unstructured {
	s.tb.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, manifest, args...), object); err != nil {
		s.tb.Fatal(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store(object).DeepCopy()
}

// Get returns a copy of an object, or nil if it does not exist.
func (s *Server) Get(kind, namespace, name string) *unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current(objectKey{kind, namespace, name}).DeepCopy()
}

// Patch changes any part of an existing object as another client would, and returns the result. The patch is a merge
// patch in YAML, and a format string for args. Removing the last finalizer of a terminating object deletes it.
func (s *Server) Patch(object *unstructured.Unstructured, patch string, args ...any) *unstructured.Unstructured {
	s.tb.Helper()
	encoded, err := yaml.YAMLToJSON(fmt.Appendf(nil, patch, args...))
	if err != nil {
		s.tb.Fatal(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.current(keyOf(object))
	if old == nil {
		s.tb.Fatalf("cannot patch %v, which does not exist", keyOf(object))
	}
	changed, err := patched(old, types.MergePatchType, encoded)
	if err != nil {
		s.tb.Fatal(err)
	}
	return s.update(old, changed).DeepCopy()
}

// Delete deletes an object at once, even if it has finalizers.
func (s *Server) Delete(object *unstructured.Unstructured) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record(watch.Deleted, object.DeepCopy())
}

// Intercept has a function see every request first. If it returns an API status error, that is the response.
// Any other error is a failure to connect. Nil removes the function.
func (s *Server) Intercept(intercept func(Request) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// HoldAnswers lets writes take effect, and so reach watches, but answers none until release is called.
func (s *Server) HoldAnswers() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := make(chan struct{})
	s.answersHeld = held
	return func() { close(held) }
}

// TakeRequests returns the requests since the previous call, and forgets them.
func (s *Server) TakeRequests() Requests {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

// Backup returns a function that restores the present content and resource version. Restoring breaks all watches.
func (s *Server) Backup() (restore func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	backup := slices.Clone(s.history)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.history = slices.Clone(backup)
		s.breakWatches()
	}
}

// The methods below require the lock.

func versionAfter(changes int) string { return strconv.Itoa(changes + 1) }

// changesUpTo is the inverse of versionAfter.
func changesUpTo(version string) (int, bool) {
	number, err := strconv.Atoi(version)
	return number - 1, err == nil && number > 0
}

// current returns nil if the object does not exist.
func (s *Server) current(key objectKey) *unstructured.Unstructured {
	for _, change := range slices.Backward(s.history) {
		if keyOf(change.Object) != key {
			continue
		}
		if change.Type == watch.Deleted {
			return nil
		}
		return change.Object
	}
	return nil
}

func (s *Server) objectsAfter(changes int) map[objectKey]*unstructured.Unstructured {
	objects := map[objectKey]*unstructured.Unstructured{}
	for _, change := range s.history[:changes] {
		if change.Type == watch.Deleted {
			delete(objects, keyOf(change.Object))
		} else {
			objects[keyOf(change.Object)] = change.Object
		}
	}
	return objects
}

func (s *Server) selectedAfter(changes int, request Request) []*unstructured.Unstructured {
	objects := slices.SortedFunc(maps.Values(s.objectsAfter(changes)), func(a, b *unstructured.Unstructured) int {
		return cmp.Or(strings.Compare(a.GetName(), b.GetName()), strings.Compare(a.GetNamespace(), b.GetNamespace()))
	})
	return slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool { return !request.selects(object) })
}

// store sets the UID and, for an object that has a spec, the generation.
func (s *Server) store(object *unstructured.Unstructured) *unstructured.Unstructured {
	if old := s.current(keyOf(object)); old != nil {
		object.SetUID(old.GetUID())
		object.SetGeneration(old.GetGeneration())
		if !reflect.DeepEqual(object.Object["spec"], old.Object["spec"]) {
			object.SetGeneration(old.GetGeneration() + 1)
		}
		return s.record(watch.Modified, object)
	}
	if object.Object["spec"] != nil && object.GetGeneration() == 0 {
		object.SetGeneration(1)
	}
	if object.GetUID() == "" {
		object.SetUID(types.UID("uid-" + versionAfter(len(s.history)+1)))
	}
	return s.record(watch.Added, object)
}

func (s *Server) record(eventType watch.EventType, object *unstructured.Unstructured) *unstructured.Unstructured {
	object.SetResourceVersion(versionAfter(len(s.history) + 1))
	s.history = append(s.history, change{Type: eventType, Object: object, previous: s.current(keyOf(object))})
	s.wakeWatches()
	return object
}
