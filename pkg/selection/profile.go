package selection

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// What upstream's plugins read decides what may be cached. Check these lists against its source
// with each Kubernetes minor; a plugin that is in none of them is never cached.
var (
	// Cached filters may read no more of the pod than classKey holds.
	filterReach = map[string]reach{
		names.NodeName: reachObject, names.NodeUnschedulable: reachObject, names.TaintToleration: reachObject, names.NodeAffinity: reachObject,
		names.NodePorts: reachNode, names.NodeResourcesFit: reachNode,
		names.InterPodAffinity: reachCluster, names.PodTopologySpread: reachCluster, names.NodeDeclaredFeatures: reachCluster,
		names.VolumeRestrictions: reachCluster, names.NodeVolumeLimits: reachCluster, names.VolumeBinding: reachCluster, names.VolumeZone: reachCluster,
	}
	// absoluteScores read only the node and its pods, and are not normalised.
	absoluteScores = sets.New(names.NodeResourcesFit, names.NodeResourcesBalancedAllocation, names.ImageLocality)
	// relativeScores have reachObject, and are normalised by the range of the candidates' values.
	relativeScores = [...]string{names.TaintToleration, names.NodeAffinity}
	// claimScores give zero to a pod without device claims or unbound volume claims.
	claimScores = []string{names.VolumeBinding, names.DynamicResources}
	// neighbourScores depend on other nodes, but skip most pods at PreScore.
	neighbourScores = sets.New(names.InterPodAffinity, names.PodTopologySpread)
)

// profile is a framework, with what selection has learnt about its plugins.
type profile struct {
	framework.Framework
	policy     Policy
	percentage int32

	filters       []filter
	lastFiltering *filtering
	// scorers are the enabled Score plugins that may be cached.
	scorers []scorer
	// unknownScore names a scoring plugin that rules out the cache for every pod.
	unknownScore string
	podAffinity  fwk.PreScorePlugin
	spread       *spreader
	// claims is nil unless VolumeBinding scores.
	claims corelisters.PersistentVolumeClaimLister
}

type scorer struct {
	plugin fwk.ScorePlugin
	weight int64
	// relative is the plugin's index in relativeScores, or -1.
	relative int
}

func newProfile(ctx context.Context, f framework.Framework, given Profile, percentage int32) (*profile, error) {
	p := &profile{Framework: f, policy: given.Policy, percentage: percentage}
	if own := f.PercentageOfNodesToScore(); own != nil {
		p.percentage = *own
	}
	instances := map[string]fwk.Plugin{}
	for _, instance := range f.EnqueueExtensions() {
		instances[instance.Name()] = instance
	}
	enabled := f.ListPlugins()
	for _, entry := range enabled.Filter.Enabled {
		p.addFilter(entry.Name, instances[entry.Name])
	}
	for _, entry := range slices.Concat(enabled.PreScore.Enabled, enabled.Score.Enabled) {
		if !p.knowsScore(entry.Name) {
			p.unknownScore = entry.Name
		}
	}
	for _, entry := range enabled.Score.Enabled {
		if err := p.addScorer(ctx, entry, instances[entry.Name], argsOf(given.Config, entry.Name)); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *profile) addFilter(name string, instance fwk.Plugin) {
	f := filter{name: name, reach: filterReach[name], isPolicy: name == p.policy.Name()}
	f.plugin, _ = instance.(fwk.FilterPlugin)
	f.classifier, _ = instance.(Classifier)
	if f.plugin == nil {
		f.reach = reachUnknown
	} else if f.isPolicy || f.classifier != nil {
		f.reach = reachNode
	}
	p.filters = append(p.filters, f)
}

func (p *profile) addScorer(ctx context.Context, entry config.Plugin, instance fwk.Plugin, args runtime.Object) (err error) {
	relative := slices.Index(relativeScores[:], entry.Name)
	switch {
	case entry.Name == names.InterPodAffinity:
		p.podAffinity, _ = instance.(fwk.PreScorePlugin)
	case entry.Name == names.VolumeBinding:
		p.claims = p.SharedInformerFactory().Core().V1().PersistentVolumeClaims().Lister()
	case entry.Name == names.PodTopologySpread:
		p.spread, err = newSpreader(ctx, p.Framework, args)
	case relative >= 0 || absoluteScores.Has(entry.Name) || entry.Name == p.policy.Name():
		// The framework exposes no plugin that only scores. Those keep no state, so a twin will do.
		if instance == nil {
			instance, err = plugins.NewInTreeRegistry()[entry.Name](ctx, args, p.Framework)
		}
		if plugin, ok := instance.(fwk.ScorePlugin); ok {
			p.scorers = append(p.scorers, scorer{plugin: plugin, weight: int64(entry.Weight), relative: relative})
		} else {
			p.unknownScore = entry.Name
		}
	}
	return err
}

func argsOf(profile config.KubeSchedulerProfile, plugin string) runtime.Object {
	if i := slices.IndexFunc(profile.PluginConfig, func(c config.PluginConfig) bool { return c.Name == plugin }); i >= 0 {
		return profile.PluginConfig[i].Args
	}
	return nil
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
