package coscheduling

import "time"

// alarm is a gang's one timer.
type alarm struct {
	timer *time.Timer
	at    time.Time
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
	*a = alarm{}
}

func (c *coordinator) now() time.Time {
	if c.stopped != nil {
		return *c.stopped
	}
	return time.Now()
}

// due is when time alone next changes something for a gang, or zero if it does not.
func (c *coordinator) due(g *gang) time.Time {
	switch a := c.attemptOf(g); {
	case a != nil:
		return c.expiry(a)
	case g.quorate || g.place != nil || c.hasTurn(g):
		return time.Time{}
	case g.complete():
		return g.setback.retryAt()
	case g.announced == "" && len(g.members) > 0:
		return g.grewAt.Add(gatheringTime)
	default:
		return time.Time{}
	}
}

// setAlarm makes sure of a review no later than the gang is due. One that comes early is harmless.
func (c *coordinator) setAlarm(g *gang) {
	due := c.due(g)
	if c.stopped != nil || due.IsZero() || g.alarm.timer != nil && !due.Before(g.alarm.at) {
		return
	}
	g.alarm.stop()
	g.alarm = alarm{at: due, timer: time.AfterFunc(time.Until(due), func() {
		c.mu.Lock()
		defer c.unlock()
		if c.stopped == nil && c.gangs[g.name] == g {
			g.alarm.stop()
			c.review(g)
		}
	})}
}

func (c *coordinator) stopClock() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = new(c.now())
}
