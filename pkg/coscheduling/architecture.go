package coscheduling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/pkg/platform"
	"github.com/berth-scheduler/berth/pkg/resolve"
)

// architectureOf gives the architecture that a gang's members must take now, or "" for any.
func (c *coordinator) architectureOf(g *gang) string {
	if !g.sameArchitecture() {
		return ""
	}
	if a := c.attemptOf(g); a != nil && len(a.architectures) > 0 {
		return a.architectures[0]
	}
	return c.placedArchitecture(g)
}

// placedArchitecture gives that of the gang's placed members, or "" if there are none. Should
// they differ, as when the annotation came late, the most common one counts.
func (c *coordinator) placedArchitecture(g *gang) string {
	if g.architecture != "" || g.placed() == 0 {
		return g.architecture
	}
	members := map[string]int{}
	for _, m := range g.members {
		if m.placed() {
			members[c.architectureOfNode(m.node)]++
		}
	}
	members[""] = 0 // Nodes that are gone have no say.
	g.architecture = slices.MaxFunc(slices.Sorted(maps.Keys(members)), func(a, b string) int { return cmp.Compare(members[a], members[b]) })
	return g.architecture
}

func (c *coordinator) architectureOfNode(name string) string {
	node, err := c.nodes.Get(name)
	if err != nil {
		return ""
	}
	return platform.OfNode(node).Arch
}

// sharedPools keeps the pools that a same-architecture gang can use, or gives the cause of there
// being none.
func (c *coordinator) sharedPools(g *gang, pools []*pool) (shared []*pool, cause string) {
	if architecture := c.placedArchitecture(g); architecture != "" {
		if i := slices.IndexFunc(pools, func(p *pool) bool { return p.architecture == architecture }); i >= 0 {
			return pools[i : i+1], ""
		}
	}
	needs := c.platformsOf(g)
	for _, p := range pools {
		runs := func(need platform.Set) bool { return slices.ContainsFunc(p.platforms.UnsortedList(), need.Allows) }
		if p.architecture != "" && !slices.ContainsFunc(needs, func(need platform.Set) bool { return !runs(need) }) {
			shared = append(shared, p)
		}
	}
	if len(shared) > 0 {
		return shared, ""
	}
	var texts []string
	for _, need := range needs[:min(len(needs), mostReasons)] {
		texts = append(texts, need.String())
	}
	return nil, fmt.Sprintf("has no architecture that both a node and all its members' images have (%s): add such nodes or images, or remove %s",
		strings.Join(texts, "; "), SameArchitectureAnnotation)
}

// platformsOf lists the distinct sets of platforms that the gang's queued members can run on.
func (c *coordinator) platformsOf(g *gang) []platform.Set {
	distinct := map[string]platform.Set{}
	for _, m := range g.members {
		if !m.queued() {
			continue
		}
		var set platform.Set
		if pl := c.profiles[m.pod.Spec.SchedulerName]; pl.resolve != nil {
			// A member that is blocked or still looked up gets its own, better verdict later.
			if result := pl.resolve(m.pod); result.State == resolve.Known {
				set = result.Platforms
			}
		}
		distinct[set.String()] = set
	}
	return slices.SortedFunc(maps.Values(distinct), func(a, b platform.Set) int { return strings.Compare(a.String(), b.String()) })
}

func onArchitecture(architecture, text string) string {
	if architecture == "" {
		return text
	}
	return fmt.Sprintf("on %s: %s", architecture, text)
}
