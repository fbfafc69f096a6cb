package selection

// class is what is known of every node for one class of pods. A node is waiting in its tier to be
// evaluated, or fits and is in one of the tier's groups, or is refused.
type class struct {
	table *table
	// position is how far the table's log has been applied.
	position    int
	seeksPinned bool
	entries     []entry
	tiers       []tier
	groups      []*group
	refusals    refusals
	// outdated nodes are in a group, at the place that their earlier pods gave them.
	outdated []slot
	// provisional nodes were refused for what changes without notice: nominated pods, other nodes.
	provisional []slot
	// spread is nil unless the pods are spread by default.
	spread *spreadCounts
	// scoring is nil until the class is first scored from.
	scoring *scoring
}

type verdict uint8

const (
	absent verdict = iota
	waiting
	waitingPinned
	fits
	// fitted is for a node that did fit, and whose pods alone have changed since.
	fitted
	refused
)

type entry struct {
	verdict verdict
	tier    uint8
	// outdated is set while the class lists the node as that.
	outdated bool
	// ref is the index of the node's group or refusal, and position its place in the group's heap.
	ref, position int32
}

type tier struct {
	// waiting and waitingPinned are stacks, so that changed nodes go before ones never seen. They
	// may hold slots whose entry has moved on since.
	waiting, waitingPinned []slot
	groups                 []*group
	groupsByKey            map[groupKey]int32
}

// catchUp forgets the nodes that changed, or notes up to a sample's worth as outdated. It reports
// false if the class is better started afresh.
func (c *class) catchUp(standings []standing, sampleSize int) bool {
	changes, complete := c.table.since(c.position)
	if !complete || c.cluttered() {
		return false
	}
	c.position = c.table.position()
	c.entries = append(c.entries, make([]entry, len(c.table.rows)-len(c.entries))...)
	// Spreading needs the exact number of nodes that fit.
	keepsPlaces := c.spread == nil && len(changes) <= sampleSize
	for _, ch := range changes {
		if e := &c.entries[ch.slot]; keepsPlaces && !ch.object && (e.verdict == fits || e.verdict == fitted) {
			if !e.outdated {
				c.outdated = append(c.outdated, ch.slot)
			}
			e.verdict, e.outdated = fitted, true
		} else {
			c.forget(ch.slot, standings[ch.slot].tier)
		}
	}
	for _, at := range c.provisional {
		c.forget(at, standings[at].tier)
	}
	c.provisional = c.provisional[:0]
	return true
}

// cluttered reports whether leftovers have piled up, as in a tier that no decision gets to.
func (c *class) cluttered() bool {
	held := len(c.groups) + len(c.refusals.distinct)
	for i := range c.tiers {
		held += len(c.tiers[i].waiting) + len(c.tiers[i].waitingPinned)
	}
	return held > 3*len(c.entries)+64
}

// forget makes a node wait to be evaluated.
func (c *class) forget(at slot, tier uint8) {
	e, row := &c.entries[at], &c.table.rows[at]
	c.spread.recount(at, row)
	before := *e
	c.release(at)
	if row.info == nil {
		c.refusals.dropIndex()
		return
	}
	e.verdict, e.tier = waiting, tier
	stack := &c.tiers[e.tier].waiting
	if c.seeksPinned && row.pinned {
		e.verdict, stack = waitingPinned, &c.tiers[e.tier].waitingPinned
	}
	if e.verdict != before.verdict || e.tier != before.tier {
		*stack = append(*stack, at)
	}
}

// release takes a node out of its group or the refusals.
func (c *class) release(at slot) {
	e := &c.entries[at]
	switch e.verdict {
	case fits, fitted:
		c.groups[e.ref].remove(int(e.position))
	case refused:
		c.refusals.distinct[e.ref].nodes--
	}
	e.verdict = absent
}

// next pops a waiting node of a tier.
func (c *class) next(tier int, kind verdict) (slot, bool) {
	stack := &c.tiers[tier].waiting
	if kind == waitingPinned {
		stack = &c.tiers[tier].waitingPinned
	}
	for len(*stack) > 0 {
		at := (*stack)[len(*stack)-1]
		*stack = (*stack)[:len(*stack)-1]
		if e := c.entries[at]; e.verdict == kind && int(e.tier) == tier {
			return at, true
		}
	}
	return 0, false
}
