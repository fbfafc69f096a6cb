package selection

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// reach is what a filter's verdict depends on besides the pod.
type reach int

const (
	// reachUnknown rules the cache out.
	reachUnknown reach = iota
	// reachObject is the Node object, and no more of the pod than tieringKey holds.
	reachObject
	// reachNode is the node and its pods.
	reachNode
	// reachCluster is never cached, but asked about the best of the nodes that pass the rest.
	reachCluster
)

type filter struct {
	name  string
	reach reach
	// plugin is nil if the framework does not expose the instance.
	plugin     fwk.FilterPlugin
	classifier Classifier
	isPolicy   bool
}

// chain is some filters in the profile's order.
type chain struct {
	all []filter
	// withoutPolicy is for nodes whose tier already says that the Policy accepts them.
	withoutPolicy []filter
}

func newChain(filters []filter) chain {
	return chain{all: filters, withoutPolicy: without(filters, func(f filter) bool { return f.isPolicy })}
}

// filtering is what is left of a profile's filters after PreFilter.
type filtering struct {
	// active are the filters that were not skipped, and cached those of them that may be.
	active, cached chain
	// afterAdmission are the cached filters that a shared standing does not answer for.
	afterAdmission chain
	// direct is set when all active filters can be called without the framework.
	direct  bool
	skipped sets.Set[string]
}

// filteringWithout keeps its last answer, as most pods skip the same filters.
func (p *profile) filteringWithout(skipped sets.Set[string]) *filtering {
	if p.lastFiltering == nil || !p.lastFiltering.skipped.Equal(skipped) {
		active := without(p.filters, func(f filter) bool { return skipped.Has(f.name) })
		cached := without(active, func(f filter) bool { return f.reach == reachCluster })
		p.lastFiltering = &filtering{
			active:         newChain(active),
			cached:         newChain(cached),
			afterAdmission: newChain(without(cached, func(f filter) bool { return f.reach == reachObject })),
			direct:         !slices.ContainsFunc(active, func(f filter) bool { return f.plugin == nil }),
			skipped:        skipped.Clone(),
		}
	}
	return p.lastFiltering
}

func without[T any](all []T, unwanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), unwanted)
}

func (d *decision) forTier(c *chain, tier int) []filter {
	if tier == d.tiers-1 {
		return c.all
	}
	return c.withoutPolicy
}

// filterAlone runs filters on a node as it is, without the pods that are nominated to it. It calls
// them directly, because the framework's bookkeeping costs more than they do.
func (d *decision) filterAlone(ctx context.Context, filters []filter, node fwk.NodeInfo) *fwk.Status {
	for i := range filters {
		if status := filters[i].plugin.Filter(ctx, d.state, d.pod, node); !status.IsSuccess() {
			return status.WithPlugin(filters[i].name)
		}
	}
	return nil
}

// filterFully is the framework's own verdict.
func (d *decision) filterFully(ctx context.Context, node fwk.NodeInfo) *fwk.Status {
	return d.profile.RunFilterPluginsWithNominatedPods(ctx, d.state, d.pod, node)
}

func (d *decision) hasNominees(at slot) bool {
	return len(d.profile.NominatedPodsForNode(d.table.rows[at].name)) > 0
}
