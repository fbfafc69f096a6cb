package main

import (
	"fmt"
	"math/rand/v2"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/test/fakeregistry"
)

const (
	// namespace holds the pods to be scheduled, and residentNamespace the rest.
	namespace         = "bench"
	residentNamespace = "resident"

	gpu   = "nvidia.com/gpu"
	zones = 3
)

var nodeCores = []int64{4, 8, 16, 32, 64}

// image is an image in the loopback registry.
type image struct {
	ref string
	// arch is its only architecture, or empty if it has both.
	arch string
}

// pushImages gives ten images: five for both architectures, three for amd64
// and two for arm64. The first five hold one of each sort.
func pushImages(registry *fakeregistry.Registry) []image {
	var images []image
	for i, arch := range []string{"amd64", "", "arm64", "", "amd64", "", "amd64", "", "arm64", ""} {
		platforms := []string{"linux/amd64", "linux/arm64"}
		if arch != "" {
			platforms = []string{"linux/" + arch}
		}
		images = append(images, image{ref: registry.Push(fmt.Sprintf("team/app-%d:v1", i), platforms...), arch: arch})
	}
	return images
}

// shape describes a cluster before any workload arrives.
type shape struct {
	nodes int
	// taintedPercent of the nodes have a GPU, and a taint for it.
	taintedPercent int
}

// objects gives nodes of five sizes, 30% of them Arm and 20% spot, each with
// one to three running pods that fill 20% to 70% of it.
func (s shape) objects(seed uint64, images []image) []runtime.Object {
	random := rand.New(rand.NewPCG(seed, 0))
	var objects []runtime.Object
	for i := range s.nodes {
		node := newNode(fmt.Sprintf("node-%05d", i), random, s.taintedPercent)
		objects = append(objects, node)
		residents, percent := 1+random.Int64N(3), 20+random.Int64N(51)
		for j := range residents {
			milliCPU := node.Status.Allocatable.Cpu().MilliValue() * percent / 100 / residents
			pod := newPod(fmt.Sprintf("%s-%d", node.Name, j), images[1], milliCPU, milliCPU*(2+random.Int64N(3)))
			pod.Namespace, pod.Spec.NodeName, pod.Spec.SchedulerName = residentNamespace, node.Name, v1.DefaultSchedulerName
			objects = append(objects, pod)
		}
	}
	return objects
}

func zone(i int) string { return fmt.Sprintf("zone-%d", i%zones) }

func newNode(name string, random *rand.Rand, taintedPercent int) *v1.Node {
	cores := nodeCores[random.IntN(len(nodeCores))]
	resources := requests(cores*1000, cores*4096)
	resources[v1.ResourcePods] = resource.MustParse("110")
	node := &v1.Node{
		Name: name, Labels: map[string]string{
			v1.LabelHostname:             name,
			v1.LabelOSStable:             "linux",
			v1.LabelArchStable:           "amd64",
			v1.LabelTopologyZone:         zone(random.IntN(zones)),
			"karpenter.sh/capacity-type": "on-demand",
		},
		Status: v1.NodeStatus{
			Capacity:    resources,
			Allocatable: resources,
			Conditions:  []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}},
		},
	}
	if random.IntN(100) < 30 {
		node.Labels[v1.LabelArchStable] = "arm64"
	}
	if random.IntN(100) < 20 {
		node.Labels["karpenter.sh/capacity-type"] = "spot"
	}
	if random.IntN(100) < taintedPercent {
		resources[gpu] = resource.MustParse("4")
		node.Spec.Taints = []v1.Taint{{Key: gpu, Effect: v1.TaintEffectNoSchedule}}
	}
	return node
}

func requests(milliCPU, mebibytes int64) v1.ResourceList {
	return v1.ResourceList{
		v1.ResourceCPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity(mebibytes<<20, resource.BinarySI),
	}
}

func newPod(name string, img image, milliCPU, mebibytes int64) *v1.Pod {
	return &v1.Pod{
		Namespace: namespace, Name: name, UID: types.UID(name), Labels: map[string]string{},
		Spec: v1.PodSpec{
			SchedulerName: profileName,
			// No kubelet would confirm a graceful deletion.
			TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []v1.Container{{
				Name:            "main",
				Image:           img.ref,
				ImagePullPolicy: v1.PullIfNotPresent,
				Resources:       v1.ResourceRequirements{Requests: requests(milliCPU, mebibytes)},
			}},
		},
	}
}
