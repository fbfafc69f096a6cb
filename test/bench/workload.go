package main

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// workload is one row of the results.
type workload struct {
	name, title string
	// pods is how many it submits to 5,000 nodes through the API server.
	pods int
	// podsPerNode is about as many as are sure to have room.
	podsPerNode float64
	// taintedPercent of the nodes are tainted, if not the usual tenth.
	taintedPercent int
	// pod builds the i-th pod, and any objects that it needs.
	pod func(i int, images []image) (*v1.Pod, []runtime.Object)
	// churn has nodes come and go while pods are scheduled.
	churn bool
	// uncut has stock place every pod in process, since the cost changes as they land.
	uncut bool
}

const jobShapes = 50

var (
	jobs      = workload{name: "jobs", title: "Job pods, 50 shapes interleaved", pods: 3000, podsPerNode: 6, pod: alone(interleavedPod)}
	oneShape  = workload{name: "one-shape", title: "One shape", pods: 2000, podsPerNode: 6, pod: alone(sameShapePod)}
	workloads = []workload{
		jobs,
		{name: "submitters", title: "One-pod Jobs of 5 shapes, 90% of nodes tainted", pods: 5000, podsPerNode: 1, taintedPercent: 90, pod: alone(submitterPod)},
		oneShape,
		{name: "spreading", title: "Deployment pods with default spreading", pods: 1500, podsPerNode: 6, pod: replicaPod},
		{name: "backlog", title: "Two pods that fit nowhere for each that fits", pods: 3000, podsPerNode: 6, pod: alone(backlogPod)},
		{name: "new-shapes", title: "Every pod a new shape", pods: 600, podsPerNode: 6, pod: alone(newShapePod)},
		{name: "affinity", title: "Inter-pod anti-affinity", pods: 400, podsPerNode: 2, pod: alone(antiAffinityPod), uncut: true},
		{name: "volumes", title: "A zonal volume for each pod", pods: 400, podsPerNode: 2, pod: volumePod, uncut: true},
		{name: "preemption", title: "Every pod preempts", pods: 100, podsPerNode: 0.03, pod: alone(preemptorPod), uncut: true},
		{name: "churn", title: "Job pods while nodes come and go", pods: 600, podsPerNode: 6, pod: alone(interleavedPod), churn: true},
	}
)

func alone(pod func(int, []image) *v1.Pod) func(int, []image) (*v1.Pod, []runtime.Object) {
	return func(i int, images []image) (*v1.Pod, []runtime.Object) { return pod(i, images), nil }
}

// trial is a workload on a cluster.
type trial struct {
	workload
	shape shape
}

// on scales a workload down to what a cluster of so many nodes can hold.
func (w workload) on(nodes int) trial {
	w.pods = min(w.pods, max(1, int(w.podsPerNode*float64(nodes))))
	return trial{workload: w, shape: shape{nodes: nodes, taintedPercent: cmp.Or(w.taintedPercent, 10)}}
}

// objects gives the pods in the order they arrive, and what they refer to.
// Stock kube-scheduler reads no images, so it is told each one's architecture.
func (w workload) objects(images []image, forStock bool) (pods []*v1.Pod, others []runtime.Object) {
	for i := range w.pods {
		pod, needs := w.pod(i, images)
		used := slices.IndexFunc(images, func(img image) bool { return img.ref == pod.Spec.Containers[0].Image })
		if arch := images[used].arch; forStock && arch != "" {
			pod.Spec.NodeSelector = map[string]string{v1.LabelArchStable: arch}
		}
		pods, others = append(pods, pod), append(others, needs...)
	}
	return pods, others
}

const podPrefix = "pod-"

// podName sorts as i does, since a scheduler first meets pods in that order.
func podName(i int) string { return fmt.Sprintf("%s%06d", podPrefix, i) }
