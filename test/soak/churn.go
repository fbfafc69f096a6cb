package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/test/fakeregistry"
	"github.com/berth-scheduler/berth/test/harness"
	"github.com/berth-scheduler/berth/test/soak/check"
)

const (
	// Fixed nodes keep room for any pod, and keep two platforms for Berth to choose between.
	fixedNodes, changingNodes = 4, 20
	jobSize                   = 3
	recentImages              = 20
	// Ballast pods stay for a whole round and hold most of the CPU, so that there is
	// preemption and a backlog however slow the machine. Small pods stream past them.
	ballastPods, smallPods = 48, 300
	arrivalsPerTick        = 100
)

var priorities = []int32{10, 100, 1000}

// churn makes up workloads, and changes nodes and annotations.
type churn struct {
	rand     *rand.Rand
	cluster  *harness.Cluster
	registry *fakeregistry.Registry
	serial   int
	// images are the latest pushed. New ones keep coming, so that a registry fault matters.
	images []string
}

func pick[T any](c *churn, choices ...T) T { return choices[c.rand.IntN(len(choices))] }

func (c *churn) oneIn(n int) bool { return c.rand.IntN(n) == 0 }

func (c *churn) name(kind string) string {
	c.serial++
	return fmt.Sprintf("%s-%d", kind, c.serial)
}

// furniture is what the cluster starts with.
func (c *churn) furniture() []client.Object {
	objects := harness.All(slices.Concat(harness.Nodes("fixed-amd", fixedNodes/2), harness.Nodes("fixed-arm", fixedNodes/2, harness.Arm)))
	for range changingNodes {
		objects = append(objects, c.node())
	}
	for _, value := range priorities {
		objects = append(objects, harness.PriorityClass(value))
	}
	for range recentImages {
		c.pushImage()
	}
	return objects
}

func (c *churn) node() *v1.Node {
	plain := func(*v1.Node) {}
	return harness.Node(c.name("node"), pick(c, plain, harness.Arm), pick(c, plain, plain, plain, harness.Spot, harness.GPU))
}

func (c *churn) pushImage() {
	architectures := pick(c, []string{"amd64"}, []string{"arm64"}, []string{"amd64", "arm64"})
	var platforms []string
	for _, architecture := range architectures {
		platforms = append(platforms, "linux/"+architecture)
	}
	c.images = append(c.images, c.registry.Push(check.ImageName(c.name("app"), architectures...), platforms...))
	c.images = c.images[max(0, len(c.images)-recentImages):]
}

// step is one tick's changes.
func (c *churn) step(s *check.Snapshot) []action {
	var actions []action
	if c.oneIn(10) {
		c.pushImage()
	}
	if c.oneIn(5) {
		actions = append(actions, c.changeNode(s))
	}
	if len(s.Pods) > 0 {
		actions = append(actions, c.toggleProtection(s.Pods[c.rand.IntN(len(s.Pods))].DeepCopy()))
	}
	return append(actions, c.arrivals(s)...)
}

func (c *churn) arrivals(s *check.Snapshot) (actions []action) {
	ballast := 0
	for i := range s.Pods {
		if strings.HasPrefix(s.Pods[i].Name, "ballast") {
			ballast++
		}
	}
	for range ballastPods - ballast {
		pod := harness.Pod(c.name("ballast"), append(c.podOptions(), harness.CPU("3"), harness.Annotation(lifetimeAnnotation, "1h"))...)
		actions = append(actions, c.create(pod))
	}
	for missing := min(smallPods+ballast-len(s.Pods), arrivalsPerTick); missing > 0; {
		objects, pods := c.workload()
		actions = append(actions, c.create(objects...))
		missing -= pods
	}
	return actions
}

func (c *churn) create(objects ...client.Object) action {
	return func(ctx context.Context) error { return c.cluster.Create(ctx, objects...) }
}

