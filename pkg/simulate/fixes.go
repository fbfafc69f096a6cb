package simulate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/resource"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-scheduler/berth/pkg/coscheduling"
	"github.com/berth-scheduler/berth/pkg/placement"
	"github.com/berth-scheduler/berth/pkg/plugin"
	"github.com/berth-scheduler/berth/pkg/resolve"
)

// fixes says what to change when a plugin refuses a pod.
var fixes = map[string]string{
	names.SchedulingGates:      "have the controller that set the gate lift it; Kueue does so when it admits the workload",
	names.NodeUnschedulable:    "uncordon a node, or add one",
	names.NodePorts:            "drop or change the pod's hostPort, or add a node",
	names.PodTopologySpread:    "add room in the emptiest topology domain, raise maxSkew, or use whenUnsatisfiable: ScheduleAnyway",
	names.InterPodAffinity:     "add a node that meets the pod affinity and anti-affinity rules, or make them preferred",
	names.VolumeBinding:        "supply the claim, its volume and its StorageClass, and a node that can reach the volume",
	names.VolumeZone:           "supply the claim and its volume, and a node in the volume's zone",
	names.VolumeRestrictions:   "supply the claim, and stop any pod that has sole use of its volume",
	names.NodeVolumeLimits:     "use fewer volumes, or add a node",
	names.DynamicResources:     "supply the resource claim and its DeviceClass, and a node with a free device that matches",
	names.NodeDeclaredFeatures: "upgrade a node to a kubelet that has the features that the pod uses",
	coscheduling.Name:          "supply the PodGroup and at least minMember pods, and room for all of them at once",
}

func fixFor(t *task, pluginName, reason string) string {
	switch pluginName {
	case plugin.Name:
		return berthFix(t, reason)
	case names.TaintToleration:
		return fmt.Sprintf("tolerate the taint %s, or add a node without it", strings.TrimPrefix(reason, untoleratedTaint))
	case names.NodeResourcesFit:
		return resourcesFix(t.pod, reason)
	case names.NodeAffinity, "":
		if len(t.pod.Spec.NodeSelector) > 0 {
			return fmt.Sprintf("change the pod's nodeSelector (%s) or node affinity, or add a node that matches", labels.Set(t.pod.Spec.NodeSelector))
		}
		return "change the pod's node affinity, or add a node that matches"
	}
	if fix, known := fixes[pluginName]; known {
		return fix
	}
	return "change what the plugin " + pluginName + " objects to"
}

func resourcesFix(pod *v1.Pod, reason string) string {
	requests := resource.PodRequests(pod, resource.PodResourcesOptions{})
	lacking := strings.Split(reason, " and ")
	var short []string
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if slices.Contains(lacking, "Insufficient "+string(name)) {
			short = append(short, fmt.Sprintf("%s %s", name, new(requests[name])))
		}
	}
	if len(short) == 0 {
		return "add a node, or raise the kubelet's maxPods"
	}
	return fmt.Sprintf("lower the pod's requests (%s), or add a node with room for them", strings.Join(short, ", "))
}

func berthFix(t *task, reason string) string {
	switch images := t.profile.berth.Resolver().Resolve(t.pod); {
	case images.State != resolve.Known:
		return "state the platforms in the pod annotation " + resolve.Annotation + ", or under images.rules in the configuration (--config)"
	case reason == string(placement.RefusedDeparting):
		return "add a node that is not being drained"
	case reason == string(placement.RefusedReserved):
		return "add room on unreserved nodes, or set taints.policy to Prefer"
	default:
		return fmt.Sprintf("add room on a node of %s that the pod may use, or build its images for more platforms", images.Platforms)
	}
}
