// Command soak runs two Berth replicas beside kube-scheduler, under churn and faults,
// and fails if Berth breaks a promise.
//
// A run is a series of rounds. Each has churn and faults; then a quiet spell, in which
// all that fits must be bound; and last a drain, in which all the rest must be. In the
// second half of the run only the registry fails, so that one leader lives long enough
// to show a leak.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type options struct {
	duration, faultInterval time.Duration
	seed                    uint64
	pods                    int
	binary                  string
}

func main() {
	var opts options
	flag.DurationVar(&opts.duration, "duration", time.Minute, "how long to run at least")
	flag.DurationVar(&opts.faultInterval, "fault-interval", 3*time.Second, "mean time between faults")
	flag.Uint64Var(&opts.seed, "seed", 1, "seed of the workloads and faults; timing still varies")
	flag.IntVar(&opts.pods, "pods", 0, "run on until this many pods have come and gone under the last leader, then want its heap flat, which takes up to 13 idle minutes")
	flag.StringVar(&opts.binary, "binary", "", "berth binary to run in place of bin/berth, such as one built with -race")
	flag.Parse()
	if opts.duration <= 0 || opts.faultInterval <= 0 || flag.NArg() > 0 {
		log.Fatal("-duration and -fault-interval must be positive, and there are no arguments")
	}
	log.SetOutput(os.Stdout)
	log.SetFlags(log.Ltime)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, opts)
	stop()
	if err != nil {
		log.Fatalf("FAIL with -seed %d: %v", opts.seed, err)
	}
	log.Print("PASS")
}

func run(ctx context.Context, opts options) (err error) {
	w, err := startWorld(ctx, opts)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, w.replicas.keepLogs())
		}
		err = errors.Join(err, w.stop())
	}()

	length := min(opts.duration/4, time.Minute)
	for start := time.Now(); time.Since(start) < opts.duration/2 || len(w.faults.counts) < len(allFaults); {
		if err := w.round(ctx, length, allFaults); err != nil {
			return err
		}
	}
	if err := w.endure(ctx, opts, length); err != nil {
		return err
	}
	log.Printf("faults: %v", w.faults.counts)
	return errors.Join(w.replicas.stop(), w.tally.complete())
}

// endure runs rounds under one leader, and compares its size after the last with that after the first.
func (w *world) endure(ctx context.Context, opts options, length time.Duration) error {
	leader, err := w.replicas.waitLeader(ctx)
	if err != nil {
		return err
	}
	var sizes []size
	before := w.tally.bound
	for start := time.Now(); len(sizes) < 2 || time.Since(start) < opts.duration/2 || w.tally.bound-before < opts.pods; {
		if err := w.round(ctx, length, registryFaults); err != nil {
			return err
		}
		now, err := measure(ctx, leader)
		if err != nil {
			return fmt.Errorf("measuring the leader, which no fault has touched: %w", err)
		}
		sizes = append(sizes, now)
		log.Printf("the leader has bound %d pods, and has %v", w.tally.bound-before, now)
	}
	return waitFlat(ctx, leader, sizes[0], opts.pods > 0)
}
