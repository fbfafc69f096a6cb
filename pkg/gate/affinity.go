package gate

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth-scheduler/berth/pkg/platform"
)

// narrowed gives the pod's required node affinity restricted to the platforms, or nil if there
// is nothing to write. An empty set is not written, since that could never be undone.
func narrowed(pod *v1.Pod, platforms platform.Set) *v1.NodeSelector {
	if platforms.IsAny() || platforms.IsEmpty() {
		return nil
	}
	own := requiredAffinity(pod)
	if own == nil {
		required := &v1.NodeSelector{}
		for _, os := range platforms.Systems() {
			term := v1.NodeSelectorTerm{MatchExpressions: platforms.OnSystem(os).Requirements()}
			required.NodeSelectorTerms = append(required.NodeSelectorTerms, term)
		}
		return required
	}
	// The API server allows no new terms here, only more expressions in those that exist.
	required := own.DeepCopy()
	for i := range required.NodeSelectorTerms {
		narrowTerm(&required.NodeSelectorTerms[i], pod.Spec.NodeSelector, platforms)
	}
	if equality.Semantic.DeepEqual(own, required) {
		return nil
	}
	return required
}

func requiredAffinity(pod *v1.Pod) *v1.NodeSelector {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func narrowTerm(term *v1.NodeSelectorTerm, nodeSelector map[string]string, platforms platform.Set) {
	if len(term.MatchExpressions) == 0 && len(term.MatchFields) == 0 {
		return // It matches no node, and an expression would make it match some.
	}
	// One term pairs every system with every architecture, so leave out what the pod rules out.
	reachable := platform.NewSet(slices.DeleteFunc(platforms.Members(), func(p platform.Platform) bool {
		return !admitsSystem(term, nodeSelector, p.OS)
	})...)
	if !reachable.IsEmpty() {
		platforms = reachable
	}
	for _, requirement := range platforms.Requirements() {
		same := func(r v1.NodeSelectorRequirement) bool { return equality.Semantic.DeepEqual(r, requirement) }
		if !slices.ContainsFunc(term.MatchExpressions, same) {
			term.MatchExpressions = append(term.MatchExpressions, requirement)
		}
	}
}

func admitsSystem(term *v1.NodeSelectorTerm, nodeSelector map[string]string, os string) bool {
	if selected, ok := nodeSelector[v1.LabelOSStable]; ok && selected != os {
		return false
	}
	return !slices.ContainsFunc(term.MatchExpressions, func(r v1.NodeSelectorRequirement) bool {
		listed := slices.Contains(r.Values, os)
		return r.Key == v1.LabelOSStable && (r.Operator == v1.NodeSelectorOpIn && !listed || r.Operator == v1.NodeSelectorOpNotIn && listed)
	})
}