// changeNode cordons or drains a node; one that already is gets restored or removed.
func (c *churn) changeNode(s *check.Snapshot) action {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Nodes)), func(name string) bool { return strings.HasPrefix(name, "fixed") })
	if len(names) < changingNodes {
		return c.create(c.node())
	}
	draining := func(taint v1.Taint) bool { return taint.Key == harness.DrainingTaint }
	i := slices.IndexFunc(names, func(name string) bool {
		return s.Nodes[name].Spec.Unschedulable || slices.ContainsFunc(s.Nodes[name].Spec.Taints, draining)
	})
	var node *v1.Node
	switch {
	case i < 0:
		node = s.Nodes[pick(c, names...)].DeepCopy()
		pick(c, harness.Cordoned, harness.Draining)(node)
	case c.oneIn(2):
		return func(ctx context.Context) error { return c.cluster.Remove(ctx, s.Nodes[names[i]]) }
	default:
		node = s.Nodes[names[i]].DeepCopy()
		node.Spec.Unschedulable, node.Spec.Taints = false, slices.DeleteFunc(node.Spec.Taints, draining)
	}
	return func(ctx context.Context) error { return c.cluster.Objects.Update(ctx, node) }
}

func (c *churn) toggleProtection(pod *v1.Pod) action {
	return func(ctx context.Context) error {
		if pod.DeletionTimestamp != nil {
			return nil // The checker has yet to read what it had when evicted.
		}
		if _, has := pod.Annotations[harness.DoNotDisruptAnnotation]; has {
			delete(pod.Annotations, harness.DoNotDisruptAnnotation)
		} else {
			harness.DoNotDisrupt(pod)
			harness.Annotation(check.ProtectedAtAnnotation, time.Now().Format(time.RFC3339))(pod)
		}
		return c.cluster.Objects.Update(ctx, pod)
	}
}

// workload returns the objects of a pod, a Job or a gang, and how many pods they make.
func (c *churn) workload() ([]client.Object, int) {
	opts := c.podOptions()
	switch {
	case c.oneIn(20):
		// At the lowest priority it preempts no one, so every eviction is Berth's.
		return []client.Object{harness.Pod(c.name("stock"), append(opts, harness.Stock)...)}, 1
	case c.oneIn(60):
		// Too big for the room beside a ballast pod.
		opts = append(opts, harness.CPU("6"), harness.Priority(pick(c, priorities...)))
	case c.oneIn(3):
		opts = append(opts, harness.Priority(pick(c, priorities...)))
	}
	switch {
	case c.oneIn(40):
		return []client.Object{harness.Job(c.name("job"), jobSize, opts...)}, jobSize
	case c.oneIn(60):
		return c.gang(opts)
	}
	return []client.Object{harness.Pod(c.name("pod"), opts...)}, 1
}

func (c *churn) gang(opts []harness.PodOption) ([]client.Object, int) {
	size := 2 + c.rand.IntN(4)
	group := &v1alpha1.PodGroup{
		Namespace: namespace, Name: c.name("gang"),
		Annotations: map[string]string{check.SameArchitectureAnnotation: pick(c, "true", "false")},
		Spec:        v1alpha1.PodGroupSpec{MinMember: int32(size), ScheduleTimeoutSeconds: new(int32(10))},
	}
	members := harness.Pods(group.Name, size, append(opts, harness.Label(v1alpha1.PodGroupLabel, group.Name))...)
	return append([]client.Object{group}, harness.All(members)...), size
}

func (c *churn) podOptions() []harness.PodOption {
	none := func(*v1.Pod) {}
	return []harness.PodOption{
		harness.In(namespace),
		harness.Image(pick(c, c.images...)),
		harness.CPU(pick(c, "100m", "100m", "100m", "100m", "250m", "500m")),
		harness.Annotation(lifetimeAnnotation, pick(c, "0s", "0s", "0s", "0s", "0s", "0s", "0s", "2s", "2s", "5s")),
		pick(c, none, harness.OfJob, harness.OfJob, harness.Submitter),
		pick(c, none, none, harness.Tolerates(harness.GPUResource), harness.Tolerates("")),
		pick(c, none, none, none, none, none, harness.Gated),
		pick(c, none, none, none, none, harness.DoNotDisrupt,
			harness.Annotation(harness.DoNotDisruptAnnotation, "3s"), harness.Annotation(harness.ServingAnnotation, "true")),
		// An evicted pod stays until the checker has seen it.
		func(pod *v1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(300)) },
	}
}
