package coscheduling

import (
	"context"
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

const (
	// permitSlack lets a gang time out as a whole before upstream times out one waiter.
	permitSlack = 30 * time.Second
	// answerRetry is the pause before answering a pod that upstream has yet to list as waiting.
	answerRetry = 5 * time.Millisecond
)

// Reserve does nothing; the plugin is there for Unreserve.
func (pl *Plugin) Reserve(context.Context, fwk.CycleState, *v1.Pod, string) *fwk.Status {
	return nil
}

// Permit holds a member on its node until minMember have one, and then lets them all through.
func (pl *Plugin) Permit(_ context.Context, _ fwk.CycleState, pod *v1.Pod, node string) (*fwk.Status, time.Duration) {
	if !isMember(pod) {
		return nil, 0
	}
	c := pl.gangs
	c.mu.Lock()
	defer c.unlock()
	m := c.member(pod)
	if m == nil || !m.queued() {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, podChangedReason), 0
	}
	if reason := c.recheck(m, node); reason != "" {
		m.setState(leaving)
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reason), 0
	}
	g := m.gang
	m.node, m.told = node, false
	if g.quorate || g.placed()+g.count[waiting]+1 >= g.minMember() {
		m.setState(binding)
		c.review(g)
		return nil, 0
	}
	m.setState(waiting)
	a := c.turn
	a.progressAt = c.now()
	c.review(g)
	return fwk.NewStatus(fwk.Wait), a.timeout + permitSlack
}

// recheck says why a member may not take a node after all. The attempt can have ended since
// PreFilter, and a nominated node gets past PreFilter's node names.
func (c *coordinator) recheck(m *member, node string) string {
	g := m.gang
	if a := c.attemptOf(g); !g.quorate && (a == nil || !a.started) {
		return g.obstacle()
	}
	if architecture := c.architectureOf(g); architecture != "" && architecture != c.architectureOfNode(node) {
		return fmt.Sprintf(otherArchitecture, architecture)
	}
	return ""
}

// Unreserve notes that a member has let go of its node.
func (pl *Plugin) Unreserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) {
	if !isMember(pod) {
		return
	}
	c := pl.gangs
	c.mu.Lock()
	defer c.unlock()
	m := c.member(pod)
	if m == nil {
		return
	}
	g := m.gang
	switch a := c.attemptOf(g); {
	case m.state == leaving:
		m.setState(pending)
		m.returning = c.hearsReturns
		c.wake(m)
	case m.state == binding:
		m.setState(pending)
		if g.placed() == 0 {
			c.rest(g, "could not bind any member: see their events")
			c.stir(g)
		}
	case a != nil && a.started && (m.state == waiting || m.state == pending):
		m.setState(refused)
		a.refusal = "a member lost its node to preemption or another plugin"
		c.stir(g)
	}
	c.review(g)
}

// PostBind notes a binding ahead of the informer.
func (pl *Plugin) PostBind(_ context.Context, _ fwk.CycleState, pod *v1.Pod, node string) {
	if !isMember(pod) {
		return
	}
	c := pl.gangs
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := c.member(pod); m != nil && m.state == binding {
		m.markBound(node)
	}
}

// answerWaiters ends the wait of all a gang's waiters, with binding or leaving.
func (c *coordinator) answerWaiters(g *gang, state memberState) {
	for _, m := range g.members {
		if m.state == waiting {
			c.answer(m, state)
		}
	}
}

func (c *coordinator) answer(m *member, state memberState) {
	m.setState(state)
	if state == leaving {
		m.gang.setback.released = true
	}
	c.deliver(m)
}

// deliver tells a waiter what its state says. Upstream lists a pod as waiting only after Permit
// has returned, so an answer can come too early.
func (c *coordinator) deliver(m *member) {
	g := m.gang
	switch a, waiter := c.attemptOf(g), c.handle.GetWaitingPod(m.pod.UID); {
	case m.state != binding && m.state != leaving:
	case waiter == nil:
		time.AfterFunc(answerRetry, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.deliver(m)
		})
	case m.state == binding:
		waiter.Allow(Name)
	case a != nil:
		waiter.Reject(Name, fmt.Sprintf("PodGroup %q is trying other nodes (%s)", g.name.Name, strings.Join(a.failures, "; ")))
	default:
		m.told = true
		waiter.Reject(Name, g.obstacle())
	}
}
