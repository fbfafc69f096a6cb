package main

import (
	"context"
	"slices"
	"strconv"
	"time"
)

const (
	latencyPods = 21
	// idleTime is the pause before each pod, in which the last one's event is written.
	idleTime = 30 * time.Millisecond
)

// latency is one run's times, in milliseconds.
type latency struct{ first, later float64 }

func firstPod(l latency) float64  { return l.first }
func laterPods(l latency) float64 { return l.later }

const latencyLegend = `Milliseconds from sending a pod to the API server until a watch sees it bound, for pods sent one at a time.
The first pod's time includes Berth's lookup in a loopback registry; the others' median follows.`

func (b *bench) runLatency(ctx context.Context) {
	b.section("One pod on an idle cluster", latencyLegend)
	b.header("Nodes", "Baseline, first pod", "Berth, first pod", "Stock", "Stock, batching", "Berth", "Faster")
	for _, nodes := range b.sizesFor(oneShape, false) {
		idle := oneShape.on(nodes)
		idle.name, idle.pods = "latency", 0
		r, err := raceOnScenes(ctx, b, idle, laterPods, b.sendPods)
		if err != nil {
			b.fail(idle, err)
			continue
		}
		b.row(slices.Concat(
			[]string{strconv.Itoa(nodes), r.of(r.baseline, firstPod).String(), r.of(berth, firstPod).String()},
			r.medians(laterPods),
			[]string{r.of(r.baseline, laterPods).over(r.of(berth, laterPods))},
		)...)
	}
}

func (b *bench) sendPods(ctx context.Context, c contender, idle scene) (latency, error) {
	w := idle.workload
	w.pods = latencyPods
	pods, _ := w.objects(b.images, c.isStock())
	return withScheduler(ctx, b, c, idle, func(ctx context.Context, l live) (latency, error) {
		if _, err := l.release(ctx); err != nil {
			return latency{}, err
		}
		var times series
		for _, pod := range pods {
			time.Sleep(idleTime)
			pod.UID = ""
			start := time.Now()
			if err := b.plane.Create(ctx, pod); err != nil {
				return latency{}, err
			}
			bound, err := l.awaitPods(ctx, 1)
			if err != nil {
				return latency{}, err
			}
			times = append(times, 1000*bound.Sub(start).Seconds())
		}
		return latency{first: times[0], later: times[1:].median()}, nil
	})
}
