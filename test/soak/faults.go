package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/berth-scheduler/berth/test/fakeregistry"
)

// fault is one way to go wrong.
type fault struct {
	name  string
	cause func(context.Context, *world) error
}

var (
	registryFaults = []fault{
		registryFault("registry hangs", fakeregistry.Hang),
		registryFault("registry fails", fakeregistry.Unavailable),
		registryFault("registry throttles", fakeregistry.RateLimited(2*time.Second)),
		registryFault("registry sends garbage", fakeregistry.Garbage),
	}
	allFaults = append([]fault{
		leaderFault("leader is killed", syscall.SIGKILL),
		leaderFault("leader is stopped", syscall.SIGTERM),
		{"API server restarts", func(ctx context.Context, w *world) error { return w.cluster.RestartAPIServer(ctx) }},
	}, registryFaults...)
)

func registryFault(name string, how fakeregistry.Fault) fault {
	return fault{name, func(_ context.Context, w *world) error {
		w.registry.SetFault(how)
		return nil
	}}
}

// leaderFault waits for a leader, since the last fault may have left none.
func leaderFault(name string, signal syscall.Signal) fault {
	return fault{name, func(ctx context.Context, w *world) error {
		leader, err := w.replicas.waitLeader(ctx)
		if err == nil {
			_ = leader.Signal(signal) // It may have just lost its lease and ended.
		}
		return err
	}}
}

// faults takes the kinds in turn, in seeded order.
type faults struct {
	rand     *rand.Rand
	interval time.Duration
	counts   map[string]int
}

// inject causes faults until end, and leaves none in force.
func (f *faults) inject(ctx context.Context, w *world, deck []fault, end time.Time) error {
	for ctx.Err() == nil && time.Now().Before(end) {
		fault := f.draw(deck)
		if err := fault.cause(ctx, w); err != nil {
			return err
		}
		f.counts[fault.name]++
		f.pause(ctx, end)
		w.registry.SetFault(fakeregistry.Healthy)
		f.pause(ctx, end)
	}
	return ctx.Err()
}

// pause lasts half the interval on average.
func (f *faults) pause(ctx context.Context, end time.Time) {
	select {
	case <-ctx.Done():
	case <-time.After(min(time.Until(end), time.Duration(f.rand.Int64N(int64(f.interval))))):
	}
}

// draw picks among the faults that have been caused least.
func (f *faults) draw(deck []fault) fault {
	deck = slices.Clone(deck)
	f.rand.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return slices.MinFunc(deck, func(a, b fault) int { return f.counts[a.name] - f.counts[b.name] })
}

func (f *faults) total() (total int) {
	for _, count := range f.counts {
		total += count
	}
	return total
}
