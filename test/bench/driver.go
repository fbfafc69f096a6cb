package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/plugin"
	"github.com/berth-scheduler/berth/pkg/schedconfig"
	"github.com/berth-scheduler/berth/pkg/server"
)

// driver takes pods through a scheduler's queue and scheduling cycle, on a
// fake client, and binds none.
type driver struct {
	sched    *scheduler.Scheduler
	profile  framework.Framework
	snapshot *cache.Snapshot
	client   kubernetes.Interface
}

func newDriver(ctx context.Context, c contender, configText string, objects []runtime.Object, pods []*v1.Pod) (*driver, error) {
	d := &driver{client: fake.NewSimpleClientset(objects...), snapshot: cache.NewEmptySnapshot()}
	cluster := server.Cluster{
		Client:    d.client,
		Informers: scheduler.NewInformerFactory(d.client, 0, nil),
		Recorders: func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
	}
	build := newBerth
	if c.isStock() {
		build = newStock
	}
	var err error
	if d.sched, err = build(ctx, configText, cluster, scheduler.WithNodeInfoSnapshot(d.snapshot)); err != nil {
		return nil, err
	}
	d.profile = d.sched.Profiles[profileName]
	cluster.Informers.Start(ctx.Done())
	cluster.Informers.WaitForCacheSync(ctx.Done())
	if err := d.sched.WaitForHandlersSync(ctx); err != nil {
		return nil, err
	}
	for _, pod := range pods {
		// Preemption reads the pod from the lister. Adding it to the store alone
		// leaves it to place when the pod enters the queue.
		if err := cluster.Informers.Core().V1().Pods().Informer().GetStore().Add(pod); err != nil {
			return nil, err
		}
		if berth := plugin.Of(d.profile); berth != nil {
			berth.Resolver().Await(ctx, pod)
		}
	}
	// The first snapshot copies every node, once in a scheduler's life.
	return d, d.sched.Cache.UpdateSnapshot(klog.FromContext(ctx), d.snapshot)
}

func newBerth(ctx context.Context, configText string, cluster server.Cluster, snapshot scheduler.Option) (*scheduler.Scheduler, error) {
	loaded, err := schedconfig.Parse(strings.NewReader(configText))
	if err != nil {
		return nil, err
	}
	return server.NewScheduler(ctx, loaded.Scheduler, cluster, 0, snapshot)
}

func newStock(ctx context.Context, configText string, cluster server.Cluster, snapshot scheduler.Option) (*scheduler.Scheduler, error) {
	var cfg config.KubeSchedulerConfiguration
	if err := runtime.DecodeInto(scheme.Codecs.UniversalDecoder(), []byte(configText), &cfg); err != nil {
		return nil, err
	}
	return scheduler.New(ctx, cluster.Client, cluster.Informers, nil, cluster.Recorders, scheduler.WithProfiles(cfg.Profiles...), snapshot)
}

// place gives the time spent deciding on a pod. A pod that preempts takes two
// decisions, and the wait for its victims between them is not counted.
func (d *driver) place(ctx context.Context, pod *v1.Pod) (time.Duration, error) {
	logger, queue := klog.FromContext(ctx), d.sched.SchedulingQueue
	queue.Add(ctx, pod)
	if len(queue.PodsInActiveQ()) != 1 {
		return 0, errors.New("it was held before the queue")
	}
	entity, err := queue.Pop(logger)
	info, ok := entity.(*framework.QueuedPodInfo)
	if !ok {
		return 0, errors.Join(errors.New("the queue gave no pod"), err)
	}
	defer queue.Done(pod.UID)

	first := d.decide(ctx, info)
	last, took := first, first.took
	if first.nominated != "" {
		if err := d.awaitRoom(ctx, first.nominated, pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()); err != nil {
			return 0, err
		}
		info.Pod = pod.DeepCopy()
		info.Pod.Status.NominatedNodeName = first.nominated
		last = d.decide(ctx, info)
		took += last.took
	}
	return took, d.assume(logger, pod, last)
}

// assume puts a pod on its node, having checked that the outcome is the right one.
func (d *driver) assume(logger klog.Logger, pod *v1.Pod, outcome decision) error {
	if fitsNowhere(pod) {
		if _, refused := errors.AsType[*framework.FitError](outcome.err); !refused {
			return fmt.Errorf("it fits nowhere, yet got node %q and error %w", outcome.node, outcome.err)
		}
		return nil
	}
	if outcome.err != nil {
		return outcome.err
	}
	assumed := pod.DeepCopy()
	assumed.Spec.NodeName = outcome.node
	return d.sched.Cache.AssumePod(logger, assumed)
}

type decision struct {
	took            time.Duration
	node, nominated string
	err             error
}

func (d *driver) decide(ctx context.Context, info *framework.QueuedPodInfo) decision {
	start := time.Now()
	state := framework.NewCycleState()
	state.Write(framework.PodsToActivateKey, framework.NewPodsToActivate())
	if err := d.sched.Cache.UpdateSnapshot(klog.FromContext(ctx), d.snapshot); err != nil {
		return decision{err: err}
	}
	result, err := d.sched.SchedulePod(ctx, d.profile, state, info)
	outcome := decision{node: result.SuggestedHost, err: err}
	if refusal, ok := errors.AsType[*framework.FitError](err); ok {
		if preempted, _ := d.profile.RunPostFilterPlugins(ctx, state, info.Pod, refusal.Diagnosis.NodeToStatus); preempted != nil && preempted.NominatingInfo != nil {
			outcome.nominated = preempted.NominatedNodeName
		}
	}
	outcome.took = time.Since(start)
	return outcome
}

// awaitRoom waits until the scheduler knows of a node with so much CPU free.
func (d *driver) awaitRoom(ctx context.Context, node string, milliCPU int64) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Microsecond, time.Minute, true, func(context.Context) (bool, error) {
		info, err := d.sched.Cache.GetNode(node)
		return err == nil && info.Allocatable.MilliCPU-info.Requested.MilliCPU >= milliCPU, nil
	})
}
