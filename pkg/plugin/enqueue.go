package plugin

import (
	"context"
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/berth-scheduler/berth/pkg/placement"
	"github.com/berth-scheduler/berth/pkg/resolve"
)

// PreEnqueue holds a pod while its images are first read. A held pod is not marked Unschedulable,
// so no autoscaler buys a node for it. The resolver activates it.
func (pl *Plugin) PreEnqueue(_ context.Context, pod *v1.Pod) *fwk.Status {
	if pl.resolver.Resolve(pod).State == resolve.LookingUp {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasonLookingUp)
	}
	return nil
}

// EventsToRegister lists what can undo a refusal. It is also the first call that sees the whole
// profile, so the plugin attaches itself to its siblings here.
func (pl *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	pl.spread = newSpreadCounter(pl.handle)
	if err := pl.guard.attach(); err != nil {
		return nil, err
	}
	return []fwk.ClusterEventWithHint{
		{
			Event:          fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeLabel | fwk.UpdateNodeTaint | fwk.UpdateNodeAllocatable},
			QueueingHintFn: pl.afterNodeChange,
		},
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.Update}, QueueingHintFn: afterPodChange},
	}, nil
}

func (pl *Plugin) afterNodeChange(_ klog.Logger, pod *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	before, after, err := schedutil.As[*v1.Node](oldObj, newObj)
	if err != nil {
		return fwk.Queue, err
	}
	c := pl.newCycle(pod)
	if c.accepts(placement.NewNode(after)) && (before == nil || !c.accepts(placement.NewNode(before))) {
		return fwk.Queue, nil
	}
	return fwk.QueueSkip, nil
}

func afterPodChange(_ klog.Logger, _ *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	before, after, err := schedutil.As[*v1.Pod](oldObj, newObj)
	if err != nil {
		return fwk.Queue, err
	}
	if maps.Equal(before.Annotations, after.Annotations) && maps.Equal(before.Labels, after.Labels) &&
		equality.Semantic.DeepEqual(before.OwnerReferences, after.OwnerReferences) && equality.Semantic.DeepEqual(&before.Spec, &after.Spec) {
		return fwk.QueueSkip, nil
	}
	return fwk.Queue, nil
}
