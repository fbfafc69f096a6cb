package simulate

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// attempt is one scheduling cycle: upstream's steps in upstream's order, less the calls to the API server.
func (e *engine) attempt(ctx context.Context, t *task) error {
	if ready, err := e.admit(ctx, t); !ready {
		return err
	}
	if twin := e.twinFailure(t); twin != nil {
		e.fail(t, twin)
		return nil
	}
	if err := e.sched.Cache.UpdateSnapshot(klog.FromContext(ctx), e.snapshot); err != nil {
		return err
	}
	state := framework.NewCycleState()
	state.Write(framework.PodsToActivateKey, framework.NewPodsToActivate())
	result, err := e.sched.SchedulePod(ctx, t.profile.Framework, state, t.queued())
	fitErr, fitsNowhere := errors.AsType[*framework.FitError](err)
	if e.watched.is(t) && (err == nil || fitsNowhere && fitErr.Diagnosis.PreFilterMsg == "") {
		if err := e.survey(ctx, t, state, result.SuggestedHost); err != nil {
			return err
		}
	}
	switch {
	case fitsNowhere:
		return e.makeRoom(ctx, t, state, fitErr)
	case err != nil:
		e.fail(t, errorFailure(err))
		return nil
	}
	return e.reserve(ctx, t, state, result.SuggestedHost)
}

// admit reports whether the pod would exist and reach the queue. If not, it parks the pod.
func (e *engine) admit(ctx context.Context, t *task) (bool, error) {
	if t.source.Head != nil {
		head := e.byUID[t.source.Head.UID]
		if head.state != bound {
			e.fail(t, &failure{reason: fmt.Sprintf("KubeRay makes the submitter only once the head, %s, is running.", head.pod.Name), fix: "get the head placed"})
			return false, nil
		}
		if err := e.markReady(head); err != nil {
			return false, err
		}
	}
	if t.profile.berth != nil {
		t.profile.berth.Resolver().Await(ctx, t.pod)
	}
	for _, plugin := range t.profile.PreEnqueuePlugins() {
		if status := plugin.PreEnqueue(ctx, t.pod); !status.IsSuccess() {
			e.fail(t, statusFailure(t, status.WithPlugin(plugin.Name())))
			return false, nil
		}
	}
	return true, nil
}

// markReady makes a Ray head prove its image's platform, as it has by the time that its submitter exists.
func (e *engine) markReady(head *task) error {
	if podutil.IsPodReady(head.pod) {
		return nil
	}
	head.pod = new(*head.pod)
	head.pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}
	e.changes++
	return e.memory.Put(head.pod)
}

// makeRoom runs PostFilter, and tries the pod again if that evicts anything.
func (e *engine) makeRoom(ctx context.Context, t *task, state fwk.CycleState, fitErr *framework.FitError) error {
	why := e.diagnose(t, fitErr)
	result, status := t.profile.RunPostFilterPlugins(ctx, state, t.pod, t.profile.ordered(fitErr.Diagnosis.NodeToStatus))
	var nominated string
	if result != nil && result.Mode() == fwk.ModeOverride {
		nominated = result.NominatedNodeName
		e.nominate(t, nominated)
	}
	if victims := t.profile.preemption.take(nominated); status.IsSuccess() && len(victims) > 0 {
		for _, victim := range victims {
			if err := e.evict(ctx, e.byUID[victim.UID], t); err != nil {
				return err
			}
		}
		return e.attempt(ctx, t)
	}
	why.addPreemption(status.Message(), e.blockers(ctx, t, state, fitErr.Diagnosis.NodeToStatus))
	e.fail(t, why)
	e.lastRefused[controllerUID(t.pod)] = t
	return nil
}

func (e *engine) evict(ctx context.Context, victim, preemptor *task) error {
	if victim.state == waiting {
		victim.profile.RejectWaitingPod(victim.pod.UID)
		return e.leavePermit(ctx, victim)
	}
	victim.state, victim.preemptor = preempted, preemptor
	e.changes++
	if err := e.memory.Delete(victim.pod); err != nil || victim.source.Spec.NodeName != "" {
		return err
	}
	// A pod that was placed only in this run has lost no work, and starts over.
	victim.pod = new(*victim.pod)
	victim.pod.Spec.NodeName, victim.pod.Status = "", victim.source.Status
	victim.state, victim.preemptor = parked, nil
	return e.memory.Put(victim.pod)
}

func (e *engine) reserve(ctx context.Context, t *task, state fwk.CycleState, node string) error {
	t.cycle, t.node = state, node
	assumed := t.assumed()
	if err := e.sched.Cache.AssumePod(klog.FromContext(ctx), assumed); err != nil {
		return err
	}
	e.nominate(t, "")
	status := t.profile.RunReservePluginsReserve(ctx, state, assumed, node)
	if status.IsSuccess() {
		timeouts, permit := t.profile.RunPermitPlugins(ctx, state, assumed, node)
		if status = permit; status.IsWait() {
			t.profile.AddWaitingPod(assumed, timeouts)
			e.occupy(assumed)
			t.state, e.waiters = waiting, append(e.waiters, t)
			return nil
		}
	}
	return e.conclude(ctx, t, status)
}

// assumed gives the pod on the node of its cycle.
func (t *task) assumed() *v1.Pod {
	pod := new(*t.pod)
	pod.Spec.NodeName, pod.Status.NominatedNodeName = t.node, ""
	return pod
}

func (e *engine) occupy(pod *v1.Pod) {
	e.lowestPriority = min(e.lowestPriority, corev1helpers.PodPriority(pod))
	e.changes++
}

// leavePermit collects the verdict on a waiter that has one.
func (e *engine) leavePermit(ctx context.Context, t *task) error {
	e.changes++
	return e.conclude(ctx, t, t.profile.WaitOnPermit(ctx, t.pod))
}

// conclude binds a pod that holds a node, or makes it let go.
func (e *engine) conclude(ctx context.Context, t *task, verdict *fwk.Status) error {
	state, pod := t.cycle, t.assumed()
	t.cycle = nil
	if !verdict.IsSuccess() {
		t.profile.RunReservePluginsUnreserve(ctx, state, pod, t.node)
		e.fail(t, statusFailure(t, verdict))
		return e.sched.Cache.ForgetPod(klog.FromContext(ctx), pod)
	}
	if err := errors.Join(e.allocateDevices(t), e.putBound(t, pod)); err != nil {
		return err
	}
	t.profile.RunPostBindPlugins(ctx, state, pod, t.node)
	return nil
}

// allocateDevices stores the allocations that Reserve chose, as PreBind would, so that other pods can share a claim.
func (e *engine) allocateDevices(t *task) error {
	for i := range t.pod.Spec.ResourceClaims {
		name, _, err := resourceclaim.Name(t.pod, &t.pod.Spec.ResourceClaims[i])
		if err != nil || name == nil {
			continue
		}
		claims := t.profile.SharedDRAManager().ResourceClaims()
		claim, err := claims.Get(t.pod.Namespace, *name)
		if err != nil {
			continue // only a profile without DynamicResources gets this far
		}
		if allocation := claims.GetPendingAllocation(claim.UID); allocation != nil {
			claim = claim.DeepCopy()
			claim.Status.Allocation, claim.ResourceVersion = allocation, claim.ResourceVersion+"0"
			if err := e.memory.Put(claim); err != nil {
				return err
			}
			claims.MaybeRemoveClaimPendingAllocation(claim.UID, true)
		}
	}
	return nil
}
