package apply

import "sync"

// changeNotifier asks for another run after a change, unless a run that is under way goes on to observe that change. Most
// changes are a run's own writes. It is safe for concurrent use.
type changeNotifier struct {
	notify func()

	mu               sync.Mutex
	running, changed bool
}

func (n *changeNotifier) record() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.running {
		n.changed = true
	} else {
		n.notify()
	}
}

func (n *changeNotifier) beginRun() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.running = true
}

// clear must be followed by an observation of the whole plan.
func (n *changeNotifier) clear() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.changed = false
}

func (n *changeNotifier) endRun() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.changed {
		n.notify()
	}
	n.running, n.changed = false, false
}
