package main

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	minutesADay = 24 * 60
	// warmUp fills the cluster before costs count.
	warmUp              = 4 * 60
	consolidationPeriod = 5
)

var nodeCores = []int64{8, 16, 16, 32, 32, 64}

// stream is one kind of work. Its rate follows the day, between a third and five thirds of the mean.
type stream struct {
	perMinute     float64
	batch         int
	medianMinutes float64
	pinning       bool
}

var streams = []stream{
	{perMinute: 2, batch: 1, medianMinutes: 120},               // services that scale with the day
	{perMinute: 1.0 / 60, batch: 400, medianMinutes: 20},       // waves of batch work
	{perMinute: 2, batch: 1, medianMinutes: 30, pinning: true}, // a trickle of do-not-disrupt Jobs
}

func randomSize(random *rand.Rand) size {
	milliCPU := []int64{500, 1000, 1000, 2000, 4000}[random.IntN(5)]
	return size{milliCPU, milliCPU * []int64{2, 3, 4}[random.IntN(3)]}
}

func arrivals(random *rand.Rand, minute int) []*task {
	season := 1 + 2.0/3*math.Sin(2*math.Pi*float64(minute)/minutesADay)
	var tasks []*task
	for _, s := range streams {
		rate := s.perMinute * season
		for at := random.ExpFloat64() / rate; at < 1; at += random.ExpFloat64() / rate {
			shape := randomSize(random)
			for range s.batch {
				minutes := s.medianMinutes * math.Exp(0.7*random.NormFloat64())
				tasks = append(tasks, &task{size: shape, pinning: s.pinning, end: minute + 1 + int(minutes)})
			}
		}
	}
	return tasks
}

// replay gives a day's cost in hours. Every scheduler gets the same work, and the same run of node sizes.
func replay(ctx context.Context, contender contender, seed uint64) (cost, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := newCluster(ctx, contender, seed)
	if err != nil {
		return cost{}, err
	}
	work, machines := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
	var total cost
	for minute := -warmUp; minute < minutesADay; minute++ {
		if err := c.finish(minute); err != nil {
			return cost{}, err
		}
		if err := c.admit(ctx, arrivals(work, minute), machines); err != nil {
			return cost{}, err
		}
		if minute%consolidationPeriod == 0 {
			if err := c.consolidate(ctx, machines); err != nil {
				return cost{}, err
			}
		}
		if minute >= 0 {
			total.add(c.cost(), 1.0/60)
		}
	}
	return total, nil
}

// admit schedules tasks, and adds a node at once for each that fits nowhere.
func (c *cluster) admit(ctx context.Context, tasks []*task, machines *rand.Rand) error {
	for len(tasks) > 0 {
		placed, err := c.schedule(ctx, tasks[0])
		if err != nil {
			return err
		}
		if placed {
			tasks = tasks[1:]
		} else {
			c.addNode(nodeCores[machines.IntN(len(nodeCores))])
		}
	}
	return nil
}

// consolidate removes each unpinned node whose pods fit elsewhere, the least used first. The
// scheduler then places those pods anew.
func (c *cluster) consolidate(ctx context.Context, machines *rand.Rand) error {
	nodes := c.sortedNodes()
	slices.SortStableFunc(nodes, func(a, b *node) int {
		return cmp.Compare(a.capacity.milliCPU-a.free.milliCPU, b.capacity.milliCPU-b.free.milliCPU)
	})
	for _, n := range nodes {
		if n.pinned() || !c.fitsElsewhere(n) {
			continue
		}
		evicted, err := c.evict(n, func(*task) bool { return true })
		if err != nil {
			return err
		}
		delete(c.nodes, n.object.Name)
		if err := c.sched.Cache.RemoveNode(quiet, n.object); err != nil {
			return err
		}
		if err := c.admit(ctx, largestFirst(evicted), machines); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) fitsElsewhere(n *node) bool {
	var room []size
	for _, other := range c.sortedNodes() {
		if other != n {
			room = append(room, other.free)
		}
	}
	for _, t := range largestFirst(n.tasks) {
		i := slices.IndexFunc(room, func(free size) bool { return free.holds(t.size) })
		if i < 0 {
			return false
		}
		room[i] = room[i].minus(t.size)
	}
	return true
}

func largestFirst(tasks []*task) []*task {
	return slices.SortedStableFunc(slices.Values(tasks), func(a, b *task) int { return cmp.Compare(b.milliCPU, a.milliCPU) })
}
