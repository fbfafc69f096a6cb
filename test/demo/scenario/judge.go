package scenario

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/test/harness"
)

// What can be wrong with a placement.
const (
	WrongArchitecture = "image cannot run there"
	NodeGoingAway     = "node is going away"
	IdleGPU           = "holds an idle GPU node"
	OnSpot            = "protected, yet on spot"
	Preempted         = "protected, yet evicted"
)

// Problem says what is wrong with a pod of the scenario being on a node, or "" if nothing is.
func Problem(pod *v1.Pod, node *v1.Node, evicted bool) string {
	container := pod.Spec.Containers[0]
	protected := pod.Annotations[harness.DoNotDisruptAnnotation] == "true" || container.Name == "ray-job-submitter"
	_, hasGPU := node.Status.Allocatable[harness.GPUResource]
	_, wantsGPU := container.Resources.Limits[harness.GPUResource]
	switch {
	case strings.HasSuffix(container.Image, amd64Image) && node.Labels[v1.LabelArchStable] != "amd64":
		return WrongArchitecture
	case slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == harness.DrainingTaint }):
		return NodeGoingAway
	case hasGPU && !wantsGPU:
		return IdleGPU
	case protected && evicted:
		return Preempted
	case protected && node.Labels[harness.CapacityTypeLabel] == "spot":
		return OnSpot
	}
	return ""
}
