package syncinput

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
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
	// bindingFaults is what a trace reads of one binding, or without a name of all.
	bindingFaults
	// busyClusters is dependency.BusyClusters of a stack.
	busyClusters
	// clusterPlans is the spec of every binding to a cluster, and its planners.
	clusterPlans
	// namespaceMetadata is the labels and annotations of the stack's namespace.
	namespaceMetadata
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
}

// topic is a reference that has subscribers. A pointer to it takes far less room in each of them than the reference.
type topic struct {
	reference   reference
	subscribers sets.Set[*subscription]
}

// changed notifies the subscribers of a reference.
func (t *tracker) changed(changed reference) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if topic := t.topics[changed]; topic != nil {
		for subscriber := range topic.subscribers {
			subscriber.notify()
		}
	}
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
}

// track must come before the read, or a change between the two would be missed.
func (s *subscription) track(tracked reference) {
	s.used[s.tracker.add(tracked, s)] = true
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
