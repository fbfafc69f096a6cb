package placement

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
)

// Pod is a pod with what the rules read from it, worked out once.
type Pod struct {
	Kinds
	// Packs is set for a pinning pod that will finish and does not ask for spreading.
	Packs bool
	// SoftTiers is set where the pod states a preference about other pods, which tiers must not overrule.
	SoftTiers bool

	rules        *Rules
	object       *v1.Pod
	wishes       wishes
	milliCPU     int64
	memory       int64
	accelerators []v1.ResourceName
	hasClaims    bool
}

// Pod reads a pod as it is at the given time.
func (r *Rules) Pod(pod *v1.Pod, now time.Time) *Pod {
	p := &Pod{Kinds: r.Kinds(pod, now), rules: r, object: pod}
	if p.Stock() {
		return p
	}
	requests := resource.PodRequests(pod, resource.PodResourcesOptions{})
	p.milliCPU, p.memory = requests.Cpu().MilliValue(), requests.Memory().Value()
	p.accelerators = appendAccelerators(nil, requests)
	slices.Sort(p.accelerators)
	p.hasClaims = len(pod.Spec.ResourceClaims) > 0
	p.wishes = wishesOf(pod)
	p.Packs = p.Pinning && !isReplica(pod, p.Kinds) && !asksForSpreading(pod)
	p.SoftTiers = hasSoftPodPreference(pod)
	return p
}

// Stock reports whether the pod is of no kind, so that only its platform matters.
func (p *Pod) Stock() bool { return p.Kinds == Kinds{} }

// Class sums up what tiers and refusals read from the pod beyond its tolerations and node
// selection. Scores read its requests too.
func (p *Pod) Class() string {
	flags := []bool{p.Job, p.Pinning, p.Protected, p.Packs, p.SoftTiers, p.hasClaims}
	class := make([]byte, len(flags))
	for i, set := range flags {
		class[i] = '0'
		if set {
			class[i] = '1'
		}
	}
	for _, name := range p.accelerators {
		class = append(append(class, name...), ' ')
	}
	return string(class)
}

func asksForSpreading(pod *v1.Pod) bool {
	if len(pod.Spec.TopologySpreadConstraints) > 0 {
		return true
	}
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	anti := pod.Spec.Affinity.PodAntiAffinity
	return len(anti.RequiredDuringSchedulingIgnoredDuringExecution)+len(anti.PreferredDuringSchedulingIgnoredDuringExecution) > 0
}

func hasSoftPodPreference(pod *v1.Pod) bool {
	if slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == v1.ScheduleAnyway
	}) {
		return true
	}
	a := pod.Spec.Affinity
	return a != nil && (a.PodAffinity != nil && len(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
		a.PodAntiAffinity != nil && len(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0)
}
