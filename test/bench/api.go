package main

import (
	"context"
	"fmt"
	"slices"
)

func seconds(b burst) float64       { return b.seconds }
func podsPerSecond(b burst) float64 { return b.podsPerSecond }
func cpuPerPod(b burst) float64     { return b.cpuPerPod }
func peak(b burst) float64          { return b.peak }
func eventsPerPod(b burst) float64  { return b.eventsPerPod }

const apiLegend = `The pods exist, and the scheduler's caches are full, before it gets its lease. Pods a second run from then
until a watch has seen every pod bound, or refused if it fits nowhere. Berth defers its Scheduled events during a
burst of binds, so each scheduler's CPU (ms a pod) is counted from its lease until its events have been written too.
Memory is the process's peak resident size in MiB, start-up included. Pairs read baseline / Berth, and ratios
are Berth over the baseline. etcd, the API server and the benchmark share the machine with the scheduler.`

func (b *bench) runAPI(ctx context.Context) {
	b.section("Through the API server", apiLegend)
	b.header("Workload", "Nodes", "Pods", "Stock, pods/s", "Stock, batching", "Berth", "Rate",
		"CPU a pod", "CPU", "Peak memory", "Memory", "Events a pod")
	for _, trials := range byShape(b.trials(false)) {
		for _, t := range trials {
			r, err := raceOnScenes(ctx, b, t, seconds, b.runBurst)
			if err != nil {
				b.fail(t, err)
				continue
			}
			ratio := func(figure func(burst) float64) string { return r.of(berth, figure).over(r.of(r.baseline, figure)) }
			pair := func(figure func(burst) float64) string {
				return fmt.Sprintf("%s / %s", r.of(r.baseline, figure), r.of(berth, figure))
			}
			b.row(slices.Concat(t.cells(), r.medians(podsPerSecond), []string{
				ratio(podsPerSecond), pair(cpuPerPod), ratio(cpuPerPod), pair(peak), ratio(peak), pair(eventsPerPod),
			})...)
		}
	}
}

// raceOnScenes stages a trial once for stock and once for Berth, and races them.
func raceOnScenes[S any](ctx context.Context, b *bench, t trial, cost func(S) float64,
	measure func(context.Context, contender, scene) (S, error),
) (r race[S], err error) {
	scenes := map[bool]scene{}
	for _, forStock := range []bool{true, false} {
		if scenes[forStock], err = b.stage(ctx, t, forStock); err != nil {
			return r, fmt.Errorf("creating its objects: %w", err)
		}
	}
	return runRace(b.repeats, cost, func(c contender) (S, error) { return measure(ctx, c, scenes[c.isStock()]) })
}
