package coscheduling

import (
	"fmt"
	"strings"
	"time"

	fwk "k8s.io/kube-scheduler/framework"
)

const (
	// longestTimeout keeps an attempt within the 15 minutes that upstream allows at Permit.
	longestTimeout = 14 * time.Minute
	// stallTime is how long a gang may keep the turn from others without placing a member. It
	// outlasts the queue's own backoff and the wait for an image's first lookup.
	stallTime = 15 * time.Second
)

// attempt is one gang's turn.
type attempt struct {
	gang *gang
	owed bool // no better gang may take it over
	// started is set by the first member's cycle. Until then nothing is held.
	started bool
	// abandoned attempts keep the turn until their waiters have let go.
	abandoned bool
	// architectures are those left to try, the present one first; "" stands for all nodes.
	architectures []string
	failures      []string // why each earlier architecture failed
	refusals      int
	refusal       string // why the last member found no node
	timeout       time.Duration
	deadline      time.Time
	progressAt    time.Time
	heldAtRetry   int // waiters when deferred members were last retried
}

func (c *coordinator) hasTurn(g *gang) bool {
	return c.turn != nil && c.turn.gang == g
}

// attemptOf gives the attempt in which a gang's members may take nodes, or nil.
func (c *coordinator) attemptOf(g *gang) *attempt {
	if c.hasTurn(g) && !c.turn.abandoned {
		return c.turn
	}
	return nil
}

// offerTurn wakes the next gang, if the turn is free or its holder has not begun and is outranked.
func (c *coordinator) offerTurn() {
	if len(c.line.places) == 0 {
		return
	}
	now := c.now()
	if a := c.turn; a != nil {
		if a.started || a.owed || a.abandoned || !c.line.outranks(a.gang) {
			c.setAlarm(a.gang) // It now keeps another gang waiting.
			return
		}
		c.line.join(a.gang, now)
	}
	g, owed := c.line.next(now)
	c.line.leave(g)
	c.line.afterFailure = false
	c.turn = &attempt{gang: g, owed: owed, progressAt: now}
	c.retry(g)
	c.setAlarm(g)
}

// start begins an offered attempt, in the first scheduling cycle that one of its members gets.
func (c *coordinator) start(a *attempt, nodes []fwk.NodeInfo) {
	g := a.gang
	c.attempts++
	g.setback.begin(c.attempts)
	g.report.begin(c.now())
	a.started, a.timeout = true, g.timeout()
	a.extend(c.now())
	var cause string
	if a.architectures, cause = c.survey(g, nodes); cause != "" {
		attempts.WithLabelValues(resultNoRoom).Inc()
		c.abandon(a, cause)
	}
	c.review(g)
}

func (g *gang) timeout() time.Duration {
	limit := g.profile.args.PermitWaitingTimeSeconds
	if own := g.group.Spec.ScheduleTimeoutSeconds; own != nil && *own > 0 {
		limit = *own
	}
	return min(seconds(limit), longestTimeout)
}

func (a *attempt) extend(now time.Time) {
	a.progressAt, a.deadline, a.heldAtRetry = now, now.Add(a.timeout), 0
}

// expiry is when an attempt runs out of time, or zero if it has no limit yet.
func (c *coordinator) expiry(a *attempt) time.Time {
	stall := a.progressAt.Add(stallTime)
	if len(c.line.places) > 0 && (!a.started || stall.Before(a.deadline)) {
		return stall
	}
	return a.deadline
}

func (c *coordinator) reviewAttempt(a *attempt) {
	g := a.gang
	switch expiry := c.expiry(a); {
	case a.abandoned:
	case g.quorate:
		if a.started {
			attempts.WithLabelValues(resultPlaced).Inc()
		}
		c.turn = nil
	case !g.complete():
		c.abandon(a, "lost a member while it assembled")
	case !expiry.IsZero() && !c.now().Before(expiry):
		c.timeOut(a)
	case a.started && !c.withinReach(a):
		c.giveUpArchitecture(a)
	}
	if a.abandoned && g.count[leaving] == 0 {
		c.turn, c.line.afterFailure = nil, true
	}
}

func (c *coordinator) timeOut(a *attempt) {
	if a.started {
		attempts.WithLabelValues(resultTimeout).Inc()
	}
	c.abandon(a, "timed out before enough members were tried: see whether one waits for a resource claim or an image, or raise scheduleTimeoutSeconds")
	c.stir(a.gang) // Nothing tells of a member that another plugin stops holding back.
}

// withinReach reports whether the members still to be tried could make the quorum. Deferred
// members are tried again after all others, for as long as each round places some.
func (c *coordinator) withinReach(a *attempt) bool {
	g := a.gang
	if g.present()-g.count[refused] < g.minMember() {
		return false
	}
	if g.count[pending]+g.count[leaving] > 0 {
		return true
	}
	if g.count[waiting] <= a.heldAtRetry {
		return false
	}
	a.heldAtRetry = g.count[waiting]
	c.retry(g)
	return true
}

// giveUpArchitecture moves on to the next architecture at once, or abandons the attempt after the last.
func (c *coordinator) giveUpArchitecture(a *attempt) {
	g := a.gang
	a.failures = append(a.failures, onArchitecture(a.architectures[0], a.refusal))
	if len(a.architectures) == 1 {
		attempts.WithLabelValues(resultNoRoom).Inc()
		c.abandon(a, fmt.Sprintf("cannot place %d members together (%s): make room, or lower minMember", g.minMember(), strings.Join(a.failures, "; ")))
		if a.refusals > 1 {
			g.setback.confirm()
		}
		return
	}
	a.architectures = a.architectures[1:]
	a.extend(c.now())
	c.answerWaiters(g, leaving)
	c.retry(g)
}

// abandon lets go of every node that the gang holds, and makes it rest.
func (c *coordinator) abandon(a *attempt, cause string) {
	g := a.gang
	a.abandoned = true
	c.rest(g, cause)
	c.announce(g)
	c.answerWaiters(g, leaving)
}
