package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/placement"
	"github.com/berth-scheduler/berth/pkg/resolve"
	"github.com/berth-scheduler/berth/pkg/schedconfig"
	"github.com/berth-scheduler/berth/pkg/server"
)

// contender is a scheduler's profile. Without the Berth plugin, the stock function chooses.
type contender struct{ name, profile string }

const withoutBerth = "plugins: {multiPoint: {disabled: [{name: Berth}]}}"

var (
	stock         = contender{"stock", withoutBerth}
	mostAllocated = contender{"stock with MostAllocated", withoutBerth + ", pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]"}
	berth         = contender{"Berth", ""}
	contenders    = []contender{stock, mostAllocated, berth}
)

// size is CPU in thousandths of a core, and memory in MiB.
type size struct{ milliCPU, memory int64 }

func (s size) holds(other size) bool { return s.milliCPU >= other.milliCPU && s.memory >= other.memory }
func (s size) plus(other size) size {
	return size{s.milliCPU + other.milliCPU, s.memory + other.memory}
}
func (s size) minus(other size) size {
	return size{s.milliCPU - other.milliCPU, s.memory - other.memory}
}

func (s size) resources() v1.ResourceList {
	return v1.ResourceList{
		v1.ResourceCPU:    *resource.NewMilliQuantity(s.milliCPU, resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity(s.memory<<20, resource.BinarySI),
	}
}

// task is a pod's work; it ends at a minute of the day.
type task struct {
	size
	pinning bool
	end     int
	pod     *v1.Pod
}

type node struct {
	object         *v1.Node
	capacity, free size
	tasks          []*task
}

func (n *node) pinned() bool {
	return slices.ContainsFunc(n.tasks, func(t *task) bool { return t.pinning })
}

// cost is what a cluster holds at a moment, or over time.
type cost struct{ nodes, cores, pinnedNodes, pinnedIdleCores float64 }

func (c *cost) add(other cost, weight float64) {
	c.nodes += other.nodes * weight
	c.cores += other.cores * weight
	c.pinnedNodes += other.pinnedNodes * weight
	c.pinnedIdleCores += other.pinnedIdleCores * weight
}

// cluster keeps its own books, so that the costs do not rest on the code under test.
type cluster struct {
	sched    *scheduler.Scheduler
	snapshot *cache.Snapshot
	nodes    map[string]*node
	serial   int
}

var quiet klog.Logger

func newCluster(ctx context.Context, c contender, seed uint64) (*cluster, error) {
	loaded, err := schedconfig.Parse(strings.NewReader(
		"{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, parallelism: 1, profiles: [{" + c.profile + "}]}"))
	if err != nil {
		return nil, err
	}
	client, snapshot := fake.NewSimpleClientset(), cache.NewEmptySnapshot()
	sched, err := server.NewScheduler(ctx, loaded.Scheduler, server.Cluster{
		Client: client, Informers: informers.NewSharedInformerFactory(client, 0),
		Recorders: func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
	}, seed, scheduler.WithNodeInfoSnapshot(snapshot))
	return &cluster{sched: sched, snapshot: snapshot, nodes: map[string]*node{}}, err
}

func (c *cluster) name() string {
	c.serial++
	return fmt.Sprintf("%07d", c.serial)
}

func (c *cluster) addNode(cores int64) *node {
	capacity := size{1000 * cores, 4096 * cores}
	object := &v1.Node{Name: c.name(), Status: v1.NodeStatus{Allocatable: capacity.resources()}}
	object.Status.Allocatable[v1.ResourcePods] = resource.MustParse("110")
	c.nodes[object.Name] = &node{object: object, capacity: capacity, free: capacity}
	c.sched.Cache.AddNode(quiet, object)
	return c.nodes[object.Name]
}

func (c *cluster) sortedNodes() []*node {
	return slices.SortedFunc(maps.Values(c.nodes), func(a, b *node) int { return strings.Compare(a.object.Name, b.object.Name) })
}

func (c *cluster) podFor(t *task) *v1.Pod {
	name := c.name()
	pod := &v1.Pod{
		Name: name, UID: types.UID(name), Annotations: map[string]string{resolve.Annotation: "any"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Controller: new(true)}},
		Spec:            v1.PodSpec{Containers: []v1.Container{{Image: "work", Resources: v1.ResourceRequirements{Requests: t.resources()}}}},
	}
	if t.pinning {
		pod.Annotations[placement.DoNotDisrupt] = "true"
	}
	return pod
}

// schedule reports false if the task fits nowhere.
func (c *cluster) schedule(ctx context.Context, t *task) (bool, error) {
	if err := c.sched.Cache.UpdateSnapshot(quiet, c.snapshot); err != nil {
		return false, err
	}
	info, err := framework.NewPodInfo(c.podFor(t))
	if err != nil {
		return false, err
	}
	result, err := c.sched.SchedulePod(ctx, c.sched.Profiles[schedconfig.DefaultName], framework.NewCycleState(), &framework.QueuedPodInfo{PodInfo: info})
	if _, full := errors.AsType[*framework.FitError](err); full || errors.Is(err, scheduler.ErrNoNodesAvailable) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, c.put(t, c.nodes[result.SuggestedHost])
}

func (c *cluster) put(t *task, n *node) error {
	t.pod = c.podFor(t)
	t.pod.Spec.NodeName = n.object.Name
	n.tasks, n.free = append(n.tasks, t), n.free.minus(t.size)
	return c.sched.Cache.AddPod(quiet, t.pod)
}

// evict removes the node's tasks that match, and returns them.
func (c *cluster) evict(n *node, matches func(*task) bool) ([]*task, error) {
	var evicted []*task
	var errs []error
	n.tasks = slices.DeleteFunc(n.tasks, func(t *task) bool {
		if !matches(t) {
			return false
		}
		evicted, n.free, errs = append(evicted, t), n.free.plus(t.size), append(errs, c.sched.Cache.RemovePod(quiet, t.pod))
		return true
	})
	return evicted, errors.Join(errs...)
}

func (c *cluster) finish(minute int) error {
	for _, n := range c.sortedNodes() {
		if _, err := c.evict(n, func(t *task) bool { return t.end <= minute }); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) cost() cost {
	var total cost
	for _, n := range c.sortedNodes() {
		total.nodes++
		total.cores += float64(n.capacity.milliCPU) / 1000
		if n.pinned() {
			total.pinnedNodes++
			total.pinnedIdleCores += float64(n.free.milliCPU) / 1000
		}
	}
	return total
}
