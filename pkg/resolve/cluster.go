package resolve

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/maypok86/otter/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/platform"
)

// cluster holds the facts that inferences rest on: the nodes, and which images run on them.
type cluster struct {
	declared     []platform.Platform
	exempt       func(*v1.Pod) bool
	proofChanged func(proofKey)
	// synced is set once the first lists are in. Half a list would pass for a cluster of one platform.
	synced  atomic.Bool
	choices *otter.Cache[string, choices]

	mu    sync.RWMutex
	nodes map[platform.Platform]map[string]*v1.Node
	// generation counts the changes to the nodes' labels and lasting taints.
	generation uint64
	platformOf map[string]platform.Platform
	running    map[string]map[proofKey]int // Ready containers by node, which may not be known yet.
	proofs     map[proofKey]*proof
}

// proofKey has the namespace because another tenant's pod must not reveal or decide anything.
type proofKey struct{ namespace, image string }

// proof counts the Ready containers of an image on each platform.
type proof struct {
	counts map[platform.Platform]int
	set    platform.Set
}

func newCluster(declared []platform.Platform, exempt func(*v1.Pod) bool, proofChanged func(proofKey)) *cluster {
	return &cluster{
		declared: declared, exempt: exempt, proofChanged: proofChanged,
		choices:    otter.Must(&otter.Options[string, choices]{MaximumSize: maxMemos}),
		nodes:      map[platform.Platform]map[string]*v1.Node{},
		platformOf: map[string]platform.Platform{},
		running:    map[string]map[proofKey]int{},
		proofs:     map[proofKey]*proof{},
	}
}

func (c *cluster) watch(pods, nodes cache.SharedInformer) ([]cache.DoneChecker, error) {
	onPods, err := pods.AddEventHandler(onChange(c.podChanged))
	if err != nil {
		return nil, fmt.Errorf("watching pods: %w", err)
	}
	onNodes, err := nodes.AddEventHandler(onChange(c.nodeChanged))
	if err != nil {
		return nil, fmt.Errorf("watching nodes: %w", err)
	}
	return []cache.DoneChecker{onPods.HasSyncedChecker(), onNodes.HasSyncedChecker()}, nil
}

// onChange gives all three kinds of event to one function, with nil for the side that is absent.
func onChange[T any](changed func(before, after *T)) cache.ResourceEventHandler {
	typed := func(obj any) *T {
		if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = tombstone.Obj
		}
		value, _ := obj.(*T)
		return value
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { changed(nil, typed(obj)) },
		UpdateFunc: func(before, after any) { changed(typed(before), typed(after)) },
		DeleteFunc: func(obj any) { changed(typed(obj), nil) },
	}
}

func (c *cluster) podChanged(before, after *v1.Pod) {
	lost, gained := c.provenBy(before), c.provenBy(after)
	if len(lost)+len(gained) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Gains go first, so that an update that changes nothing never takes a count to zero.
	for _, key := range gained {
		c.countContainer(after.Spec.NodeName, key, 1)
	}
	for _, key := range lost {
		c.countContainer(before.Spec.NodeName, key, -1)
	}
}

// provenBy lists the images that a pod shows to run on its node. One that may be emulated shows nothing.
func (c *cluster) provenBy(pod *v1.Pod) []proofKey {
	if pod == nil || pod.Spec.NodeName == "" || !isReady(pod) || c.exempt(pod) {
		return nil
	}
	var keys []proofKey
	for container := range containers(pod) {
		keys = append(keys, proofKey{namespace: pod.Namespace, image: container.Image})
	}
	return keys
}

func (c *cluster) countContainer(node string, key proofKey, delta int) {
	if c.running[node] == nil {
		c.running[node] = map[proofKey]int{}
	}
	if add(c.running[node], key, delta); len(c.running[node]) == 0 {
		delete(c.running, node)
	}
	if p, known := c.platformOf[node]; known {
		c.countProof(key, p, delta)
	}
}

func (c *cluster) countProof(key proofKey, on platform.Platform, delta int) {
	if on.OS == "" || on.Arch == "" {
		return
	}
	p := c.proofs[key]
	if p == nil {
		p = &proof{counts: map[platform.Platform]int{}}
		c.proofs[key] = p
	}
	before := len(p.counts)
	if add(p.counts, on, delta); len(p.counts) == before {
		return
	}
	if p.set = platform.NewSet(slices.Collect(maps.Keys(p.counts))...); len(p.counts) == 0 {
		delete(c.proofs, key)
	}
	c.proofChanged(key)
}

// add changes a count and keeps no zero.
func add[K comparable](counts map[K]int, key K, delta int) {
	if counts[key] += delta; counts[key] == 0 {
		delete(counts, key)
	}
}

// proofOf gives "any" if there is no proof.
func (c *cluster) proofOf(key proofKey) platform.Set {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if p := c.proofs[key]; p != nil {
		return p.set
	}
	return platform.Set{}
}

func (c *cluster) nodeChanged(before, after *v1.Node) {
	if before != nil && after != nil && platform.OfNode(before) == platform.OfNode(after) &&
		maps.Equal(before.Labels, after.Labels) && slices.Equal(lastingTaints(before), lastingTaints(after)) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.generation++
	if after != nil { // Gains first, as for pods.
		c.countNode(after.Name, platform.OfNode(after), 1)
	}
	if before != nil {
		c.removeNode(before.Name)
	}
	if after != nil {
		c.addNode(after)
	}
}

func (c *cluster) countNode(name string, p platform.Platform, sign int) {
	for key, count := range c.running[name] {
		c.countProof(key, p, sign*count)
	}
}

func (c *cluster) removeNode(name string) {
	p := c.platformOf[name]
	c.countNode(name, p, -1)
	delete(c.platformOf, name)
	if delete(c.nodes[p], name); len(c.nodes[p]) == 0 {
		delete(c.nodes, p)
	}
}

// addNode keeps only what selectors and tolerations read.
func (c *cluster) addNode(node *v1.Node) {
	p := platform.OfNode(node)
	if c.nodes[p] == nil {
		c.nodes[p] = map[string]*v1.Node{}
	}
	kept := &v1.Node{Spec: v1.NodeSpec{Taints: lastingTaints(node)}}
	kept.Name, kept.Labels = node.Name, node.Labels
	c.nodes[p][node.Name] = kept
	c.platformOf[node.Name] = p
}

func (c *cluster) currentGeneration() uint64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.generation
}
