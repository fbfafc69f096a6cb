package coscheduling

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

const (
	// releaseWindow is how long members that let go of their nodes are gathered into one announcement.
	releaseWindow = 50 * time.Millisecond
	// maxReleaseWrites leaves the API server, and the client's rate, to binds and the lease.
	maxReleaseWrites = 16
)

// eventReleased has no hints to pass: what one member freed says nothing of the others' ports or volumes.
var eventReleased = fwk.ClusterEvent{Resource: fwk.WildCard, ActionType: fwk.All, CustomLabel: "GangReleased"}

// PaceReleases keeps a large gang that lets go of its nodes from stalling the scheduler. Upstream
// would write every member's status at once, and weigh each release against every other member
// under the queue's lock. Call it once, before the scheduler's informers start.
func PaceReleases(ctx context.Context, sched *scheduler.Scheduler) {
	for _, profile := range sched.Profiles {
		if pl := Of(profile); pl != nil {
			sched.SchedulingQueue = &releaseQueue{SchedulingQueue: sched.SchedulingQueue, isBystander: pl.gangs.standsAlone}
			sched.FailureHandler = paced(ctx, pl.gangs.takingBack(sched.SchedulingQueue, sched.FailureHandler))
			return
		}
	}
}

// heldNode reports whether the pod is a member as the scheduler assumed it.
func heldNode(pod *v1.Pod) bool { return isMember(pod) && pod.Spec.NodeName != "" }

// paced requeues and marks released members a few at a time, and never makes its caller wait for that.
func paced(lifetime context.Context, handle scheduler.FailureHandlerFn) scheduler.FailureHandlerFn {
	places := make(chan struct{}, maxReleaseWrites)
	return func(ctx context.Context, f framework.Framework, info *framework.QueuedPodInfo, status *fwk.Status, nomination *fwk.NominatingInfo, start time.Time) {
		if !status.IsRejected() || !heldNode(info.Pod) {
			handle(ctx, f, info, status, nomination, start)
			return
		}
		go func() {
			places <- struct{}{}
			defer func() { <-places }()
			handle(klog.NewContext(lifetime, klog.FromContext(ctx)), f, info, status, nomination, start)
		}()
	}
}

// takingBack has a released member woken only once it is back in the queue. Waking it in flight
// would add an event for all the others in flight to look through.
func (c *coordinator) takingBack(q queue.SchedulingQueue, handle scheduler.FailureHandlerFn) scheduler.FailureHandlerFn {
	c.hearsReturns = true
	return func(ctx context.Context, f framework.Framework, info *framework.QueuedPodInfo, status *fwk.Status, nomination *fwk.NominatingInfo, start time.Time) {
		var pod *v1.Pod
		if isMember(info.Pod) {
			defer c.returned(info.Pod)
			pod = c.undecided(info.Pod)
		}
		if pod == nil {
			handle(ctx, f, info, status, nomination, start)
			return
		}
		// Marking it would call for autoscalers, and could land after the verdict of its next cycle.
		again := info.DeepCopy()
		again.ClearRejectorPlugins()
		if err := errors.Join(again.PodInfo.Update(pod), q.AddUnschedulablePodIfNotPresent(klog.FromContext(ctx), again, q.SchedulingCycle())); err != nil {
			c.logger.Error(err, "Cannot requeue a member", "pod", klog.KObj(pod))
		}
	}
}

// undecided gives the latest form of a released member that has another cycle coming, as when its
// gang moves on to the next architecture. It gives nil for any other pod, and for one with a
// nomination, which only a write can take away.
func (c *coordinator) undecided(pod *v1.Pod) *v1.Pod {
	c.mu.Lock()
	defer c.unlock()
	if m, changed := c.refresh(nameOf(pod)); changed {
		c.wake(m)
	}
	if m := c.member(pod); m != nil && m.returning && m.queued() && !m.told && m.pod.Status.NominatedNodeName == "" {
		return m.pod.DeepCopy()
	}
	return nil
}

func (c *coordinator) returned(pod *v1.Pod) {
	c.mu.Lock()
	defer c.unlock()
	if m := c.member(pod); m != nil && m.returning {
		m.returning = false
		c.wake(m)
	}
}

// releaseQueue announces the releases of a window together.
type releaseQueue struct {
	queue.SchedulingQueue
	isBystander queue.PreEnqueueCheck
	// last is the latest release, while an announcement is due.
	last atomic.Pointer[v1.Pod]
}

func (q *releaseQueue) MoveAllToActiveOrBackoffQueue(logger klog.Logger, event fwk.ClusterEvent, before, after any, check queue.PreEnqueueCheck) {
	// Of the events for a pod on a node, only that of a rejected binding cycle has a check.
	pod, ok := before.(*v1.Pod)
	if !ok || event != framework.EventAssignedPodDelete || check == nil || !heldNode(pod) {
		q.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, event, before, after, check)
	} else if q.last.Swap(pod) == nil {
		time.AfterFunc(releaseWindow, func() { q.announce(logger) })
	}
}

// announce lets other gangs judge by the last release, which is of the latest attempt, and wakes all other pods.
func (q *releaseQueue) announce(logger klog.Logger) {
	q.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, framework.EventAssignedPodDelete, q.last.Swap(nil), nil, nil)
	q.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, eventReleased, nil, nil, q.isBystander)
}
