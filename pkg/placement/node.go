package placement

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/platform"
)

// Node is a node with what the rules read from it, worked out once.
type Node struct {
	Object   *v1.Node
	Platform platform.Platform
	// Unstable nodes may be taken away at short notice: spot, or a candidate for scale-down.
	Unstable bool
	// Departing nodes are cordoned, being deleted or tainted as going away.
	Departing bool

	departures []v1.Taint
	// fences are the taints that keep the node for some purpose.
	fences         []v1.Taint
	accelerators   []v1.ResourceName
	hasAccelerator bool
}

// NewNode reads a node.
func NewNode(node *v1.Node) *Node {
	n := &Node{Object: node, Platform: platform.OfNode(node), accelerators: appendAccelerators(nil, node.Status.Allocatable)}
	for key, spot := range spotLabels {
		n.Unstable = n.Unstable || node.Labels[key] == spot
	}
	n.hasAccelerator = len(n.accelerators) > 0 || slices.ContainsFunc(acceleratorLabels, func(key string) bool {
		value := node.Labels[key]
		return value != "" && value != "0" && value != "false"
	})
	if node.Spec.Unschedulable {
		n.departures = append(n.departures, v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule})
	}
	for _, taint := range node.Spec.Taints {
		switch {
		case slices.Contains(departureTaints, taint.Key):
			n.departures = append(n.departures, taint)
		case taint.Key == scaleDownCandidateTaint:
			n.Unstable = true
		default:
			n.fences = append(n.fences, taint)
		}
	}
	n.Departing = len(n.departures) > 0 || node.DeletionTimestamp != nil
	return n
}
