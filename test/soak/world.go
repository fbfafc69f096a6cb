package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/test/fakeregistry"
	"github.com/berth-scheduler/berth/test/harness"
	"github.com/berth-scheduler/berth/test/soak/check"
)

const (
	namespace = metav1.NamespaceDefault
	tick      = 200 * time.Millisecond
	// recovery is how long Berth has after the last fault. With a round's churn and drain it
	// stays under five minutes, so the scheduler's periodic retry of all pods rescues none.
	recovery = time.Minute
)

// world is the cluster and all that acts on it.
type world struct {
	cluster  *harness.Cluster
	registry *fakeregistry.Registry
	replicas *replicas
	churn    *churn
	faults   *faults
	tally    tally
}

// action is one write. One that fails in a fault is simply decided on again.
type action func(context.Context) error

func startWorld(ctx context.Context, opts options) (*world, error) {
	cluster, err := harness.Start(ctx, harness.Options{PodGroups: true})
	if err != nil {
		return nil, err
	}
	w := &world{cluster: cluster, registry: fakeregistry.Start(fakeregistry.Options{})}
	w.replicas = newReplicas(cluster, w.registry, opts.binary)
	w.churn = &churn{rand: rand.New(rand.NewPCG(opts.seed, 1)), cluster: cluster, registry: w.registry}
	w.faults = &faults{rand: rand.New(rand.NewPCG(opts.seed, 2)), interval: opts.faultInterval, counts: map[string]int{}}
	if err := w.populate(ctx); err != nil {
		return nil, errors.Join(err, w.stop())
	}
	return w, nil
}

func (w *world) populate(ctx context.Context) error {
	if err := w.cluster.Create(ctx, append(w.churn.furniture(), harness.Namespace("berth-system"))...); err != nil {
		return err
	}
	if _, err := w.cluster.StartControllers("job"); err != nil {
		return err
	}
	if _, err := w.cluster.StartStock(ctx, harness.SchedulerOptions{}); err != nil {
		return err
	}
	_, err := w.replicas.waitLeader(ctx)
	return err
}

func (w *world) stop() error {
	defer w.registry.Close()
	return w.cluster.Stop()
}

func (w *world) round(ctx context.Context, length time.Duration, deck []fault) error {
	if err := w.storm(ctx, length, deck); err != nil {
		return err
	}
	healed := time.Now()
	err := w.until(ctx, "after the last fault", (*check.Snapshot).Stuck, w.reap)
	if err != nil {
		return err
	}
	settled := time.Since(healed)
	// A Job would replace evicted pods only after a backoff of its own.
	err = w.cluster.Objects.DeleteAllOf(ctx, &batchv1.Job{}, client.InNamespace(namespace), client.PropagationPolicy(metav1.DeletePropagationBackground))
	if err != nil {
		return err
	}
	if err := w.until(ctx, "into the drain", remains, w.drain); err != nil {
		return err
	}
	log.Printf("settled in %.1fs, drained in %.1fs; so far %d faults, %v",
		settled.Seconds(), (time.Since(healed) - settled).Seconds(), w.faults.total(), &w.tally)
	return nil
}

// storm runs churn and faults side by side, and returns with every fault healed.
func (w *world) storm(ctx context.Context, length time.Duration, deck []fault) error {
	end := time.Now().Add(length)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.faults.inject(ctx, w, deck, end) })
	group.Go(func() error {
		for time.Now().Before(end) {
			if _, err := w.step(ctx, func(s *check.Snapshot) []action {
				return slices.Concat(w.reap(s), w.runPods(s), w.churn.step(s))
			}); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// until steps until there are no complaints, for as long as recovery may take.
func (w *world) until(ctx context.Context, when string, complain func(*check.Snapshot) []string, act func(*check.Snapshot) []action) error {
	complaints := []string{"the API server does not answer"}
	for end := time.Now().Add(recovery); time.Now().Before(end); {
		s, err := w.step(ctx, act)
		if err != nil {
			return err
		}
		if s == nil {
			continue
		}
		if complaints = complain(s); len(complaints) == 0 {
			return nil
		}
	}
	return findings(fmt.Sprintf("%v %s", recovery, when), complaints)
}

// step reads the cluster, checks it, and acts on it. The snapshot is nil while the API server is down.
func (w *world) step(ctx context.Context, act func(*check.Snapshot) []action) (*check.Snapshot, error) {
	next := time.After(tick)
	if err := errors.Join(ctx.Err(), w.replicas.mend()); err != nil {
		return nil, err
	}
	s, err := w.snapshot(ctx)
	if err == nil {
		if harm := s.Harm(); len(harm) > 0 {
			return nil, findings("harm was done", harm)
		}
		w.tally.count(s)
		var writes errgroup.Group
		writes.SetLimit(16)
		for _, action := range act(s) {
			writes.Go(func() error { return action(ctx) })
		}
		_ = writes.Wait() // See action.
	}
	<-next
	return s, nil
}

func (w *world) snapshot(ctx context.Context) (*check.Snapshot, error) {
	var (
		pods   v1.PodList
		nodes  v1.NodeList
		groups v1alpha1.PodGroupList
	)
	for _, list := range []client.ObjectList{&pods, &nodes, &groups} {
		if err := w.cluster.Objects.List(ctx, list); err != nil {
			return nil, err
		}
	}
	s := &check.Snapshot{Pods: pods.Items, Groups: groups.Items, Nodes: map[string]*v1.Node{}}
	for i, node := range nodes.Items {
		s.Nodes[node.Name] = &nodes.Items[i]
	}
	return s, nil
}

// remains lists what a drain has yet to get through.
func remains(s *check.Snapshot) []string {
	left := s.PartlyBound()
	for i, pod := range s.Pods {
		left = append(left, fmt.Sprintf("pod %s is still there (%s, node %q, finalizers %v): %q",
			pod.Name, pod.Status.Phase, pod.Spec.NodeName, pod.Finalizers, harness.PendingMessage(&s.Pods[i])))
	}
	return left
}

func findings(title string, list []string) error {
	return fmt.Errorf("%s, %d findings:\n  %s", title, len(list), strings.Join(list[:min(len(list), 10)], "\n  "))
}
