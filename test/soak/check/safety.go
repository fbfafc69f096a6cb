package check

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/test/harness"
)

// lateProtection is how long before an eviction a running pod must have gained its
// protection. No scheduler can see what is written after its last look.
const lateProtection = 2 * time.Second

// Harm lists what must never be true, even in the middle of a fault.
func (s *Snapshot) Harm() []string {
	return slices.Concat(s.harmedPods(), s.overfilledNodes(), s.mixedGangs())
}

func (s *Snapshot) harmedPods() (harm []string) {
	for i := range s.Pods {
		pod := &s.Pods[i]
		if node := s.Nodes[pod.Spec.NodeName]; node != nil && Berths(pod) && !RunsOn(pod, node) {
			harm = append(harm, fmt.Sprintf("pod %s is on node %s, whose platform its images lack", pod.Name, node.Name))
		}
		if Evicted(pod) && pod.Spec.NodeName != "" && protectedAt(pod, evictionTime(pod)) {
			harm = append(harm, fmt.Sprintf("pod %s was evicted while protected", pod.Name))
		}
	}
	return harm
}

// evictionTime is rounded down to the second, as the API's times are.
func evictionTime(pod *v1.Pod) time.Time {
	return pod.DeletionTimestamp.Add(-time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second)
}

// protectedAt reports whether the pod was protected for all of the second that starts at when.
func protectedAt(pod *v1.Pod, when time.Time) bool {
	value := pod.Annotations[harness.DoNotDisruptAnnotation]
	if since, err := time.Parse(time.RFC3339, pod.Annotations[ProtectedAtAnnotation]); err == nil && when.Sub(since) <= lateProtection {
		value = ""
	}
	if duration, err := time.ParseDuration(value); err == nil {
		if start := pod.Status.StartTime; start == nil || when.Before(start.Add(duration)) {
			return true
		}
	}
	submitter := pod.Spec.Containers[0].Name == "ray-job-submitter" && value != "false"
	return value == "true" || submitter || pod.Annotations[harness.ServingAnnotation] == "true"
}

func (s *Snapshot) overfilledNodes() (harm []string) {
	used := s.usedCPU(func(pod *v1.Pod) bool { return Berths(pod) && pod.DeletionTimestamp == nil })
	for name, node := range s.Nodes {
		if has := node.Status.Allocatable.Cpu().MilliValue(); used[name] > has {
			harm = append(harm, fmt.Sprintf("node %s is overfilled by Berth alone: %dm of %dm CPU", name, used[name], has))
		}
	}
	return harm
}

func (s *Snapshot) usedCPU(counts func(*v1.Pod) bool) map[string]int64 {
	used := map[string]int64{}
	for i := range s.Pods {
		if pod := &s.Pods[i]; !Finished(pod) && counts(pod) {
			used[pod.Spec.NodeName] += milliCPU(pod)
		}
	}
	return used
}

func (s *Snapshot) mixedGangs() (harm []string) {
	for i := range s.Groups {
		group := &s.Groups[i]
		if group.Annotations[SameArchitectureAnnotation] == "true" && len(s.architectures(s.Members(group))) > 1 {
			harm = append(harm, fmt.Sprintf("gang %s asked for one architecture and has several", group.Name))
		}
	}
	return harm
}

func (s *Snapshot) architectures(pods []*v1.Pod) sets.Set[string] {
	architectures := sets.New[string]()
	for _, pod := range pods {
		if node := s.Nodes[pod.Spec.NodeName]; node != nil {
			architectures.Insert(node.Labels[v1.LabelArchStable])
		}
	}
	return architectures
}
