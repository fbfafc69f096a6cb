package simulate

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	gangv1 "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/pkg/gate"
	"github.com/berth-scheduler/berth/pkg/simulate/input"
	"github.com/berth-scheduler/berth/pkg/simulate/workload"
)

// load fills the cluster. Pods come last, when no informer is left that could race with them.
func (e *engine) load(ctx context.Context) error {
	gangArrivals := map[input.Ref]time.Time{}
	for _, pod := range e.cluster.Pods {
		t := e.newTask(pod)
		if _, seen := gangArrivals[gangOf(t)]; t.inGang() && !seen {
			gangArrivals[gangOf(t)] = t.arrival
		}
	}
	if err := e.loadObjects(gangArrivals); err != nil {
		return err
	}
	if err := e.memory.Start(ctx); err != nil {
		return err
	}
	if e.gangs != nil {
		e.gangs.Settle(ctx)
	}
	for _, t := range e.tasks {
		if err := e.loadPod(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// newTask gives a new pod its place in the input as its time of arrival.
func (e *engine) newTask(source *workload.Pod) *task {
	t := &task{source: source, pod: new(*source.Pod), profile: e.fallback, order: len(e.tasks), arrival: source.CreationTimestamp.Time}
	if t.arrival.IsZero() {
		t.arrival = e.started.Add(time.Duration(t.order))
	}
	if own := e.profiles[t.pod.Spec.SchedulerName]; own != nil {
		t.profile = own
	}
	e.tasks, e.byUID[t.pod.UID] = append(e.tasks, t), t
	return t
}

func (e *engine) loadObjects(gangArrivals map[input.Ref]time.Time) error {
	for _, node := range e.cluster.Nodes {
		if err := e.memory.Put(node); err != nil {
			return err
		}
	}
	for _, object := range e.cluster.Objects.Objects {
		value := object.Value
		switch typed := value.(type) {
		case *v1.Node, *v1.Pod:
			continue
		case *gangv1.PodGroup:
			if typed.CreationTimestamp.IsZero() {
				value = typed.DeepCopy()
				value.SetCreationTimestamp(metav1.NewTime(gangArrivals[object.Ref]))
			}
		}
		if err := e.memory.Put(value); err != nil {
			return object.Fault(err)
		}
	}
	for _, pod := range e.cluster.Finished {
		if pod.Labels[gangv1.PodGroupLabel] != "" {
			if err := e.memory.Archive(pod); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *engine) loadPod(ctx context.Context, t *task) error {
	if t.pod.Spec.NodeName != "" {
		return e.putBound(t, t.pod)
	}
	t.pod.Spec.SchedulerName = t.profile.ProfileName()
	t.pod.Spec.SchedulingGates = slices.DeleteFunc(slices.Clone(t.pod.Spec.SchedulingGates), func(g v1.PodSchedulingGate) bool { return g.Name == gate.Name })
	if node := t.pod.Status.NominatedNodeName; node != "" {
		e.queue.nominees[node] = append(e.queue.nominees[node], t.queued().PodInfo)
	}
	if err := e.memory.Put(t.pod); err != nil {
		return err
	}
	return e.keepProof(ctx, t.source.Before)
}

// putBound records a pod on its node. Preemption settles its last ties by start time, so no two pods get the same.
func (e *engine) putBound(t *task, pod *v1.Pod) error {
	start := e.started
	if pod.Status.StartTime != nil {
		start = pod.Status.StartTime.Time
	}
	pod.Status.StartTime = new(metav1.NewTime(start.Add(time.Duration(t.order))))
	t.pod, t.state, t.failure = pod, bound, nil
	e.occupy(pod)
	e.binds++
	return e.memory.Put(pod)
}

// keepProof lets a lifted pod go on showing that its images run on its old node, without taking room there.
func (e *engine) keepProof(ctx context.Context, before *v1.Pod) error {
	if before == nil || !podutil.IsPodReady(before) {
		return nil
	}
	witness := &v1.Pod{
		Namespace: before.Namespace, Name: before.Name + " before", UID: before.UID + " before",
		Spec: before.Spec, Status: before.Status,
	}
	if err := e.memory.Put(witness); err != nil {
		return err
	}
	return e.sched.Cache.RemovePod(klog.FromContext(ctx), witness)
}

// nominate keeps room for a pod on a node, or on none.
func (e *engine) nominate(t *task, node string) {
	before := t.pod.Status.NominatedNodeName
	if before == node {
		return
	}
	nominees := e.queue.nominees
	nominees[before] = slices.DeleteFunc(nominees[before], func(p fwk.PodInfo) bool { return p.GetPod().UID == t.pod.UID })
	t.pod = new(*t.pod)
	if t.pod.Status.NominatedNodeName = node; node != "" {
		nominees[node] = append(nominees[node], t.queued().PodInfo)
	}
	e.changes++
}
