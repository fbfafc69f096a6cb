package coscheduling

import (
	"context"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/berth-scheduler/berth/pkg/plugin"
)

// mostReasons bounds the filters' reasons that are quoted to a whole gang.
const mostReasons = 4

// PostFilter counts a member that found no node against its gang's attempt. Before quorum it
// also takes away the member's nomination, and keeps later plugins from preempting for it.
func (pl *Plugin) PostFilter(_ context.Context, state fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	if pl.gangs.standsAlone(pod) {
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	status := fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	if v := verdictOf(state); v.obstacle == "" {
		nodes, err := pl.handle.SnapshotSharedLister().NodeInfos().List()
		if err != nil {
			return nil, fwk.AsStatus(err)
		}
		status.AppendReason(pl.gangs.refuse(pod, summarise(statuses, v.architecture), nodes))
	}
	return framework.NewPostFilterResultWithNominatedNode(""), status
}

// refuse records that a member found no node, and says what that means for its gang.
func (c *coordinator) refuse(pod *v1.Pod, refusal string, nodes []fwk.NodeInfo) string {
	c.mu.Lock()
	defer c.unlock()
	// An earlier plugin's PreFilter can refuse a pod before ours has seen it.
	c.refresh(nameOf(pod))
	m := c.member(pod)
	if m == nil || !m.queued() {
		return podChangedReason
	}
	g := m.gang
	m.setState(refused)
	m.told = true
	a := c.attemptOf(g)
	if a == nil {
		return g.obstacle()
	}
	if needsNeighbours(pod) {
		m.setState(deferred)
	}
	a.refusal = refusal
	a.refusals++
	text := fmt.Sprintf("PodGroup %q needs %d members placed together, and %d had a node before this one", g.name.Name, g.minMember(), g.placed()+g.count[waiting])
	if a.started {
		c.review(g)
	} else {
		c.start(a, nodes)
	}
	return text
}

// statusLister is upstream's NodeToStatus, or a wrapper of it.
type statusLister interface {
	ForEachExplicitNode(func(node string, status *fwk.Status))
	AbsentNodesStatus() *fwk.Status
}

// summarise lists the filters' reasons without their counts, which change from one try to the next.
func summarise(statuses fwk.NodeToStatusReader, architecture string) string {
	reasons := sets.New[string]()
	if all, ok := statuses.(statusLister); ok {
		all.ForEachExplicitNode(func(_ string, status *fwk.Status) { reasons.Insert(status.Reasons()...) })
		reasons.Delete(fmt.Sprintf(otherArchitecture, architecture))
		if reasons.Len() == 0 {
			reasons.Insert(all.AbsentNodesStatus().Reasons()...)
		}
	}
	if reasons.Len() == 0 {
		return "no node fits"
	}
	return strings.Join(sets.List(reasons)[:min(reasons.Len(), mostReasons)], ", ")
}

// standsAlone reports whether the pod is placed by itself: it is in no gang, or in one that has had its quorum.
func (c *coordinator) standsAlone(pod *v1.Pod) bool {
	if !isMember(pod) {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.member(pod)
	return m != nil && m.gang.quorate
}

// guardPreemption hooks the profile's DefaultPreemption, which usually runs before our PostFilter.
func (pl *Plugin) guardPreemption() {
	if stock, ok := plugin.Sibling[*defaultpreemption.DefaultPreemption](pl.handle); ok {
		stock.Evaluator.Interface = preemptionGuard{Interface: stock.Evaluator.Interface, gangs: pl.gangs}
	}
}

type preemptionGuard struct {
	preemption.Interface
	gangs *coordinator
}

// PodEligibleToPreemptOthers refuses the members of a gang without quorum: victims would be lost
// for a gang that might still not fit.
func (p preemptionGuard) PodEligibleToPreemptOthers(ctx context.Context, pod *v1.Pod, nominated *fwk.Status) (bool, string) {
	if !p.gangs.standsAlone(pod) {
		return false, "not eligible before its gang is placed."
	}
	return p.Interface.PodEligibleToPreemptOthers(ctx, pod, nominated)
}
