package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/harness"
)

// stallLimit is how long a scheduler may settle no pod before the run fails.
const stallLimit = 2 * time.Minute

// live is a scheduler that runs on a scene.
type live struct {
	*harness.Scheduler
	plane *plane
	// settled gives the time at which each pod was first seen bound, or
	// refused if it fits nowhere.
	settled <-chan time.Time
}

// withScheduler restores a scene and starts a scheduler, which waits for its
// lease, for the length of one call.
func withScheduler[S any](ctx context.Context, b *bench, c contender, s scene, measure func(context.Context, live) (S, error)) (sample S, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := b.plane.store.restore(ctx, s.saved); err != nil {
		return sample, err
	}
	l, start := live{plane: b.plane}, b.plane.StartBerth
	if c.isStock() {
		start = b.plane.StartStock
	}
	if l.Scheduler, err = start(ctx, harness.SchedulerOptions{Config: b.config(c), LeaderElect: true}); err != nil {
		return sample, err
	}
	defer l.Kill()
	if l.settled, err = b.plane.watchPods(ctx, s.pods); err != nil {
		return sample, err
	}
	return measure(ctx, l)
}

func (p *plane) watchPods(ctx context.Context, expected int) (<-chan time.Time, error) {
	settled, seen := make(chan time.Time, expected+1), sync.Map{}
	observe := func(object any) {
		if pod := object.(*v1.Pod); isSettled(pod) {
			if _, again := seen.LoadOrStore(pod.Name, true); !again {
				settled <- time.Now()
			}
		}
	}
	factory := informers.NewSharedInformerFactoryWithOptions(p.Client, 0, informers.WithNamespace(namespace))
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    observe,
		UpdateFunc: func(_, object any) { observe(object) },
	})
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return settled, err
}

func isSettled(pod *v1.Pod) bool {
	if !fitsNowhere(pod) {
		return pod.Spec.NodeName != ""
	}
	_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	return scheduled != nil && scheduled.Reason == v1.PodReasonUnschedulable
}

// release lets the scheduler take its lease, and gives the time when it did.
func (l live) release(ctx context.Context) (time.Time, error) {
	lease := heldLease()
	if err := l.plane.Objects.Delete(ctx, lease); err != nil {
		return time.Time{}, err
	}
	err := harness.Poll(ctx, "the scheduler to lead", func() error {
		return l.plane.Objects.Get(ctx, client.ObjectKeyFromObject(lease), lease)
	})
	if err != nil {
		return time.Time{}, err
	}
	return lease.Spec.AcquireTime.Time, nil
}

// awaitPods gives the time when the last of so many more pods settled.
func (l live) awaitPods(ctx context.Context, pods int) (last time.Time, err error) {
	for i := range pods {
		select {
		case last = <-l.settled:
		case <-time.After(stallLimit):
			return last, fmt.Errorf("stalled after %d of %d pods; the scheduler's log:\n%s", i, pods, l.Log())
		case <-ctx.Done():
			return last, context.Cause(ctx)
		}
	}
	return last, nil
}

// awaitEvents waits until each pod has an event and no more are coming. It
// gives up on events that the scheduler has dropped.
func (l live) awaitEvents(ctx context.Context, pods int) (int, error) {
	const poll, patience = 250 * time.Millisecond, 10 * time.Second
	written, changed := -1, time.Now()
	for {
		count, err := l.plane.store.events(ctx)
		if err != nil || count == written && (count >= pods || time.Since(changed) > patience) {
			return count, err
		}
		if count != written {
			written, changed = count, time.Now()
		}
		time.Sleep(poll)
	}
}

// usage gives the scheduler's CPU seconds and peak resident bytes so far.
func (l live) usage() (cpu, peak float64, err error) {
	process, err := procfs.NewProc(l.PID())
	if err != nil {
		return 0, 0, fmt.Errorf("reading the scheduler's CPU and memory needs Linux: %w", err)
	}
	stat, statErr := process.Stat()
	status, err := process.NewStatus()
	return stat.CPUTime(), float64(status.VmHWM), errors.Join(statErr, err)
}

// burst is one run through the API server.
type burst struct {
	seconds, podsPerSecond float64
	// cpuPerPod is in milliseconds, and peak in MiB.
	cpuPerPod, peak float64
	eventsPerPod    float64
}

// runBurst has a scheduler work through a scene's pods.
func (b *bench) runBurst(ctx context.Context, c contender, s scene) (burst, error) {
	return withScheduler(ctx, b, c, s, func(ctx context.Context, l live) (result burst, err error) {
		group, ctx := errgroup.WithContext(ctx)
		churning, stopChurn := context.WithCancel(ctx)
		if s.churn {
			group.Go(func() error { return b.churnUntilDone(churning) })
		}
		group.Go(func() error { return b.profileLive(ctx, c, s.trial, l) })
		group.Go(func() (err error) {
			defer stopChurn()
			result, err = l.measureBurst(ctx, s.pods)
			return err
		})
		err = group.Wait()
		return result, err
	})
}

func (l live) measureBurst(ctx context.Context, pods int) (burst, error) {
	before, _, err := l.usage()
	if err != nil {
		return burst{}, err
	}
	start, err := l.release(ctx)
	if err != nil {
		return burst{}, err
	}
	end, err := l.awaitPods(ctx, pods)
	if err != nil {
		return burst{}, err
	}
	events, err := l.awaitEvents(ctx, pods)
	if err != nil {
		return burst{}, err
	}
	after, peak, err := l.usage()
	seconds, n := end.Sub(start).Seconds(), float64(pods)
	return burst{
		seconds: seconds, podsPerSecond: n / seconds,
		cpuPerPod: 1000 * (after - before) / n, peak: peak / (1 << 20), eventsPerPod: float64(events) / n,
	}, err
}

// churnUntilDone replaces ten nodes a second.
func (b *bench) churnUntilDone(ctx context.Context) error {
	churn := newChurner(b.plane.Client, b.seed)
	for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
		// A request cut short could still land, after the next restore.
		if _, err := churn.step(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	return nil
}
