package plugin

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/placement"
)

// PreFilter refuses a pod whose platforms are not known, and says why.
func (pl *Plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if placement.MistypedDoNotDisrupt(pod) {
		pl.handle.EventRecorder().Eventf(pod, nil, v1.EventTypeWarning, "InvalidDoNotDisrupt", "Scheduling",
			`The value %.40q of %s protects nothing: write exactly "true", or a duration such as "30m" or "24h".`,
			pod.Annotations[placement.DoNotDisrupt], placement.DoNotDisrupt)
	}
	c := pl.Cycle(state, pod)
	if reason := c.unresolved(); reason != "" {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reason)
	}
	if c.constrainsNothing() {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	if pl.spread.runsFirst {
		return nil, pl.spread.recount(ctx, state, c)
	}
	return nil, nil
}

// AfterPreFilters does the part of PreFilter that has to follow PodTopologySpread's, in a profile
// that orders or disables it so that it cannot.
func (pl *Plugin) AfterPreFilters(ctx context.Context, state fwk.CycleState, pod *v1.Pod) *fwk.Status {
	if pl.spread.runsFirst {
		return nil
	}
	return pl.spread.recount(ctx, state, pl.Cycle(state, pod))
}

// PreFilterExtensions is nil: no refusal depends on other pods.
func (pl *Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// Filter refuses the nodes on which the pod would fail. No eviction changes that.
func (pl *Plugin) Filter(_ context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	c, n := pl.Cycle(state, pod), pl.nodes.facts(node.Node())
	if c.accepts(n) {
		return nil
	}
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, c.refusal(n))
}
