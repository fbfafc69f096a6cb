package check

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/test/harness"
)

// Stuck lists the pods that are gated, and Berth's pods and gangs that wait although they fit.
func (s *Snapshot) Stuck() (stuck []string) {
	used := s.usedCPU(func(*v1.Pod) bool { return true })
	for i := range s.Pods {
		switch pod := &s.Pods[i]; {
		case !waits(pod):
		case len(pod.Spec.SchedulingGates) > 0:
			stuck = append(stuck, fmt.Sprintf("pod %s is still gated", pod.Name))
		case Berths(pod) && pod.Labels[v1alpha1.PodGroupLabel] == "" && len(s.room(pod, used)) > 0:
			stuck = append(stuck, fmt.Sprintf("pod %s fits, yet is Pending: %q", pod.Name, harness.PendingMessage(pod)))
		}
	}
	for i := range s.Groups {
		if waiter := s.waitsNeedlessly(&s.Groups[i], used); waiter != nil {
			stuck = append(stuck, fmt.Sprintf("gang %s fits, yet %s is Pending: %q", s.Groups[i].Name, waiter.Name, harness.PendingMessage(waiter)))
		}
	}
	return stuck
}

// PartlyBound lists the gangs with some members on nodes, but too few.
func (s *Snapshot) PartlyBound() (partial []string) {
	for i := range s.Groups {
		group := &s.Groups[i]
		if bound := len(slices.DeleteFunc(s.Members(group), waits)); bound > 0 && bound < int(group.Spec.MinMember) {
			partial = append(partial, fmt.Sprintf("gang %s has %d of %d members bound", group.Name, bound, group.Spec.MinMember))
		}
	}
	return partial
}

func waits(pod *v1.Pod) bool { return pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil }

// waitsNeedlessly returns a waiting member if there is room for them all. Members are alike.
func (s *Snapshot) waitsNeedlessly(group *v1alpha1.PodGroup, used map[string]int64) *v1.Pod {
	members := s.Members(group)
	waiting := slices.DeleteFunc(slices.Clone(members), func(pod *v1.Pod) bool { return !waits(pod) })
	if len(waiting) == 0 || len(members) < int(group.Spec.MinMember) {
		return nil
	}
	chosen := s.architectures(members)
	var slots int64
	for architecture, room := range s.room(waiting[0], used) {
		switch {
		case group.Annotations[SameArchitectureAnnotation] != "true":
			slots += room
		case len(chosen) == 0 || chosen.Has(architecture):
			slots = max(slots, room)
		}
	}
	if slots < int64(len(waiting)) {
		return nil
	}
	return waiting[0]
}

// room counts, for each architecture, the copies of a pod that would fit. It leaves out
// nodes that are cordoned or draining, whatever the pod tolerates.
func (s *Snapshot) room(pod *v1.Pod, used map[string]int64) map[string]int64 {
	barred := func(taint v1.Taint) bool {
		return taint.Key == harness.DrainingTaint ||
			!slices.ContainsFunc(pod.Spec.Tolerations, func(t v1.Toleration) bool { return t.Key == "" || t.Key == taint.Key })
	}
	room := map[string]int64{}
	for name, node := range s.Nodes {
		copies := (node.Status.Allocatable.Cpu().MilliValue() - used[name]) / milliCPU(pod)
		if copies > 0 && RunsOn(pod, node) && !node.Spec.Unschedulable && !slices.ContainsFunc(node.Spec.Taints, barred) {
			room[node.Labels[v1.LabelArchStable]] += copies
		}
	}
	return room
}
