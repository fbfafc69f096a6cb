package harness

import (
	"fmt"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	// GPUResource is the accelerator that GPU nodes offer, and the key of their taint.
	GPUResource = "nvidia.com/gpu"
	// DrainingTaint is the key of the taint on Draining nodes.
	DrainingTaint = "karpenter.sh/disrupted"
	// CapacityTypeLabel is "spot" on Spot nodes.
	CapacityTypeLabel = "karpenter.sh/capacity-type"
)

// NodeOption changes a node that Node is building.
type NodeOption = func(*v1.Node)

// Node is a Ready linux/amd64 node with 8 CPUs, 32 GiB and room for 110 pods.
func Node(name string, opts ...NodeOption) *v1.Node {
	node := &v1.Node{
		APIVersion: "v1", Kind: "Node",
		Name: name, Labels: map[string]string{v1.LabelHostname: name},
		Status: v1.NodeStatus{
			Capacity:    v1.ResourceList{},
			Allocatable: v1.ResourceList{},
			Conditions:  []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}},
		},
	}
	defaults := []NodeOption{
		Platform("linux", "amd64"),
		Offers(v1.ResourceCPU, "8"), Offers(v1.ResourceMemory, "32Gi"), Offers(v1.ResourcePods, "110"),
	}
	for _, opt := range append(defaults, opts...) {
		opt(node)
	}
	return node
}

// Nodes is count nodes named prefix-0, prefix-1 and so on.
func Nodes(prefix string, count int, opts ...NodeOption) []*v1.Node {
	nodes := make([]*v1.Node, count)
	for i := range nodes {
		nodes[i] = Node(fmt.Sprintf("%s-%d", prefix, i), opts...)
	}
	return nodes
}

// Platform sets the node's operating system and architecture, as a kubelet reports them.
func Platform(os, arch string) NodeOption {
	return func(node *v1.Node) {
		node.Labels[v1.LabelOSStable], node.Labels[v1.LabelArchStable] = os, arch
		node.Status.NodeInfo.OperatingSystem, node.Status.NodeInfo.Architecture = os, arch
	}
}

// Arm makes the node linux/arm64.
func Arm(node *v1.Node) { Platform("linux", "arm64")(node) }

// Spot marks the node as Karpenter marks spot capacity.
func Spot(node *v1.Node) { node.Labels[CapacityTypeLabel] = "spot" }

// GPU gives the node four GPUs and the taint that keeps other pods off them.
func GPU(node *v1.Node) {
	Offers(GPUResource, "4")(node)
	Taint(GPUResource, v1.TaintEffectNoSchedule)(node)
}

// Draining taints the node as Karpenter does before removing it.
func Draining(node *v1.Node) { Taint(DrainingTaint, v1.TaintEffectNoSchedule)(node) }

// Cordoned marks the node unschedulable.
func Cordoned(node *v1.Node) { node.Spec.Unschedulable = true }

// Zone puts the node in a zone.
func Zone(zone string) NodeOption { return NodeLabel(v1.LabelTopologyZone, zone) }

// NodeLabel labels the node.
func NodeLabel(key, value string) NodeOption {
	return func(node *v1.Node) { node.Labels[key] = value }
}

// Taint adds a taint with no value.
func Taint(key string, effect v1.TaintEffect) NodeOption {
	return func(node *v1.Node) { node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: key, Effect: effect}) }
}

// Offers sets how much of a resource the node has.
func Offers(name v1.ResourceName, quantity string) NodeOption {
	return func(node *v1.Node) {
		node.Status.Capacity[name] = resource.MustParse(quantity)
		node.Status.Allocatable[name] = resource.MustParse(quantity)
	}
}

// Cores sets how many CPUs the node has.
func Cores(count int) NodeOption { return Offers(v1.ResourceCPU, strconv.Itoa(count)) }
