package selection

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// What upstream's plugins read decides what may be cached. Check these lists against its source
// with each Kubernetes minor; a plugin that is in none of them is never cached.
var (
	// localFilters read only the node, its pods, and what classKey holds of the pod.
	localFilters = sets.New(names.NodeName, names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity, names.NodePorts, names.NodeResourcesFit)
	// absoluteScores are as local, and are not normalised.
	absoluteScores = sets.New(names.NodeResourcesFit, names.NodeResourcesBalancedAllocation, names.ImageLocality)
	// relativeScores are as local, and are normalised by the range of the candidates' values.
	relativeScores = [...]string{names.TaintToleration, names.NodeAffinity}
	// claimScores give zero to a pod that their Filter skips.
	claimScores = []string{names.VolumeBinding, names.DynamicResources}
	// neighbourScores depend on other nodes, but skip most pods at PreScore.
	neighbourScores = sets.New(names.InterPodAffinity, names.PodTopologySpread)
)

// profile is a framework, with what selection has learnt about its plugins.
type profile struct {
	framework.Framework
	policy     Policy
	percentage int32

	filters []filter
	// weights has the enabled Score plugins.
	weights map[string]int64
	// unknownScore names a scoring plugin that rules out the cache for every pod.
	unknownScore string
	podAffinity  fwk.PreScorePlugin
	spread       *spreader
}

type filter struct {
	name string
	// plugin is nil if the framework does not expose the instance.
	plugin     fwk.FilterPlugin
	classifier Classifier
	local      bool
}

func newProfile(ctx context.Context, f framework.Framework, given Profile, percentage int32) (*profile, error) {
	p := &profile{Framework: f, policy: given.Policy, percentage: percentage, weights: map[string]int64{}}
	if own := f.PercentageOfNodesToScore(); own != nil {
		p.percentage = *own
	}
	instances := map[string]fwk.Plugin{}
	for _, instance := range f.EnqueueExtensions() {
		instances[instance.Name()] = instance
	}
	enabled := f.ListPlugins()
	for _, entry := range enabled.Filter.Enabled {
		plugin, _ := instances[entry.Name].(fwk.FilterPlugin)
		classifier, _ := plugin.(Classifier)
		local := plugin != nil && (localFilters.Has(entry.Name) || entry.Name == p.policy.Name() || classifier != nil)
		p.filters = append(p.filters, filter{name: entry.Name, plugin: plugin, classifier: classifier, local: local})
	}
	for _, entry := range enabled.Score.Enabled {
		p.weights[entry.Name] = int64(entry.Weight)
	}
	for _, entry := range slices.Concat(enabled.PreScore.Enabled, enabled.Score.Enabled) {
		if !p.knowsScore(entry.Name) {
			p.unknownScore = entry.Name
		}
	}
	if p.scores(names.InterPodAffinity) {
		p.podAffinity, _ = instances[names.InterPodAffinity].(fwk.PreScorePlugin)
	}
	var err error
	if p.scores(names.PodTopologySpread) {
		p.spread, err = newSpreader(ctx, f, given.Config)
	}
	return p, err
}

func (p *profile) scores(name string) bool {
	_, enabled := p.weights[name]
	return enabled
}

func (p *profile) knowsScore(name string) bool {
	return name == p.policy.Name() || absoluteScores.Has(name) || neighbourScores.Has(name) ||
		slices.Contains(relativeScores[:], name) || slices.Contains(claimScores, name)
}

// sampleSize is how many fitting nodes kube-scheduler would look for, by its documented formula.
func (p *profile) sampleSize(nodes int) int {
	percentage := int(p.percentage)
	if percentage == 0 {
		percentage = max(5, 50-nodes/125)
	}
	return max(100, nodes*percentage/100)
}
