package plugin

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/placement"
)

// Score ranks by packing and architecture, and by tier where the scheduler does not.
func (pl *Plugin) Score(_ context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	p := pl.Cycle(state, pod).pod
	withinTier := pl.exactTiers && !state.IsPodGroupSchedulingCycle()
	if p.Stock() || withinTier && !p.RanksWithinTier() {
		return 0, nil
	}
	var load placement.Load
	if p.Packs {
		load = pl.nodes.load(node, pl.clock.Now)
	}
	n := pl.nodes.facts(node.Node())
	if withinTier {
		return p.Score(n, load), nil
	}
	return p.ScoreAcrossTiers(n, load), nil
}

// ScoreExtensions is nil: scores need no normalising.
func (pl *Plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }

// SignPod lets upstream's batching reuse a result only for a pod that Berth treats alike. The
// stock plugins sign the rest of what Berth reads.
func (pl *Plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	c := pl.newCycle(pod)
	if reason := c.unresolved(); reason != "" {
		return nil, fwk.NewStatus(fwk.Unschedulable, reason)
	}
	return []fwk.SignFragment{{Key: Name, Value: c.Class()}}, nil
}
