package plugin

import (
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/placement"
)

// nodeCache keeps what was read from each node, as many pods ask about a node between two changes.
type nodeCache struct {
	mutex   sync.RWMutex
	entries map[string]nodeEntry
	// byObject spares the hottest lookup the cache misses of reading a name.
	byObject map[*v1.Node]*placement.Node
}

type nodeEntry struct {
	object     *v1.Node
	generation int64
	load       *placement.Load
}

// Pinned reports whether pods hold the node against an autoscaler, and when that next changes
// without any event; zero if never.
func (pl *Plugin) Pinned(node fwk.NodeInfo) (bool, time.Time) {
	load := pl.nodes.load(node, pl.clock.Now)
	return load.Pins > 0, load.Until
}

func (c *nodeCache) facts(node *v1.Node) *placement.Node {
	c.mutex.RLock()
	facts, known := c.byObject[node]
	c.mutex.RUnlock()
	if known {
		return facts
	}
	facts = placement.NewNode(node)
	c.update(node.Name, func(e *nodeEntry) {
		delete(c.byObject, e.object)
		e.object, c.byObject[node] = node, facts
	})
	return facts
}

func (c *nodeCache) load(node fwk.NodeInfo, now func() time.Time) placement.Load {
	name, generation := node.Node().Name, node.GetGeneration()
	if e := c.get(name); e.load != nil && e.generation == generation && (e.load.Until.IsZero() || now().Before(e.load.Until)) {
		return *e.load
	}
	load := placement.LoadOf(node, now())
	c.update(name, func(e *nodeEntry) { e.generation, e.load = generation, &load })
	return load
}

// prune starts afresh once most entries are for nodes that are gone.
func (c *nodeCache) prune(nodes int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.entries) > 2*nodes {
		c.entries, c.byObject = nil, nil
	}
}

func (c *nodeCache) get(name string) nodeEntry {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return c.entries[name]
}

func (c *nodeCache) update(name string, change func(*nodeEntry)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.entries == nil {
		c.entries, c.byObject = map[string]nodeEntry{}, map[*v1.Node]*placement.Node{}
	}
	e := c.entries[name]
	change(&e)
	c.entries[name] = e
}
