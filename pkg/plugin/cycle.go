package plugin

import (
	"sync"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/placement"
	"github.com/berth-scheduler/berth/pkg/platform"
	"github.com/berth-scheduler/berth/pkg/resolve"
)

const cycleKey fwk.StateKey = "Cycle" + Name

// Tiers is the number of values that Cycle.Tier takes: the four tiers, and then refused nodes.
const Tiers = int(placement.TierReservedUnstable) + 1

// Cycle is what the plugin knows of the pod in one scheduling cycle.
type Cycle struct {
	plugin *Plugin
	object *v1.Pod
	pod    *placement.Pod
	images resolve.Result

	mutex sync.Mutex
	// mismatches holds the reason for each platform that was refused, as wording one is slow.
	mismatches map[platform.Platform]string
}

// Clone shares the cycle: nothing in it depends on other pods.
func (c *Cycle) Clone() fwk.StateData { return c }

// Cycle gives the pod's cycle, starting it if need be, so that no extension point relies on another.
func (pl *Plugin) Cycle(state fwk.CycleState, pod *v1.Pod) *Cycle {
	if data, err := state.Read(cycleKey); err == nil {
		if c, ok := data.(*Cycle); ok {
			return c
		}
	}
	if nodes, err := pl.handle.SnapshotSharedLister().NodeInfos().List(); err == nil {
		pl.nodes.prune(len(nodes))
	}
	c := pl.newCycle(pod)
	state.Write(cycleKey, c)
	return c
}

func (pl *Plugin) newCycle(pod *v1.Pod) *Cycle {
	return &Cycle{plugin: pl, object: pod, pod: pl.rules.Pod(pod, pl.clock.Now()), images: pl.resolver.Resolve(pod)}
}

// Class sums up what Tier reads from the pod beyond its tolerations and node selection.
func (c *Cycle) Class() string {
	return c.pod.Class() + c.images.Platforms.String() + " " + c.object.Annotations[resolve.Annotation] + " " + c.unresolved()
}

// Tier ranks a node from 0 to Tiers-1. It depends on the Node object alone.
func (c *Cycle) Tier(node fwk.NodeInfo) int {
	if c.constrainsNothing() {
		return 0
	}
	n := c.plugin.nodes.facts(node.Node())
	switch {
	case !c.accepts(n):
		return Tiers - 1
	case c.pod.SoftTiers:
		return 0
	}
	return int(c.pod.Tier(n) - placement.TierPlain)
}

// SeeksPinned reports whether every pinned node should be among the pod's candidates.
func (c *Cycle) SeeksPinned() bool { return c.pod.Packs }

func (c *Cycle) constrainsNothing() bool {
	return c.pod.Stock() && c.images.Platforms.IsAny() && c.images.State == resolve.Known
}

func (c *Cycle) accepts(n *placement.Node) bool {
	return c.images.State == resolve.Known && c.images.Platforms.Allows(n.Platform) && c.pod.Refusal(n) == ""
}
