package selection

import (
	"unique"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
)

// spreadSubject says which pods are a pod's siblings, and on which nodes they count for a zone.
type spreadSubject struct {
	namespace string
	selector  labels.Selector
	affinity  nodeaffinity.RequiredNodeAffinity
}

// spreadCounts holds how many siblings each node and zone has. A nil one counts nothing.
type spreadCounts struct {
	subject *spreadSubject
	// wanted is in the mark of every sibling.
	wanted mark
	onNode map[slot]holding
	inZone map[string]int
	// copies is one sibling many times over, to stand for all that a zone has.
	copies []fwk.PodInfo
}

type holding struct {
	siblings int
	zone     string
	// counted is how many of them were added to the zone.
	counted int
}

// spreadKey is equal for nodes that default spreading scores alike.
type spreadKey struct {
	topology
	siblings int
}

// topology is what default spreading reads from a Node.
type topology struct {
	zone             string
	hasZone, hasHost bool
}

func topologyOf(node *v1.Node) topology {
	zone, hasZone := node.Labels[v1.LabelTopologyZone]
	_, hasHost := node.Labels[v1.LabelHostname]
	// Interned, so that a key is hashed and compared without a trip to the node's memory.
	return topology{zone: unique.Make(zone).Value(), hasZone: hasZone, hasHost: hasHost}
}

func (s *spreadSubject) counts() *spreadCounts {
	if s == nil {
		return nil
	}
	return &spreadCounts{subject: s, wanted: markOfSelector(s.namespace, s.selector), onNode: map[slot]holding{}, inZone: map[string]int{}}
}

func (c *spreadCounts) recount(at slot, r *row) {
	if c == nil {
		return
	}
	if before, held := c.onNode[at]; held {
		c.inZone[before.zone] -= before.counted
		delete(c.onNode, at)
	}
	if r.info == nil {
		return
	}
	var now holding
	for info := range r.podsMarked(c.wanted) {
		pod := info.GetPod()
		if pod.Namespace == c.subject.namespace && pod.DeletionTimestamp == nil && c.subject.selector.Matches(labels.Set(pod.Labels)) {
			if now.siblings++; c.copies == nil {
				c.copies = []fwk.PodInfo{info}
			}
		}
	}
	if now.siblings == 0 {
		return
	}
	if eligible, _ := c.subject.affinity.Match(r.object); eligible {
		now.zone, now.counted = r.topology.zone, now.siblings
		c.inZone[now.zone] += now.counted
	}
	c.onNode[at] = now
}

func (c *spreadCounts) keyOf(at slot, r *row) spreadKey {
	if c == nil {
		return spreadKey{}
	}
	return spreadKey{topology: r.topology, siblings: c.onNode[at].siblings}
}

// zoneNodes gives one of the candidates for each of their zones, holding all of that zone's siblings.
func (c *spreadCounts) zoneNodes(candidates []fwk.NodeInfo) []fwk.NodeInfo {
	var nodes []fwk.NodeInfo
	seen := sets.New[string]()
	for _, node := range candidates {
		zone := node.Node().Labels[v1.LabelTopologyZone]
		if seen.Has(zone) {
			continue
		}
		seen.Insert(zone)
		for len(c.copies) < c.inZone[zone] {
			c.copies = append(c.copies, c.copies[0])
		}
		nodes = append(nodes, zoneNode{NodeInfo: node, pods: c.copies[:c.inZone[zone]]})
	}
	return nodes
}

type zoneNode struct {
	fwk.NodeInfo
	pods []fwk.PodInfo
}

func (n zoneNode) GetPods() []fwk.PodInfo { return n.pods }
