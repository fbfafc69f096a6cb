package simulate

import (
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/heap"
	schedqueue "k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	gangv1 "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/pkg/platform"
	"github.com/berth-scheduler/berth/pkg/simulate/workload"
)

type state int

const (
	// parked pods have no node and are not in the queue.
	parked state = iota
	queued
	// waiting pods hold a node at Permit.
	waiting
	bound
	preempted
)

// task is one pod in one engine.
type task struct {
	source *workload.Pod
	// pod is replaced, never changed, once the scheduler has seen it.
	pod     *v1.Pod
	profile *profile
	order   int
	arrival time.Time
	state   state
	// stated is what the pod's images are known to run on.
	stated platform.Set

	// failure says why the last attempt failed. The engine's counts then were changes and binds.
	failure        *failure
	changes, binds int
	// cycle and node are those of a waiting pod.
	cycle fwk.CycleState
	node  string
	// preemptor is what evicted the pod.
	preemptor *task
}

func (t *task) inGang() bool { return t.pod.Labels[gangv1.PodGroupLabel] != "" }

// placed reports whether the simulation chose the pod's node.
func (t *task) placed() bool { return t.state == bound && t.source.Spec.NodeName == "" }

// queued gives the pod as a queue holds it.
func (t *task) queued() *framework.QueuedPodInfo {
	// Only affinity that does not parse is an error, and the plugin for it reports that.
	info, _ := framework.NewPodInfo(t.pod)
	return &framework.QueuedPodInfo{PodInfo: info, Timestamp: t.arrival, InitialAttemptTimestamp: &t.arrival}
}

// entry is a task in the queue.
type entry struct {
	*framework.QueuedPodInfo
	task *task
}

// queue orders pods by the profile's own rule, with no backoff or timer.
type queue struct {
	schedqueue.SchedulingQueue
	active *heap.Heap[entry]
	// nominees holds, by node, the pods for which room is kept.
	nominees map[string][]fwk.PodInfo

	mutex     sync.Mutex
	activated []types.UID
}

func newQueue(replaced schedqueue.SchedulingQueue, less fwk.LessFunc) *queue {
	return &queue{SchedulingQueue: replaced, nominees: map[string][]fwk.PodInfo{}, active: heap.New(func(e entry) string { return string(e.Pod.UID) }, func(a, b entry) bool {
		return less(a.QueuedPodInfo, b.QueuedPodInfo) || !less(b.QueuedPodInfo, a.QueuedPodInfo) && a.task.order < b.task.order
	})}
}

func (q *queue) push(t *task) {
	t.state = queued
	q.active.AddOrUpdate(entry{QueuedPodInfo: t.queued(), task: t})
}

// NominatedPodsForNode is how filters learn of the room that is kept on a node.
func (q *queue) NominatedPodsForNode(node string) []fwk.PodInfo { return q.nominees[node] }

// Activate notes the pods that a plugin wants tried again. Any goroutine may call it.
func (q *queue) Activate(_ klog.Logger, pods map[string]*v1.Pod) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, pod := range pods {
		q.activated = append(q.activated, pod.UID)
	}
}

func (q *queue) takeActivated() []types.UID {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	taken := q.activated
	q.activated = nil
	return taken
}

// The scheduler's event handlers call these. The engine decides itself what to try and when.

func (*queue) Add(context.Context, *v1.Pod)             {}
func (*queue) Update(context.Context, *v1.Pod, *v1.Pod) {}
func (*queue) Delete(klog.Logger, *v1.Pod)              {}
func (*queue) MoveAllToActiveOrBackoffQueue(klog.Logger, fwk.ClusterEvent, any, any, schedqueue.PreEnqueueCheck) {
}
