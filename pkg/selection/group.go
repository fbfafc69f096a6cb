package selection

import "container/heap"

// groupKey is equal for nodes that every normalised score treats alike. Their order within a group
// therefore holds whatever the other candidates are, and only the best of each needs normalising.
type groupKey struct {
	relative rawScores
	spread   spreadKey
}

// group is a heap of fitting nodes, the best first.
type group struct {
	class      *class
	candidates []candidate
}

type candidate struct {
	score    int64
	tiebreak uint32
	slot     slot
}

func (c *class) admit(key groupKey, node candidate) {
	e := &c.entries[node.slot]
	t := &c.tiers[e.tier]
	ref, known := t.groupsByKey[key]
	if !known {
		if t.groupsByKey == nil {
			t.groupsByKey = map[groupKey]int32{}
		}
		ref = int32(len(c.groups))
		c.groups = append(c.groups, &group{class: c})
		t.groups, t.groupsByKey[key] = append(t.groups, c.groups[ref]), ref
	}
	g := c.groups[ref]
	e.verdict, e.ref, e.position = fits, ref, int32(len(g.candidates))
	g.candidates = append(g.candidates, node)
	heap.Fix(g, int(e.position))
}

func (c *class) reorder(at slot, score int64) {
	e := c.entries[at]
	g := c.groups[e.ref]
	if node := &g.candidates[e.position]; node.score != score {
		node.score = score
		heap.Fix(g, int(e.position))
	}
}

func (g *group) remove(position int) { heap.Remove(g, position) }

func (g *group) Len() int { return len(g.candidates) }

func (g *group) Less(i, j int) bool {
	a, b := &g.candidates[i], &g.candidates[j]
	return a.score > b.score || a.score == b.score && a.tiebreak > b.tiebreak
}

func (g *group) Swap(i, j int) {
	g.candidates[i], g.candidates[j] = g.candidates[j], g.candidates[i]
	g.class.entries[g.candidates[i].slot].position = int32(i)
	g.class.entries[g.candidates[j].slot].position = int32(j)
}

// Push and Pop carry no value, since boxing a candidate would allocate on the hottest path.
func (g *group) Push(any) {}

func (g *group) Pop() any {
	g.candidates = g.candidates[:len(g.candidates)-1]
	return nil
}
