package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth-scheduler/berth/test/harness"
)

// What an idle leader may gain and still count as flat. Over 100,000 pods, a leak of 100
// bytes for each, or of a goroutine for every few thousand, is more.
const (
	heapSlackMiB   = 8
	goroutineSlack = 20
)

type size struct{ goroutines, heapMiB float64 }

func (s size) String() string {
	return fmt.Sprintf("%.0f goroutines and %.1f MiB of live heap", s.goroutines, s.heapMiB)
}

func measure(ctx context.Context, leader *harness.Scheduler) (size, error) {
	// Pools let go of their memory only in the second collection.
	for range 2 {
		if _, err := leader.Get(ctx, "/debug/pprof/heap?gc=1"); err != nil {
			return size{}, err
		}
	}
	metrics, err := leader.Metrics(ctx)
	if err != nil {
		return size{}, err
	}
	s := size{metrics.Sum("go_goroutines"), metrics.Sum("go_gc_heap_live_bytes") / (1 << 20)}
	if s.goroutines == 0 || s.heapMiB == 0 {
		return s, errors.New("the Go runtime's metrics are missing")
	}
	return s, nil
}

// waitFlat allows time for lookups and writes in flight to end.
func waitFlat(ctx context.Context, leader *harness.Scheduler, first size) error {
	return harness.Poll(ctx, "the leader to shrink back", func() error {
		now, err := measure(ctx, leader)
		if err == nil && (now.goroutines > first.goroutines+goroutineSlack || now.heapMiB > first.heapMiB+heapSlackMiB) {
			return fmt.Errorf("it grew from %v to %v", first, now)
		}
		return err
	})
}
