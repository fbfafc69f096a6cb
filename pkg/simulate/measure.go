package simulate

import (
	"math"

	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	gangv1 "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/pkg/placement"
	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// measure judges an engine's outcome by the rules and images of this one, which is Berth's.
func (e *engine) measure(judged *engine) Measures {
	m := Measures{PartialGangs: judged.partialGangs()}
	nodes := map[string]*placement.Node{}
	for _, node := range judged.nodes() {
		nodes[node.Node().Name] = placement.NewNode(node.Node())
		if load := placement.LoadOf(node, e.started); load.Pins > 0 {
			m.PinnedNodes++
			m.PinnedIdleCores += load.IdleCores()
		}
	}
	m.PinnedIdleCores = math.Round(m.PinnedIdleCores*1000) / 1000
	for i, t := range judged.tasks {
		switch {
		case t.placed():
			m.countPlaced(e.tasks[i], e.tasks[i].profile.rules().Pod(t.source.Pod, e.started), nodes[t.pod.Spec.NodeName])
		case t.state == preempted:
			m.Evicted++
			berth := e.tasks[t.preemptor.order].profile.berth
			if berth != nil && berth.Protection(t.pod, corev1helpers.PodPriority(t.preemptor.pod)).Active() {
				m.ProtectedEvicted++
			}
		case t.state != bound:
			m.Pending++
		}
	}
	return m
}

func (m *Measures) countPlaced(t *task, pod *placement.Pod, node *placement.Node) {
	count := func(counter *int, is bool) {
		if is {
			*counter++
		}
	}
	tier := pod.Tier(node)
	m.Placed++
	count(&m.WrongArchitecture, !t.stated.Allows(node.Platform))
	count(&m.OnReserved, tier == placement.TierReserved || tier == placement.TierReservedUnstable)
	count(&m.OnUnstable, tier == placement.TierUnstable || tier == placement.TierReservedUnstable)
	count(&m.OnDeparting, pod.Refusal(node) == placement.RefusedDeparting)
}

// partialGangs counts the gangs that were given nodes for fewer members than they need.
func (e *engine) partialGangs() int {
	members, placed := map[input.Ref]int{}, map[input.Ref]bool{}
	for _, t := range e.tasks {
		if t.inGang() && t.state == bound {
			members[gangOf(t)]++
			placed[gangOf(t)] = placed[gangOf(t)] || t.placed()
		}
	}
	for _, pod := range e.cluster.Finished {
		members[input.Ref{Kind: "PodGroup", Namespace: pod.Namespace, Name: pod.Labels[gangv1.PodGroupLabel]}]++
	}
	partial := 0
	for ref, count := range members {
		if group, found := input.Find[*gangv1.PodGroup](e.cluster.Objects, ref.Kind, ref.Namespace, ref.Name); found && placed[ref] && count < int(group.Spec.MinMember) {
			partial++
		}
	}
	return partial
}

// rules gives the profile's rules, or rules with no settings if it has Berth turned off.
func (p *profile) rules() *placement.Rules {
	if p.berth == nil {
		return &placement.Rules{}
	}
	return p.berth.Rules()
}
