// Command demo runs the same workloads under kube-scheduler and under Berth, on a real
// control plane on loopback, and prints where each pod went.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/test/demo/scenario"
	"github.com/berth-scheduler/berth/test/fakeregistry"
	"github.com/berth-scheduler/berth/test/harness"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	result, err := compare(ctx, os.Stderr)
	stop()
	if err == nil {
		err = result.print(os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// comparison holds the same pods, in the same order, under each scheduler.
type comparison struct{ stock, berth []scenario.Placement }

func compare(ctx context.Context, progress io.Writer) (result comparison, err error) {
	say := log.New(progress, "", 0).Println
	say("Starting etcd, kube-apiserver and an OCI registry on loopback")
	registry := fakeregistry.Start(fakeregistry.Options{})
	defer registry.Close()
	cluster, err := harness.Start(ctx, harness.Options{})
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()

	say("Running the workloads under kube-scheduler")
	if _, err := cluster.StartStock(ctx, harness.SchedulerOptions{}); err != nil {
		return result, err
	}
	if result.stock, err = scenario.Run(ctx, cluster, scenario.Workloads(registry, v1.DefaultSchedulerName)); err != nil {
		return result, err
	}
	if err := cluster.Reset(ctx); err != nil {
		return result, err
	}

	say("Running them again under berth --config, with a v1beta3 file")
	if _, err := cluster.StartBerth(ctx, harness.SchedulerOptions{Config: scenario.Config(registry)}); err != nil {
		return result, err
	}
	result.berth, err = scenario.Run(ctx, cluster, scenario.Workloads(registry, "berth"))
	return result, err
}
