package workload

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	gangv1 "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// Missing is an object that pods refer to and the input lacks.
type Missing struct {
	input.Ref
	// NeededBy lists the first few workloads that refer to it.
	NeededBy []input.Ref `json:"neededBy"`
	// Effect says what the simulation does without it.
	Effect string `json:"effect"`

	workloads sets.Set[input.Ref]
}

// Concerns reports whether a workload refers to the object.
func (m Missing) Concerns(workload input.Ref) bool { return m.workloads.Has(workload) }

const staysPending = "pods that need it cannot be placed"

// require reports whether the input has an object, and records it as missing if not.
func (b *builder) require(ref, neededBy input.Ref, effect string) bool {
	found := b.Objects.Get(ref) != nil
	if !found {
		b.lacks(ref, neededBy, effect)
	}
	return found
}

// maxNeededBy is how many workloads are named for one missing object.
const maxNeededBy = 10

func (b *builder) lacks(ref, neededBy input.Ref, effect string) {
	i, known := b.missing[ref]
	if !known {
		i, b.missing[ref] = len(b.Missing), len(b.Missing)
		b.Missing = append(b.Missing, Missing{Ref: ref, Effect: effect, workloads: sets.New[input.Ref]()})
	}
	m := &b.Missing[i]
	if len(m.NeededBy) < maxNeededBy && !m.Concerns(neededBy) {
		m.NeededBy = append(m.NeededBy, neededBy)
	}
	m.workloads.Insert(neededBy)
}

// supply adds what controllers would make for a pod, and records what it needs that none can make.
func (b *builder) supply(pod *Pod) {
	b.add("Namespace", &v1.Namespace{Name: pod.Namespace})
	b.addOwner(pod.Pod)
	if pod.Spec.NodeName != "" {
		b.require(input.Ref{Kind: "Node", Name: pod.Spec.NodeName}, pod.Workload, "its pods are left where they are")
		return
	}
	if gang := pod.Labels[gangv1.PodGroupLabel]; gang != "" {
		b.require(input.Ref{Kind: "PodGroup", Namespace: pod.Namespace, Name: gang}, pod.Workload, "Coscheduling, where it is on, holds its pods")
	}
	b.supplyVolumes(pod)
	b.supplyDevices(pod)
}
