package syncinput

import (
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/util/timing"
)

// part says what about the hub a reference stands for.
type part int

const (
	// stackSpec is a stack's existence, its spec, whether that is scheduled, and the state of its rollout.
	stackSpec part = iota
	// wholeStack includes every change of the stack's status.
	wholeStack
	stackRevisions
	// storedValue is whether the hub has one value of a stack.
	storedValue
	// oneBinding and allBindings leave out the details of a status, which no dependent reads.
	oneBinding
	allBindings
	// bindingExists changes only when a binding is deleted.
	bindingExists
	// bindingFaults is what a trace reads of one binding, or without a name of all.
	bindingFaults
	// busyClusters is dependency.BusyClusters of a stack.
	busyClusters
	// clusterPlans is the spec of every binding to a cluster, and its planners. It leaves out the deletion of an emptied
	// binding, or each step in the removal of a chain would queue the whole chain.
	clusterPlans
	// namespaceMetadata is the labels and annotations of the stack's namespace.
	namespaceMetadata
	// allNamespaces is the labels of every namespace.
	allNamespaces
	// allClusters is which clusters are joined, and their labels and annotations.
	allClusters
	// missingPlanners is whether some federated objects cannot be read.
	missingPlanners
)

// reference is something on the hub that a sync has read. References are narrow, so that a change in one cluster
// queues nothing in the others.
type reference struct {
	part  part
	stack types.NamespacedName
	// name is that of a cluster, or the hash of a stored value.
	name string
}

func namespaceReference(namespace string) reference {
	return reference{part: namespaceMetadata, stack: types.NamespacedName{Namespace: namespace}}
}

// tracker maps each reference to the owners that track it. Its zero value is ready for use.
type tracker struct {
	mu     sync.RWMutex
	topics map[reference]*topic
	// clock only orders events, and gives each a number of its own.
	clock atomic.Int64
}

func (t *tracker) now() int64 { return t.clock.Add(1) }

// topic is a reference that has subscribers. A pointer to it takes far less room in each of them than the reference.
type topic struct {
	reference   reference
	subscribers sets.Set[*subscription]
	// delayed is true while a notification is due.
	delayed bool
}

func (t *topic) notify() {
	for subscriber := range t.subscribers {
		subscriber.markChanged()
		subscriber.notify()
	}
}

// changed notifies the subscribers of a reference.
func (t *tracker) changed(changed reference) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if topic := t.topics[changed]; topic != nil {
		topic.notify()
	}
}

// changedDebounced is changed for a reference whose subscribers themselves cause it to change. The more there are, the
// longer it collects changes, so that their total work stays linear.
func (t *tracker) changedDebounced(changed reference, timers *timing.Timers) {
	t.mu.Lock()
	defer t.mu.Unlock()
	topic := t.topics[changed]
	if topic == nil || topic.delayed {
		return
	}
	delay := timing.Scaled(timers.PruneDebouncePerStack, len(topic.subscribers))
	if delay == 0 {
		topic.notify()
		return
	}
	topic.delayed = true
	timers.Clock.AfterFunc(delay, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		topic.delayed = false
		topic.notify()
	})
}

func (t *tracker) subscribe(notify func()) subscription {
	return subscription{tracker: t, notify: notify, used: map[*topic]bool{}}
}

func (t *tracker) add(tracked reference, subscriber *subscription) *topic {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.topics == nil {
		t.topics = map[reference]*topic{}
	}
	if t.topics[tracked] == nil {
		t.topics[tracked] = &topic{reference: tracked, subscribers: sets.New[*subscription]()}
	}
	t.topics[tracked].subscribers.Insert(subscriber)
	return t.topics[tracked]
}

func (t *tracker) remove(tracked *topic, subscriber *subscription) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(tracked.subscribers.Delete(subscriber)) == 0 {
		delete(t.topics, tracked.reference)
	}
}

// subscription is what one owner tracks. As with a watch.Watcher, a reference stays tracked for as long as every
// sync uses it. It is not safe for concurrent use, and must not be copied once in use.
type subscription struct {
	tracker *tracker
	notify  func()
	// used has every tracked reference. It is true for those used since the last releaseUnused.
	used map[*topic]bool
	// changedAt is when something that the owner depends on last changed, on the tracker's clock.
	changedAt atomic.Int64
}

func (s *subscription) markChanged() { s.changedAt.Store(s.tracker.now()) }

// track must come before the read, or a change between the two would be missed.
func (s *subscription) track(tracked reference) (isNew bool) {
	before := len(s.used)
	s.used[s.tracker.add(tracked, s)] = true
	return len(s.used) > before
}

func (s *subscription) releaseUnused() {
	for tracked, used := range s.used {
		if used {
			s.used[tracked] = false
		} else {
			delete(s.used, tracked)
			s.tracker.remove(tracked, s)
		}
	}
}

func (s *subscription) close() {
	for tracked := range s.used {
		s.tracker.remove(tracked, s)
	}
	clear(s.used)
}
