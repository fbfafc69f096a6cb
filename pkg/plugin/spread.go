package plugin

import (
	"context"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
)

// spreadCounter makes PodTopologySpread count only nodes of the pod's platforms. Otherwise a zone
// of Arm nodes stays at zero for an amd64-only Deployment, and maxSkew stalls it for good.
type spreadCounter struct {
	plugin *podtopologyspread.PodTopologySpread
	// runsFirst is set when its PreFilter precedes Berth's, which can then overwrite its counts.
	runsFirst bool
}

func newSpreadCounter(h fwk.Handle) spreadCounter {
	profile, ok := h.(framework.Framework)
	if !ok {
		return spreadCounter{}
	}
	position := func(name string) int {
		return slices.IndexFunc(profile.ListPlugins().PreFilter.Enabled, func(p config.Plugin) bool { return p.Name == name })
	}
	spread, _ := Sibling[*podtopologyspread.PodTopologySpread](h)
	return spreadCounter{plugin: spread, runsFirst: position(podtopologyspread.Name) < position(Name)}
}

func (s spreadCounter) recount(ctx context.Context, state fwk.CycleState, c *Cycle) *fwk.Status {
	if s.plugin == nil || c.images.Platforms.IsAny() || !hasHardSpread(state) {
		return nil
	}
	all, err := c.plugin.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return fwk.AsStatus(err)
	}
	usable := slices.DeleteFunc(slices.Clone(all), func(node fwk.NodeInfo) bool {
		return !c.images.Platforms.Allows(c.plugin.nodes.facts(node.Node()).Platform)
	})
	if len(usable) == len(all) {
		return nil
	}
	_, status := s.plugin.PreFilter(ctx, state, c.object, usable)
	return status
}

// hasHardSpread looks for the plugin's state, as constraints may come from the profile's defaults.
func hasHardSpread(state fwk.CycleState) bool {
	_, err := state.Read("PreFilter" + podtopologyspread.Name)
	return err == nil
}
