package resolve

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/platform"
)

// choices are the platforms that a pod's selectors and tolerations leave it.
type choices struct {
	platforms []platform.Platform
	// asOf is the generation of the nodes that this holds for, and since the first one that it held for.
	asOf, since uint64
}

// choicesOf reads the nodes once for each kind of pod and change of the nodes.
func (c *cluster) choicesOf(pod *v1.Pod) choices {
	constraints := constraintsOf(pod)
	encoded, _ := constraints.Marshal() // The generated encoder sorts maps, and fails on nothing.
	key := string(encoded)
	c.mu.RLock()
	defer c.mu.RUnlock()
	last, seen := c.choices.GetIfPresent(key)
	if seen && last.asOf == c.generation {
		return last
	}
	next := choices{platforms: c.platformsOpenTo(constraints), asOf: c.generation, since: c.generation}
	if seen && slices.Equal(last.platforms, next.platforms) {
		next.since = last.since
	}
	c.choices.Set(key, next)
	return next
}

// constraintsOf keeps of a pod what rules nodes out for good.
func constraintsOf(pod *v1.Pod) *v1.PodSpec {
	spec := &v1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		spec.Affinity = requiring(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	return spec
}

func requiring(selector *v1.NodeSelector) *v1.Affinity {
	return &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: selector}}
}

func (c *cluster) platformsOpenTo(constraints *v1.PodSpec) []platform.Platform {
	open := sets.New[platform.Platform]()
	required := nodeaffinity.NewRequiredNodeAffinity(constraints.NodeSelector, constraints.Affinity)
	for p, nodes := range c.nodes {
		for _, node := range nodes {
			if matches, _ := required.Match(node); matches && tolerates(constraints.Tolerations, node) {
				open.Insert(p)
				break
			}
		}
	}
	for _, p := range c.declared {
		if p.Variant = ""; mayUsePool(constraints, p) {
			open.Insert(p)
		}
	}
	// A node that does not say what it is yet is no platform beside one that does.
	known := slices.DeleteFunc(open.UnsortedList(), func(p platform.Platform) bool { return p.OS == "" || p.Arch == "" })
	if len(known) == 0 && len(open) > 0 {
		return []platform.Platform{{}}
	}
	slices.SortFunc(known, func(a, b platform.Platform) int { return strings.Compare(a.String(), b.String()) })
	return known
}

func tolerates(tolerations []v1.Toleration, node *v1.Node) bool {
	// The API server admits comparison operators only where they are turned on.
	_, repelled := corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, tolerations, nil, true)
	return !repelled
}

// mayUsePool judges a pool that has no node to look at. Only what the pod says of the platform's own
// labels can rule it out.
func mayUsePool(constraints *v1.PodSpec, p platform.Platform) bool {
	node := &v1.Node{}
	node.Labels = map[string]string{
		v1.LabelOSStable: p.OS, "beta.kubernetes.io/os": p.OS,
		v1.LabelArchStable: p.Arch, "beta.kubernetes.io/arch": p.Arch,
	}
	if p.Build != "" {
		node.Labels[v1.LabelWindowsBuild] = p.Build
	}
	unknown := func(label string) bool { return node.Labels[label] == "" }
	selector := maps.Clone(constraints.NodeSelector)
	maps.DeleteFunc(selector, func(label, _ string) bool { return unknown(label) })
	var affinity *v1.Affinity
	if constraints.Affinity != nil {
		terms := constraints.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.DeepCopy()
		for i, term := range terms.NodeSelectorTerms {
			kept := slices.DeleteFunc(term.MatchExpressions, func(e v1.NodeSelectorRequirement) bool { return unknown(e.Key) })
			// An empty term would match nothing.
			kept = append(kept, v1.NodeSelectorRequirement{Key: v1.LabelOSStable, Operator: v1.NodeSelectorOpExists})
			terms.NodeSelectorTerms[i].MatchExpressions = kept
		}
		affinity = requiring(terms)
	}
	matches, _ := nodeaffinity.NewRequiredNodeAffinity(selector, affinity).Match(node)
	return matches
}

// passingTaints come and go with a node's health and life cycle. Like free capacity, they must not
// make a mixed cluster look like one of a single platform.
var passingTaints = sets.New(
	v1.TaintNodeNotReady, v1.TaintNodeUnreachable, v1.TaintNodeUnschedulable, v1.TaintNodeOutOfService,
	v1.TaintNodeMemoryPressure, v1.TaintNodeDiskPressure, v1.TaintNodePIDPressure, v1.TaintNodeNetworkUnavailable,
	"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption", "karpenter.sh/unregistered",
	"cloud.google.com/impending-node-termination",
)

var passingTaintPrefixes = []string{
	"node.cloudprovider.kubernetes.io/", "aws-node-termination-handler/", "readiness.k8s.io/",
	"startup-taint.cluster-autoscaler.kubernetes.io/", "status-taint.cluster-autoscaler.kubernetes.io/",
	"ignore-taint.cluster-autoscaler.kubernetes.io/",
}

// lastingTaints lists the taints that say whom a node is for.
func lastingTaints(node *v1.Node) []v1.Taint {
	var lasting []v1.Taint
	for _, taint := range node.Spec.Taints {
		passing := passingTaints.Has(taint.Key) || strings.HasSuffix(taint.Key, "/agent-not-ready") ||
			slices.ContainsFunc(passingTaintPrefixes, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) })
		if !passing && taint.Effect != v1.TaintEffectPreferNoSchedule {
			taint.TimeAdded = nil
			lasting = append(lasting, taint)
		}
	}
	return lasting
}
