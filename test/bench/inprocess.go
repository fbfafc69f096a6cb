package main

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"slices"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// decisions is one in-process run. Times are means, in microseconds.
type decisions struct {
	// whole counts every pod from a cold start, and warm the last third.
	whole, warm float64
}

func wholeRun(d decisions) float64 { return d.whole }
func warmPart(d decisions) float64 { return d.warm }

const decisionsLegend = `A decision is the snapshot update, SchedulePod and, for a refused pod, PostFilter; the pod is then
assumed. Times are means in µs: over the whole run from a cold start, and over its last third ("warm").
Stock stops after %s of decisions, except with anti-affinity, volumes or preemption. A pod that preempts takes two
decisions, which are added up. Image lookups run off the scheduling loop, and are done beforehand.`

func (b *bench) runInProcess(ctx context.Context) {
	b.section("Decisions, in process", fmt.Sprintf(decisionsLegend, b.stockTime))
	b.header("Workload", "Nodes", "Pods", "Stock", "Stock, batching", "Berth", "Faster", "Baseline, warm", "Berth, warm", "Faster, warm")
	warmJobs := map[int]series{}
	for cluster, trials := range byShape(b.trials(true)) {
		objects := cluster.objects(b.seed, b.images)
		for _, t := range trials {
			r, err := runRace(b.repeats, wholeRun, func(c contender) (decisions, error) { return b.decideAll(ctx, c, t, objects) })
			if err != nil {
				b.fail(t, err)
				continue
			}
			base, ours := r.of(r.baseline, warmPart), r.of(berth, warmPart)
			b.row(slices.Concat(t.cells(), r.medians(wholeRun), []string{
				r.of(r.baseline, wholeRun).over(r.of(berth, wholeRun)), base.String(), ours.String(), base.over(ours),
			})...)
			if t.name == jobs.name {
				warmJobs[cluster.nodes] = ours
			}
		}
	}
	if small, large := warmJobs[mainSize], warmJobs[10*mainSize]; small != nil && large != nil {
		b.printf("\nFrom 5,000 to 50,000 nodes, the cost of Berth's warm decision for Job pods grows %s.\n", large.over(small))
	}
}

func (t trial) cells() []string {
	return []string{t.title, strconv.Itoa(t.shape.nodes), strconv.Itoa(t.pods)}
}

// decideAll has a new scheduler decide on each of a trial's pods in turn.
func (b *bench) decideAll(ctx context.Context, c contender, t trial, cluster []runtime.Object) (decisions, error) {
	if ctx.Err() != nil {
		return decisions{}, ctx.Err()
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	pods, others := t.objects(b.images, c.isStock())
	d, err := newDriver(ctx, c, b.config(c), slices.Concat(cluster, others), pods)
	if err != nil {
		return decisions{}, err
	}
	goruntime.GC() // or this run pays for the last one's garbage
	var times []time.Duration
	profileErr := profiled(b.profilePath("inprocess", c, t), func() { times, err = b.timeDecisions(ctx, c, t, d, pods) })
	if err := errors.Join(err, profileErr); err != nil {
		return decisions{}, err
	}
	return decisions{whole: meanMicroseconds(times), warm: meanMicroseconds(times[len(times)*2/3:])}, nil
}

func (b *bench) timeDecisions(ctx context.Context, c contender, t trial, d *driver, pods []*v1.Pod) ([]time.Duration, error) {
	const podsForEachChurn = 10
	var times []time.Duration
	var total time.Duration
	churn := newChurner(d.client, b.seed)
	for i, pod := range pods {
		if c.isStock() && !t.uncut && total > b.stockTime {
			break
		}
		if t.churn && i%podsForEachChurn == 0 {
			added, err := churn.step(ctx)
			if err = errors.Join(err, d.awaitRoom(ctx, added, 0)); err != nil {
				return nil, err
			}
		}
		took, err := d.place(ctx, pod)
		if err != nil {
			return nil, fmt.Errorf("pod %s: %w", pod.Name, err)
		}
		times, total = append(times, took), total+took
	}
	return times, nil
}

func meanMicroseconds(times []time.Duration) float64 {
	var total time.Duration
	for _, took := range times {
		total += took
	}
	return total.Seconds() * 1e6 / float64(len(times))
}
