package watch

import (
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/util/tree"
)

// allObjects is the key that subscribes to every object of a store.
var allObjects types.NamespacedName

// store caches the objects of one watch, and notifies their subscribers. Unlike an informer's store, it also takes
// the responses to our own requests, and never replaces one of those with an older event.
type store struct {
	// trim is applied to events. Lists arrive trimmed and interned.
	trim *Trimmer

	mu      sync.RWMutex
	entries map[types.NamespacedName]entry
	// version is the resource version that the watch has reached. A kind that cannot be watched may have none.
	version           string
	hasListed, polled bool
	err               error
	// deletedDuringList is what callers have removed from a polled store since the latest list was requested.
	deletedDuringList []types.NamespacedName
	// listCount is the number of lists that have been requested.
	listCount   int
	subscribers map[types.NamespacedName][]*Watcher
}

type entry struct {
	object *unstructured.Unstructured
	// aheadOfWatch is true if the object came from a response, and the watch has not delivered that version yet.
	aheadOfWatch bool
	// listCount is the store's listCount at the time of that response.
	listCount int
}

// isAheadOf reports whether the entry came from a response that is newer than a resource version.
func (e entry) isAheadOf(version string) bool {
	return e.aheadOfWatch && isNewer(e.object.GetResourceVersion(), version)
}

// isNewer is false for resource versions that cannot be compared, so that the watch's events win.
func isNewer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order > 0
}

func newStore() *store {
	return &store{entries: map[types.NamespacedName]entry{}, subscribers: map[types.NamespacedName][]*Watcher{}}
}

func (s *store) isSynced() bool { return s.err == nil && s.hasListed }

func (s *store) get(key types.NamespacedName) Result {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if !s.isSynced() {
		return Result{Err: s.err}
	}
	return Result{Known: true, Object: s.entries[key].object}
}

func (s *store) list() ([]*unstructured.Unstructured, Result) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if !s.isSynced() {
		return nil, Result{Err: s.err}
	}
	objects := make([]*unstructured.Unstructured, 0, len(s.entries))
	for _, cached := range s.entries {
		objects = append(objects, cached.object)
	}
	return objects, Result{Known: true}
}

func (s *store) subscribe(key types.NamespacedName, watcher *Watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscribers[key] = append(s.subscribers[key], watcher)
}

func (s *store) unsubscribe(key types.NamespacedName, watcher *Watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscribers[key] = slices.DeleteFunc(s.subscribers[key], func(other *Watcher) bool { return other == watcher })
	if len(s.subscribers[key]) == 0 {
		delete(s.subscribers, key)
	}
}

func (s *store) notify(key types.NamespacedName) {
	for _, watcher := range s.subscribers[key] {
		watcher.notify()
	}
}

func (s *store) notifyAll() {
	for key := range s.subscribers {
		s.notify(key)
	}
}

func (s *store) startList() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listCount++
	s.deletedDuringList = nil
}

func (s *store) setPolled(polled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.polled = polled
}

func (s *store) setError(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasFailing, isFailing := s.err != nil, err != nil
	s.err = err
	if wasFailing != isFailing {
		s.notifyAll()
	}
}

func (s *store) recordWrite(object *unstructured.Unstructured, matchesQuery bool) {
	tree.Intern(object.Object)
	s.mu.Lock()
	defer s.mu.Unlock()
	key, version := keyOf(object), object.GetResourceVersion()
	// A polled kind's resource versions may be missing, or have no order.
	isStale := !s.polled && !isNewer(version, s.version)
	if isStale || s.entries[key].isAheadOf(version) {
		return
	}
	if matchesQuery {
		s.record(key, object)
	} else {
		s.record(key, nil)
	}
}

// record stores what a response has said about an object, which is nil if it is gone. The caller holds the lock.
func (s *store) record(key types.NamespacedName, object *unstructured.Unstructured) {
	before := s.entries[key].object
	if object == nil {
		delete(s.entries, key)
	} else {
		s.entries[key] = entry{object: object, aheadOfWatch: true, listCount: s.listCount}
	}
	if !s.polled {
		// The event for this version then has nothing new.
		if object != nil {
			s.notify(key)
			s.notify(allObjects)
		}
		return
	}
	if object == nil {
		s.deletedDuringList = append(s.deletedDuringList, key)
	}
	// No event follows, and the next list shows no change.
	s.notifyIfChanged(key, before, object)
}

func (s *store) notifyIfChanged(key types.NamespacedName, before, after *unstructured.Unstructured) {
	if !reflect.DeepEqual(before, after) {
		s.notify(key)
		s.notify(allObjects)
	}
}

func (s *store) recordDelete(object *unstructured.Unstructured) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := keyOf(object)
	if cached, found := s.entries[key]; found && cached.object.GetUID() == object.GetUID() {
		s.record(key, nil)
	}
}

// Add, Update, Delete, Resync and Replace implement cache.ReflectorStore.

func (s *store) Add(item any) error    { return s.handleEvent(item, true) }
func (s *store) Update(item any) error { return s.handleEvent(item, true) }
func (s *store) Delete(item any) error { return s.handleEvent(item, false) }
func (s *store) Resync() error         { return nil }

func (s *store) handleEvent(item any, exists bool) error {
	object, err := asObject(item)
	if err != nil {
		return err
	}
	key, version := keyOf(object), object.GetResourceVersion()
	if exists && s.confirmWrite(key, version) {
		return nil
	}
	if s.trim != nil {
		object = (*s.trim)(object)
	}
	if exists && object != nil {
		tree.Intern(object.Object)
	} else {
		object = nil
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.version = version
	switch {
	case s.entries[key].isAheadOf(s.version):
		return nil
	case s.trim != nil && reflect.DeepEqual(s.entries[key].object, object):
		return nil
	case object != nil:
		s.entries[key] = entry{object: object}
	default:
		delete(s.entries, key)
	}
	s.notify(key)
	s.notify(allObjects)
	return nil
}

// confirmWrite takes an event, and returns true, if the store has that version of the object from a response.
func (s *store) confirmWrite(key types.NamespacedName, version string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	recorded := s.entries[key]
	if !recorded.aheadOfWatch || version == "" || recorded.object.GetResourceVersion() != version {
		return false
	}
	s.version, s.entries[key] = version, entry{object: recorded.object}
	return true
}

func (s *store) Replace(items []any, version string) error {
	entries := make(map[types.NamespacedName]entry, len(items))
	for _, item := range items {
		object, err := asObject(item)
		if err != nil {
			return err
		}
		entries[keyOf(object)] = entry{object: object}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range s.deletedDuringList {
		delete(entries, key)
	}
	for key, cached := range s.entries {
		// Only a write made after the list was requested may override it. If the list lacks an earlier write,
		// the server has been restored from a backup, and the list is right.
		writtenDuringList := cached.listCount == s.listCount
		if writtenDuringList && (cached.isAheadOf(version) || s.polled && cached.aheadOfWatch) {
			entries[key] = cached
		}
	}
	previous := s.entries
	s.entries, s.version, s.hasListed = entries, version, true
	if !s.polled {
		s.notifyAll()
		return nil
	}
	for key := range sets.KeySet(previous).Union(sets.KeySet(entries)) {
		s.notifyIfChanged(key, previous[key].object, entries[key].object)
	}
	return nil
}
