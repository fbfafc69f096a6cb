package coscheduling

import (
	"testing"
	"time"
)

func TestAStoppedClockOnlySkipsAhead(t *testing.T) {
	inCluster(t, multiPoint, func(c *cluster) {
		c.plugin.StopClock()
		c.addNodes("node", 2)
		c.addPods("orphan", 1, of("missing"))
		c.addGang("huge", 3)
		c.pass(2 * idleRetry)
		if attempts := c.attempts(); attempts != 1 {
			c.t.Fatalf("%d attempts on a stopped clock, want 1", attempts)
		}
		for skips := 0; c.plugin.SkipAhead(); skips++ {
			if c.pass(time.Second); skips > 10 {
				c.t.Fatal("skipping ahead does not end")
			}
		}
		c.wantPending("orphan", "does not exist")
		c.wantPending("huge", "Insufficient cpu")
	})
}
