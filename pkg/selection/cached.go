package selection

import (
	"context"
	"errors"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
)

// maxRefusedLeaders is how many of a class's best nodes a filter of reachCluster may refuse in one
// decision. Beyond that, a parallel search is quicker.
const maxRefusedLeaders = 32

// errInconclusive sends a decision on to the search.
var errInconclusive = errors.New("the cached verdicts do not settle the decision")

func (d *decision) chooseFromCache(ctx context.Context, c *class) (scheduler.ScheduleResult, error) {
	if c.scoring == nil {
		var err error
		if c.scoring, err = d.preScoreClass(ctx); err != nil {
			return scheduler.ScheduleResult{}, err
		}
	}
	if err := d.rescore(ctx, c); err != nil {
		d.classes.Purge() // Some scores are out of date.
		return scheduler.ScheduleResult{}, err
	}
	for tier := range c.tiers {
		for more := true; more; more = len(c.tiers[tier].waiting) > 0 {
			if err := d.evaluateWaiting(ctx, c, tier); err != nil {
				return scheduler.ScheduleResult{}, err
			}
			leaders, fitting, err := d.leaders(ctx, c, tier)
			if err != nil {
				return scheduler.ScheduleResult{}, err
			}
			if len(leaders) > 0 {
				node, err := d.bestLeader(ctx, c, leaders, fitting)
				return d.chosen(node, fitting), err
			}
		}
	}
	if d.partlyCached() {
		return scheduler.ScheduleResult{}, errInconclusive // An uncached filter may be the first to refuse.
	}
	// Nominated pods cannot make room, but they can add to the reasons why there is none.
	for at := range c.entries {
		if c.entries[at].verdict == refused && d.hasNominees(slot(at)) {
			if status := d.filterFully(ctx, d.table.rows[at].info); status.IsRejected() {
				c.refuseForNow(slot(at), status)
			}
		}
	}
	return scheduler.ScheduleResult{}, d.refused(c.diagnosis())
}

func (d *decision) partlyCached() bool { return len(d.cached.all) < len(d.active.all) }

// rescore puts the nodes whose pods have changed in their new places. Few of them will lead, so
// whether they still fit is left until they do.
func (d *decision) rescore(ctx context.Context, c *class) error {
	for _, at := range c.outdated {
		c.entries[at].outdated = false
		if c.entries[at].verdict == fitted {
			d.evaluated++
			score, err := d.absoluteScore(ctx, c, d.table.rows[at].info)
			if err != nil {
				return err
			}
			c.reorder(at, score)
		}
	}
	c.outdated = c.outdated[:0]
	return nil
}

// evaluateWaiting stops at as many new fits as kube-scheduler would sample, so no decision costs
// more than one of stock's, and after a few of them the class knows the whole tier.
func (d *decision) evaluateWaiting(ctx context.Context, c *class, tier int) error {
	wanted := d.sampleSize()
	for _, kind := range [...]verdict{waitingPinned, waiting} {
		for found := 0; found < wanted || kind == waitingPinned; {
			at, ok := c.next(tier, kind)
			if !ok {
				break
			}
			if err := d.evaluate(ctx, c, at); err != nil {
				d.classes.Purge() // The node is off its stack without a verdict.
				return err
			}
			if c.entries[at].verdict == fits {
				found++
			}
		}
	}
	return nil
}

func (d *decision) evaluate(ctx context.Context, c *class, at slot) error {
	d.evaluated++
	if passed, err := d.filterCached(ctx, c, at); !passed {
		return err
	}
	node, standing := d.table.rows[at].info, &d.standings[at]
	if !standing.admitted {
		relative, err := d.rawScores(ctx, c, node)
		if err != nil {
			return err
		}
		standing.admitted, standing.relative = true, relative
	}
	score, err := d.absoluteScore(ctx, c, node)
	key := groupKey{relative: standing.relative, spread: c.spread.keyOf(at, &d.table.rows[at])}
	c.admit(key, candidate{slot: at, score: score, tiebreak: d.random.Uint32()})
	return err
}

// filterCached runs the filters whose verdicts last until the node changes, and keeps a refusal.
func (d *decision) filterCached(ctx context.Context, c *class, at slot) (bool, error) {
	filters, standing := &d.cached, d.standings[at]
	if standing.admitted {
		filters = &d.afterAdmission
	}
	switch status := d.filterAlone(ctx, d.forTier(filters, int(standing.tier)), d.table.rows[at].info); {
	case status.IsRejected():
		c.refuse(at, status)
		return false, nil
	case !status.IsSuccess():
		return false, filterError(status)
	}
	return true, nil
}

// leaders gives the best node of each of a tier's groups, checked afresh by the framework, and the
// number of nodes that they stand for.
func (d *decision) leaders(ctx context.Context, c *class, tier int) ([]fwk.NodeInfo, int, error) {
	var leaders []fwk.NodeInfo
	fitting := 0
	for _, g := range c.tiers[tier].groups {
		for g.Len() > 0 {
			at := g.candidates[0].slot
			if c.entries[at].verdict == fitted {
				if passed, err := d.filterCached(ctx, c, at); err != nil {
					return nil, 0, err
				} else if !passed {
					continue
				}
				c.entries[at].verdict = fits
			}
			status := d.filterFully(ctx, d.table.rows[at].info)
			if status.IsSuccess() {
				leaders, fitting = append(leaders, d.table.rows[at].info), fitting+g.Len()
				break
			}
			if !status.IsRejected() {
				return nil, 0, status.AsError()
			}
			if c.refuseForNow(at, status); d.partlyCached() && len(c.provisional) > maxRefusedLeaders {
				return nil, 0, errInconclusive
			}
		}
	}
	return leaders, fitting, nil
}

func (d *decision) bestLeader(ctx context.Context, c *class, leaders []fwk.NodeInfo, fitting int) (string, error) {
	if len(leaders) == 1 {
		return leaders[0].Node().Name, nil
	}
	if c.spread != nil {
		if err := d.profile.spread.preScore(ctx, c.scoring.state, d.pod, c.spread, leaders, min(fitting, d.sampleSize())); err != nil {
			return "", err
		}
	}
	return d.best(ctx, c.scoring.state, leaders)
}
