package resolve

import (
	"cmp"
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/registry"
)

const (
	upkeepInterval = time.Second
	// failureKeep is how long a failure is kept, and retried, after its last pod has gone.
	failureKeep = 30 * time.Second
	// maxIdleEntries bounds the entries that no unbound pod needs.
	maxIdleEntries = 100_000
	// maxSampled bounds the pods of one image that are checked for being stranded, at random, each time.
	maxSampled = 64
)

// run is the Resolver's own goroutine.
func (r *Resolver) run(ctx context.Context) {
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	var gauge waitingGauge
	defer gauge.set(nil)
	var reviewed uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.waker.signal:
			r.waker.wake(r.affectedBy(r.waker.take()))
		case <-ticker.C:
			r.refreshEntries(time.Now())
			undecided := r.undecidedPods()
			gauge.set(r.countStates(undecided))
			if generation := r.cluster.currentGeneration(); generation != reviewed {
				r.waker.wake(r.withNewChoices(undecided, reviewed))
				reviewed = generation
			}
		}
	}
}

// unbound lists the pods that wait for a node and depend on a key.
func (r *Resolver) unbound(key string) []*v1.Pod {
	objects, _ := r.pods.ByIndex(unboundIndex, key) // New added the index.
	pods := make([]*v1.Pod, 0, len(objects))
	for _, obj := range objects {
		if pod, ok := obj.(*v1.Pod); ok && !r.isExempt(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// keysInState lists the keys that unbound pods depend on and whose reading has one of the sources.
func (r *Resolver) keysInState(sources ...string) []string {
	return slices.DeleteFunc(r.pods.ListIndexFuncValues(unboundIndex), func(key string) bool {
		e := r.table.get(key)
		return e == nil || !slices.Contains(sources, e.current.Load().Source)
	})
}

func (r *Resolver) affectedBy(c changes) sets.Set[*v1.Pod] {
	pods := sets.New[*v1.Pod]()
	for key := range c.keys {
		pods.Insert(r.unbound(key)...)
	}
	if !c.all && len(c.proofs) == 0 {
		return pods
	}
	for _, key := range r.keysInState(SourceUnreadable) {
		req, _ := parseKey(key)
		namespaces := c.proofs[req.Image]
		if !c.all && namespaces == nil {
			continue
		}
		for _, pod := range r.unbound(key) {
			if c.all || namespaces.Has(pod.Namespace) {
				pods.Insert(pod)
			}
		}
	}
	return pods
}

// undecidedPods lists the unbound pods with an image that has not been read.
func (r *Resolver) undecidedPods() sets.Set[*v1.Pod] {
	pods := sets.New[*v1.Pod]()
	for _, key := range r.keysInState(SourceLookingUp, SourceUnreadable) {
		pods.Insert(r.unbound(key)...)
	}
	return pods
}

func (r *Resolver) countStates(pods sets.Set[*v1.Pod]) map[State]int {
	counts := map[State]int{}
	for pod := range pods {
		counts[r.resolve(pod, r.table.peek).State]++
	}
	return counts
}

// withNewChoices keeps the pods for which the nodes have changed in a way that counts, so that a
// cluster that grows does not stir a backlog.
func (r *Resolver) withNewChoices(pods sets.Set[*v1.Pod], since uint64) sets.Set[*v1.Pod] {
	changed := sets.New[*v1.Pod]()
	for pod := range pods {
		if !isDaemon(pod) && r.cluster.choicesOf(pod).since > since {
			changed.Insert(pod)
		}
	}
	return changed
}

// refreshEntries drops the entries that are idle and looks up again those that are due.
func (r *Resolver) refreshEntries(now time.Time) {
	wanted := sets.New(r.pods.ListIndexFuncValues(unboundIndex)...)
	idle := 0
	for _, e := range r.table.all() {
		if e.used.Swap(false) || wanted.Has(e.key) {
			e.lastUsed = now
		} else {
			idle++
		}
		if e.busy.Load() {
			continue
		}
		current, maxAge := e.current.Load(), r.table.maxAge(e)
		keep := maxAge
		if current.failure != nil && !e.fixed {
			keep = failureKeep
		}
		if e.lastUsed != now && (now.Sub(e.lastUsed) > keep || idle > maxIdleEntries) {
			r.table.drop(e)
			continue
		}
		if current.Source == SourceRegistry && wanted.Has(e.key) && r.strandsPods(e.key) {
			e.strandedSince = cmp.Or(e.strandedSince, now)
			// The likely fix is a push to the same tag.
			maxAge = min(maxAge, registry.Backoff(now.Sub(e.strandedSince)))
		} else {
			e.strandedSince = time.Time{}
		}
		if !e.fixed && current.isDue(now, maxAge) {
			r.table.lookUp(e, maxAge)
		}
	}
}

func (r *reading) isDue(now time.Time, maxAge time.Duration) bool {
	if r.failure == nil {
		// An answer for a digest is never checked again, so its age alone would make it due each time.
		pinned := r.finished.Sub(r.checked) > maxAge
		return now.Sub(r.checked) >= maxAge && (!pinned || now.Sub(r.finished) >= maxAge)
	}
	// Looking before the registry may be asked costs it nothing, and finds a credential that is new.
	return !now.Before(r.failure.retryAt) || now.Sub(r.finished) >= registry.Backoff(now.Sub(r.failure.since))/3
}

// strandsPods reports whether a pod with this image has no node because of its platforms.
func (r *Resolver) strandsPods(key string) bool {
	pods := slices.DeleteFunc(r.unbound(key), func(pod *v1.Pod) bool { return !isUnschedulable(pod) })
	return slices.ContainsFunc(pods[:min(len(pods), maxSampled)], func(pod *v1.Pod) bool {
		stated := r.resolve(pod, r.table.peek).Stated
		open := r.cluster.choicesOf(pod).platforms
		return stated.IsEmpty() || len(open) > 0 && !slices.ContainsFunc(open, stated.Allows)
	})
}
