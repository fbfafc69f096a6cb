// Package check judges a soak by what the API server holds. It restates Berth's promises
// for the soak's own pods and nodes, and shares no code with the rules that keep them.
package check

import (
	"path"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
)

const (
	// SameArchitectureAnnotation keeps a PodGroup on one architecture.
	SameArchitectureAnnotation = "berth/same-architecture"
	// ProtectedAtAnnotation holds, in RFC 3339, when a running pod was given do-not-disrupt.
	ProtectedAtAnnotation = "soak/protected-at"
)

// Snapshot is the cluster at one moment.
type Snapshot struct {
	Nodes  map[string]*v1.Node
	Pods   []v1.Pod
	Groups []v1alpha1.PodGroup
}

// ImageName names an image after its architectures, which is how RunsOn knows them.
func ImageName(id string, architectures ...string) string {
	return strings.Join(architectures, "-") + "/" + id + ":1"
}

// RunsOn reports whether all of a pod's images have the node's architecture.
func RunsOn(pod *v1.Pod, node *v1.Node) bool {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		architectures := strings.Split(path.Base(path.Dir(container.Image)), "-")
		if !slices.Contains(architectures, node.Labels[v1.LabelArchStable]) {
			return false
		}
	}
	return true
}

// Members returns a gang's pods.
func (s *Snapshot) Members(group *v1alpha1.PodGroup) []*v1.Pod {
	var members []*v1.Pod
	for i := range s.Pods {
		if s.Pods[i].Labels[v1alpha1.PodGroupLabel] == group.Name {
			members = append(members, &s.Pods[i])
		}
	}
	return members
}

// Berths reports whether a pod is Berth's to place.
func Berths(pod *v1.Pod) bool { return pod.Spec.SchedulerName == "berth" }

// Finished reports whether a pod has run to its end.
func Finished(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed
}

// Evicted reports whether a scheduler preempted the pod. The soak gives kube-scheduler's
// pods the lowest priority, so that scheduler is Berth.
func Evicted(pod *v1.Pod) bool {
	return pod.DeletionTimestamp != nil && slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool {
		return c.Type == v1.DisruptionTarget && c.Reason == v1.PodReasonPreemptionByScheduler
	})
}

func milliCPU(pod *v1.Pod) int64 { return pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue() }
