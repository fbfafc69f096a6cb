package coscheduling

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
)

// StopClock makes time pass only through SkipAhead, so that a simulation is repeatable.
func (pl *Plugin) StopClock() {
	pl.gangs.stopClock()
}

// Settle waits until the plugin has seen all that its informers listed, or the context ends.
func (pl *Plugin) Settle(ctx context.Context) {
	pl.gangs.synced(ctx)
}

// simulatedAttempts bounds SkipAhead. The second attempt sees what was placed after the first.
const simulatedAttempts = 2

// SkipAhead moves a stopped clock to the next moment at which a gang times out, is tried again
// or has its members told why they wait. It reports false if there is none.
func (pl *Plugin) SkipAhead() bool {
	c := pl.gangs
	c.mu.Lock()
	defer c.unlock()
	var next *gang
	var at time.Time
	for _, g := range c.gangs {
		due := c.due(g)
		if due.IsZero() || g.setback.count >= simulatedAttempts && g.complete() && !c.hasTurn(g) {
			continue
		}
		if next == nil || due.Before(at) || due.Equal(at) && compareNames(g, next) < 0 {
			next, at = g, due
		}
	}
	if next == nil {
		return false
	}
	if at.After(c.now()) {
		c.stopped = &at
	}
	c.review(next)
	return true
}

// Waiting reports whether a pod is held at Permit and has been neither allowed nor rejected.
func (pl *Plugin) Waiting(pod *v1.Pod) bool {
	c := pl.gangs
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.member(pod)
	return m != nil && m.state == waiting
}
