package simulate

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/coscheduling"
)

// progressEvery is how many attempts lie between two reports of progress.
const progressEvery = 500

// run schedules until no pod can move. A pod is tried again if the nodes have changed since it failed, so each reason
// holds for the final state.
func (e *engine) run(ctx context.Context) error {
	e.retry()
	for attempts := 0; e.queue.active.Len() > 0 || e.skipAhead() || e.retry(); attempts++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		if attempts%progressEvery == 0 {
			e.Progress(fmt.Sprintf("%s: %d pods to go", e.name, e.queue.active.Len()))
		}
		if next, err := e.queue.active.Pop(); err == nil {
			if err := e.attempt(ctx, next.task); err != nil {
				return err
			}
		}
		if err := e.settle(ctx); err != nil {
			return err
		}
	}
	return e.sched.Cache.UpdateSnapshot(klog.FromContext(ctx), e.snapshot)
}

// skipAhead lets time pass for the gangs, and reports whether that changed anything.
func (e *engine) skipAhead() bool { return e.gangs != nil && e.gangs.SkipAhead() }

// retry queues the pods that are untried or might now fit. A gang's own attempts change the nodes, so its members
// wait for a pod to be bound.
func (e *engine) retry() bool {
	for _, t := range e.tasks {
		if t.state == parked && (t.failure == nil || t.binds != e.binds || t.changes != e.changes && !e.isMember(t)) {
			e.queue.push(t)
		}
	}
	return e.queue.active.Len() > 0
}

func (e *engine) isMember(t *task) bool { return e.gangs != nil && t.inGang() }

// settle finishes what the last attempt set off: waiters that were let go or turned away, and members called up.
func (e *engine) settle(ctx context.Context) error {
	// Turning one waiter away can turn away those before it.
	for before := -1; before != len(e.waiters); {
		before = len(e.waiters)
		for _, t := range e.waiters {
			if t.state == waiting && !e.gangs.Waiting(t.pod) {
				if err := e.leavePermit(ctx, t); err != nil {
					return err
				}
			}
		}
		e.waiters = slices.DeleteFunc(e.waiters, func(t *task) bool { return t.state != waiting })
	}
	// Other activations come from timers and lookups, at moments that differ from run to run.
	for _, uid := range e.queue.takeActivated() {
		if t := e.byUID[uid]; t != nil && t.state == parked && e.isMember(t) {
			e.queue.push(t)
		}
	}
	return nil
}

// fail parks a pod. A member that is turned away with its gang keeps what the nodes said against it.
func (e *engine) fail(t *task, why *failure) {
	if why.plugin == coscheduling.Name && t.failure != nil && t.failure.plugin != coscheduling.Name {
		why = t.failure
	}
	t.state, t.failure, t.changes, t.binds = parked, why, e.changes, e.binds
}

// twinFailure gives the failure of a like pod on the same nodes. It spares a backlog of replicas a search each.
func (e *engine) twinFailure(t *task) *failure {
	twin := e.lastRefused[controllerUID(t.pod)]
	if twin == nil || twin.failure == nil || twin.changes != e.changes || e.isMember(t) || e.watched.is(t) || !alike(twin.pod, t.pod) {
		return nil
	}
	return twin.failure
}

func controllerUID(pod *v1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID
	}
	return ""
}

// alike reports whether two pods of one controller differ in nothing that a plugin reads.
func alike(a, b *v1.Pod) bool {
	ownsClaims := len(a.Spec.ResourceClaims) > 0 || slices.ContainsFunc(a.Spec.Volumes, func(v v1.Volume) bool { return v.Ephemeral != nil })
	if ownsClaims || a.Namespace != b.Namespace || a.Status.NominatedNodeName+b.Status.NominatedNodeName != "" {
		return false
	}
	same := equality.Semantic.DeepEqual
	return same(a.Labels, b.Labels) && same(a.Annotations, b.Annotations) && same(&a.Spec, &b.Spec)
}
