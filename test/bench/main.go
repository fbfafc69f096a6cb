// Command bench measures Berth beside unmodified kube-scheduler, in process and
// through a real API server on loopback, and prints the results as Markdown.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/test/fakeregistry"
)

// bench is one run of the command.
type bench struct {
	options
	out      io.Writer
	registry *fakeregistry.Registry
	images   []image
	// plane is started by the first mode that needs it.
	plane *plane
	// failures are the trials that gave no result.
	failures []error
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

const preamble = `# Berth beside kube-scheduler

%s/%s, %d processors, %s. Seed %d, client rate %d QPS for every scheduler, contention profiling off for all.

Nodes have 4 to 64 cores and start 20%% to 70%% full; 30%% are Arm, 20%% spot, and 10%% tainted unless a row says
otherwise. Berth reads each pod's platforms from a registry, and stock is given them as a nodeSelector.
"Stock, batching" turns off default spreading so that opportunistic batching engages. Both profiles run once;
the better (in bold) is the baseline, and it and Berth run %d times, in turn. Figures are medians, and a ratio
is followed by its least and greatest.
`

func run(ctx context.Context, args []string, out io.Writer) (err error) {
	b := &bench{out: out}
	if b.options, err = parseOptions(args); err != nil {
		return err
	}
	if b.profileDir != "" {
		if err := os.MkdirAll(b.profileDir, 0o755); err != nil {
			return err
		}
	}
	klog.SetLoggerWithOptions(logr.Discard(), klog.ContextualLogger(true))
	b.registry = fakeregistry.Start(fakeregistry.Options{})
	defer b.registry.Close()
	b.images = pushImages(b.registry)

	b.printf(preamble, runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), runtime.Version(), b.seed, b.qps, b.repeats)
	b.runModes(ctx)
	if b.plane != nil {
		err = b.plane.stop()
	}
	return errors.Join(append(b.failures, err)...)
}

func (b *bench) runModes(ctx context.Context) {
	runners := map[string]func(context.Context){
		"inprocess": b.runInProcess, "api": b.runAPI, "gate": b.runGate, "latency": b.runLatency, "gang": b.runGang,
	}
	for _, mode := range b.modes {
		start := time.Now()
		runners[mode](ctx)
		b.printf("\nThis part took %s.\n", time.Since(start).Round(time.Second))
	}
}
