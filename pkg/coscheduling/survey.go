package coscheduling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/platform"
)

// pool is the nodes of one architecture, or all nodes.
type pool struct {
	architecture string
	platforms    sets.Set[platform.Platform]
	idle         map[v1.ResourceName]int64 // CPU in thousandths
}

// survey gives the architectures to try a gang on, best first, with "" for all nodes; or else
// the cause of there being none. It is the one walk over the nodes that an attempt makes.
func (c *coordinator) survey(g *gang, nodes []fwk.NodeInfo) (architectures []string, cause string) {
	if !g.sameArchitecture() && len(g.group.Spec.MinResources) == 0 {
		return []string{""}, ""
	}
	pools := poolsOf(g, nodes)
	if g.sameArchitecture() {
		if pools, cause = c.sharedPools(g, pools); cause != "" {
			return nil, cause
		}
	}
	held := g.held()
	var shortages []string
	for _, p := range pools {
		if shortage := p.shortage(g.group.Spec.MinResources, held); shortage != "" {
			shortages = append(shortages, shortage)
		} else {
			architectures = append(architectures, p.architecture)
		}
	}
	if len(architectures) == 0 {
		return nil, fmt.Sprintf("needs more than is free (%s): make room, or lower minResources", strings.Join(shortages, "; "))
	}
	return architectures, ""
}

// poolsOf gives the pools in the order of preferredArchitectures, and then the idlest first.
func poolsOf(g *gang, nodes []fwk.NodeInfo) []*pool {
	resources := sets.List(sets.KeySet(g.group.Spec.MinResources).Insert(v1.ResourceCPU))
	split := g.sameArchitecture()
	pools := map[string]*pool{}
	for _, info := range nodes {
		var on platform.Platform
		if split {
			on = platform.OfNode(info.Node())
		}
		if pools[on.Arch] == nil {
			pools[on.Arch] = &pool{architecture: on.Arch, platforms: sets.New[platform.Platform](), idle: map[v1.ResourceName]int64{}}
		}
		pools[on.Arch].add(info, on, resources)
	}
	preference := func(p *pool) int {
		return slices.Index(append(slices.Clip(g.profile.preferred), p.architecture), p.architecture)
	}
	return slices.SortedFunc(maps.Values(pools), func(a, b *pool) int {
		return cmp.Or(
			cmp.Compare(preference(a), preference(b)),
			cmp.Compare(b.idle[v1.ResourceCPU], a.idle[v1.ResourceCPU]),
			strings.Compare(a.architecture, b.architecture),
		)
	})
}

func (p *pool) add(info fwk.NodeInfo, on platform.Platform, resources []v1.ResourceName) {
	p.platforms.Insert(on)
	for _, name := range resources {
		used := amount(info.GetRequested(), name)
		if name == v1.ResourcePods {
			used = int64(len(info.GetPods()))
		}
		p.idle[name] += max(0, amount(info.GetAllocatable(), name)-used)
	}
}

func amount(r fwk.Resource, name v1.ResourceName) int64 {
	switch name {
	case v1.ResourceCPU:
		return r.GetMilliCPU()
	case v1.ResourceMemory:
		return r.GetMemory()
	case v1.ResourceEphemeralStorage:
		return r.GetEphemeralStorage()
	case v1.ResourcePods:
		return int64(r.GetAllowedPodNumber())
	default:
		return r.GetScalarResources()[name]
	}
}

// held is what the gang's placed members use, which counts towards its minResources.
func (g *gang) held() fwk.Resource {
	held := &framework.Resource{AllowedPodNumber: g.placed()}
	for _, m := range g.members {
		if m.placed() {
			held.Add(requestsOf(m.pod))
		}
	}
	return held
}

// shortage names the resources that the pool has too little of, if any.
func (p *pool) shortage(wanted v1.ResourceList, held fwk.Resource) string {
	var short []string
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		var scale resource.Scale
		if name == v1.ResourceCPU {
			scale = resource.Milli
		}
		if want := wanted[name]; resource.NewScaledQuantity(p.idle[name]+amount(held, name), scale).Cmp(want) < 0 {
			short = append(short, fmt.Sprintf("%.20s of %.100q", &want, name))
		}
	}
	if len(short) == 0 {
		return ""
	}
	return onArchitecture(p.architecture, strings.Join(short[:min(len(short), mostReasons)], ", "))
}
