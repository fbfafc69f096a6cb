package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/berth-scheduler/berth/test/harness"
)

// What an idle leader may gain and still count as flat. Over 100,000 pods, a leak of 100
// bytes for each, or of a goroutine for every few thousand, is more.
const (
	heapSlackMiB   = 8
	goroutineSlack = 20
)

// eventMemory is how long client-go may keep an event that it has sent, to count repeats.
// Until then the heap holds something for each recent pod, leak or no leak.
const eventMemory = 12 * time.Minute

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

// waitFlat waits for an idle leader to shrink back to an earlier size.
func waitFlat(ctx context.Context, leader *harness.Scheduler, first size, judgeHeap bool) error {
	ctx, cancel := context.WithTimeout(ctx, eventMemory+time.Minute)
	defer cancel()
	for {
		now, err := measure(ctx, leader)
		if err != nil {
			return err
		}
		if now.goroutines <= first.goroutines+goroutineSlack && (!judgeHeap || now.heapMiB <= first.heapMiB+heapSlackMiB) {
			log.Printf("flat: from %v to %v", first, now)
			return nil
		}
		log.Printf("waiting for the idle leader to shrink: %v", now)
		select {
		case <-ctx.Done():
			return fmt.Errorf("the leader grew from %v to %v", first, now)
		case <-time.After(25 * time.Second):
		}
	}
}
