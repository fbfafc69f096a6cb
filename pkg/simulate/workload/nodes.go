package workload

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// kubeletMaxPods is the kubelet's default limit on pods.
const kubeletMaxPods = 110

func (b *builder) addNodes() {
	b.Nodes = input.All[*v1.Node](b.Objects)
	slices.SortFunc(b.Nodes, func(a, b *v1.Node) int { return strings.Compare(a.Name, b.Name) })
	if len(b.Nodes) == 0 {
		b.Objects.Note("The input has no nodes: add the output of kubectl get nodes -o yaml, or pass --context.")
	}
	for _, node := range b.Nodes {
		if b.Objects.Get(input.Ref{Kind: "Node", Name: node.Name}).Source != "" {
			b.completeNode(node)
		}
	}
}

// completeNode adds what a kubelet always reports, and a node written by hand may lack.
func (b *builder) completeNode(node *v1.Node) {
	if node.Labels[v1.LabelHostname] == "" {
		metav1.SetMetaDataLabel(&node.ObjectMeta, v1.LabelHostname, node.Name)
	}
	switch _, stated := node.Status.Allocatable[v1.ResourcePods]; {
	case len(node.Status.Allocatable) == 0:
		b.Objects.Note("Node %s has no status.allocatable, so no pod fits on it.", node.Name)
	case !stated:
		node.Status.Allocatable[v1.ResourcePods] = *resource.NewQuantity(kubeletMaxPods, resource.DecimalSI)
		b.Objects.Note("Nodes without status.allocatable.pods are taken to hold %d pods.", kubeletMaxPods)
	}
}
