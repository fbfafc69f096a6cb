package resolve

import (
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// waker collects changes from any goroutine, for the Resolver's own to tell the subscribers.
type waker struct {
	signal chan struct{}

	mu          sync.Mutex
	subscribers []func([]*v1.Pod)
	pending     changes
	next        chan struct{}
}

// changes are the reasons to look at waiting pods again.
type changes struct {
	keys   sets.Set[string]
	proofs map[string]sets.Set[string] // Namespaces by image.
	all    bool
}

func newChanges() changes {
	return changes{keys: sets.New[string](), proofs: map[string]sets.Set[string]{}}
}

func newWaker() *waker {
	return &waker{signal: make(chan struct{}, 1), pending: newChanges(), next: make(chan struct{})}
}

func (w *waker) keyChanged(key string) {
	w.record(func(c *changes) { c.keys.Insert(key) })
}

func (w *waker) proofChanged(key proofKey) {
	w.record(func(c *changes) {
		if c.proofs[key.image] == nil {
			c.proofs[key.image] = sets.New[string]()
		}
		c.proofs[key.image].Insert(key.namespace)
	})
}

func (w *waker) everythingChanged() {
	w.record(func(c *changes) { c.all = true })
}

func (w *waker) record(change func(*changes)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.pending)
	close(w.next)
	w.next = make(chan struct{})
	select {
	case w.signal <- struct{}{}:
	default:
	}
}

// nextChange gives a channel that is closed at the next change.
func (w *waker) nextChange() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.next
}

func (w *waker) take() changes {
	w.mu.Lock()
	defer w.mu.Unlock()
	taken := w.pending
	w.pending = newChanges()
	return taken
}

func (w *waker) subscribe(wake func([]*v1.Pod)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.subscribers = append(w.subscribers, wake)
}

func (w *waker) wake(pods sets.Set[*v1.Pod]) {
	if len(pods) == 0 {
		return
	}
	w.mu.Lock()
	subscribers := w.subscribers
	w.mu.Unlock()
	list := pods.UnsortedList()
	for _, wake := range subscribers {
		wake(list)
	}
}
