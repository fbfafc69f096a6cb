package placement

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// wishes is what a pod's owner said about nodes. Their word beats Berth's.
type wishes struct {
	// named are the nodes that a selector singles out, by name or host name.
	named []string
	// onSpot is set by any preference about spot capacity, for or against.
	onSpot bool
	// preferred matches the nodes that some preferred term does; nil without such terms.
	preferred *nodeaffinity.LazyErrorNodeSelector
	// preferredPools and requiredPools match the nodes that a term picks by a pool's label.
	preferredPools *nodeaffinity.LazyErrorNodeSelector
	requiredPools  *nodeaffinity.LazyErrorNodeSelector
}

func wishesOf(pod *v1.Pod) wishes {
	required, preferred := nodeTerms(pod)
	w := wishes{
		preferred:      anyOf(preferred),
		preferredPools: anyOf(poolTerms(preferred)),
		requiredPools:  anyOf(poolTerms(required)),
	}
	for _, term := range preferred {
		w.onSpot = w.onSpot || slices.ContainsFunc(term.MatchExpressions, func(r v1.NodeSelectorRequirement) bool { return isSpotLabel(r.Key) })
	}
	for _, term := range required {
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if (r.Key == v1.LabelHostname || r.Key == metav1.ObjectNameField) && r.Operator == v1.NodeSelectorOpIn && len(r.Values) == 1 {
				w.named = append(w.named, r.Values[0])
			}
		}
	}
	return w
}

// nodeTerms lists a pod's node-affinity terms, with its nodeSelector as one more required term.
func nodeTerms(pod *v1.Pod) (required, preferred []v1.NodeSelectorTerm) {
	if len(pod.Spec.NodeSelector) > 0 {
		var term v1.NodeSelectorTerm
		for key, value := range pod.Spec.NodeSelector {
			term.MatchExpressions = append(term.MatchExpressions, v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{value}})
		}
		required = append(required, term)
	}
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.NodeAffinity == nil {
		return required, nil
	}
	affinity := pod.Spec.Affinity.NodeAffinity
	if selector := affinity.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
		required = append(required, selector.NodeSelectorTerms...)
	}
	for _, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		preferred = append(preferred, term.Preference)
	}
	return required, preferred
}

// poolTerms keeps the terms that ask for particular nodes. Ruling some out asks for none.
func poolTerms(terms []v1.NodeSelectorTerm) []v1.NodeSelectorTerm {
	asks := func(r v1.NodeSelectorRequirement) bool {
		return isPoolLabel(r.Key) && r.Operator != v1.NodeSelectorOpNotIn && r.Operator != v1.NodeSelectorOpDoesNotExist
	}
	return slices.DeleteFunc(slices.Clone(terms), func(term v1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, asks) && !slices.ContainsFunc(term.MatchFields, asks)
	})
}

func anyOf(terms []v1.NodeSelectorTerm) *nodeaffinity.LazyErrorNodeSelector {
	if len(terms) == 0 {
		return nil
	}
	return nodeaffinity.NewLazyErrorNodeSelector(&v1.NodeSelector{NodeSelectorTerms: terms})
}

// matches takes a malformed term as no match; reporting it is the NodeAffinity plugin's job.
func matches(selector *nodeaffinity.LazyErrorNodeSelector, n *Node) bool {
	if selector == nil {
		return false
	}
	match, _ := selector.Match(n.Object)
	return match
}

func (w *wishes) names(n *Node) bool {
	return slices.Contains(w.named, n.Object.Name) || slices.Contains(w.named, n.Object.Labels[v1.LabelHostname])
}
