package resolve

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-base/metrics"

	"github.com/berth-scheduler/berth/pkg/registry"
)

// table holds a reading of each image in recent use. An entry is kept fresh while it is there and
// dropped when idle, so a reader needs neither a clock nor a queue.
type table struct {
	ctx          context.Context // Lookups outlive the calls that start them.
	reader       *Reader
	changed      func(key string)
	hits, misses metrics.CounterMetric

	mu      sync.RWMutex
	entries map[string]*entry
}

// entry is one image under one set of pull secrets.
type entry struct {
	key string
	// fixed means that no registry is involved, so the reading never changes.
	fixed   bool
	current atomic.Pointer[reading]
	// used and always are set by readers; the second by a container that is pulled every time.
	used, always atomic.Bool
	// busy is set while a lookup runs.
	busy atomic.Bool
	// lastUsed and strandedSince belong to the upkeep.
	lastUsed, strandedSince time.Time
}

var lookingUp = &reading{Source: SourceLookingUp}

func newTable(ctx context.Context, reader *Reader, changed func(key string)) *table {
	return &table{
		ctx: ctx, reader: reader, changed: changed, entries: map[string]*entry{},
		hits: cacheRequests.WithLabelValues("hit"), misses: cacheRequests.WithLabelValues("miss"),
	}
}

func (t *table) get(key string) *entry {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.entries[key]
}

// use gives the reading of a container's image, and starts its first lookup.
func (t *table) use(pod *v1.Pod, c *v1.Container) *reading {
	key := keyOf(pod, c)
	e := t.get(key)
	if e == nil {
		t.misses.Inc()
		e = t.insert(key)
	} else {
		t.hits.Inc()
	}
	e.used.Store(true)
	if c.ImagePullPolicy == v1.PullAlways && !e.always.Swap(true) {
		t.holdIfOld(e)
	}
	current := e.current.Load()
	if current == lookingUp {
		t.lookUp(e, t.maxAge(e))
	}
	return current
}

// holdIfOld withdraws an answer that was fresh enough only until a container asked for Always.
func (t *table) holdIfOld(e *entry) {
	last := e.current.Load()
	if last.Source == SourceRegistry && last.failure == nil && time.Since(last.checked) > t.maxAge(e) && !e.busy.Load() {
		e.current.CompareAndSwap(last, lookingUp)
	}
}

// peek is use without any effect.
func (t *table) peek(pod *v1.Pod, c *v1.Container) *reading {
	if e := t.get(keyOf(pod, c)); e != nil {
		return e.current.Load()
	}
	return lookingUp
}

func (t *table) insert(key string) *entry {
	request, neverPulled := parseKey(key)
	e := &entry{key: key, lastUsed: time.Now()}
	first := t.reader.readLocally(request.Image, neverPulled)
	if e.fixed = first != nil; !e.fixed {
		first = lookingUp
	}
	e.current.Store(first)
	t.mu.Lock()
	defer t.mu.Unlock()
	if raced := t.entries[key]; raced != nil {
		return raced
	}
	t.entries[key] = e
	return e
}

// maxAge is how long the entry's tag is trusted.
func (t *table) maxAge(e *entry) time.Duration {
	if e.always.Load() {
		return t.reader.cfg.Recheck.Duration / 10
	}
	return t.reader.cfg.Recheck.Duration
}

// lookUp refreshes an entry in the background, unless that is under way.
func (t *table) lookUp(e *entry, maxAge time.Duration) {
	if e.fixed || !e.busy.CompareAndSwap(false, true) {
		return
	}
	go func() {
		defer e.busy.Store(false)
		request, _ := parseKey(e.key)
		// At the deadline, pods that are still held get an older answer or else the reason.
		var fallback atomic.Pointer[reading]
		deadline := time.AfterFunc(t.reader.cfg.Deadline.Duration, func() {
			late := fallback.Load()
			if late == nil {
				late = unreadable(request.Image, registry.Timeout)
			}
			if e.current.CompareAndSwap(lookingUp, late) {
				t.changed(e.key)
			}
		})
		defer deadline.Stop()
		t.publish(e, t.reader.readRemotely(t.ctx, request, maxAge, fallback.Store))
	}()
}

func (t *table) publish(e *entry, next *reading) {
	last := e.current.Load()
	// The registry's cache cannot keep an answer across a change of credential, or a secret that is not to be had.
	if next.failure != nil && next.failure.inconclusive && last.Source == SourceRegistry {
		standing := *last
		standing.failure = next.failure
		next = &standing
	}
	next.finished = time.Now()
	if next.failure != nil {
		next.failure.since = next.finished
		if last.failure != nil {
			next.failure.since = cmp.Or(last.failure.since, next.finished)
		}
	}
	last = e.current.Swap(next)
	if last.Source != next.Source || last.Problem != next.Problem || last.indexed != next.indexed || !last.Platforms.Equal(next.Platforms) {
		t.changed(e.key)
	}
}

// all lists the entries, so that the caller holds no lock while it goes through them.
func (t *table) all() []*entry {
	t.mu.RLock()
	defer t.mu.RUnlock()
	entries := make([]*entry, 0, len(t.entries))
	for _, e := range t.entries {
		entries = append(entries, e)
	}
	return entries
}

func (t *table) drop(e *entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.entries, e.key)
}
