package selection

// tiering holds what follows from the Node objects alone. Classes that differ only in their requests
// and images share one.
type tiering struct {
	// position is how far the table's log has been applied.
	position  int
	standings []standing
}

type standing struct {
	tier uint8
	// admitted is set, with relative, once the node has passed the filters of reachObject.
	admitted bool
	relative rawScores
}

// tiering finds the pod's, and brings it up to date.
func (d *decision) tiering(key string) []standing {
	t, known := d.tierings.Get(key)
	if !known {
		t = &tiering{position: -1}
		d.tierings.Add(key, t)
	}
	t.standings = append(t.standings, make([]standing, len(d.table.rows)-len(t.standings))...)
	rank := func(at slot) {
		if d.table.rows[at].info != nil {
			t.standings[at] = standing{tier: uint8(d.tierOf(at))}
		}
	}
	if changes, complete := d.table.since(t.position); complete {
		for _, ch := range changes {
			if ch.object {
				rank(ch.slot)
			}
		}
	} else {
		for at := range t.standings {
			rank(slot(at))
		}
	}
	t.position = d.table.position()
	return t.standings
}

func (d *decision) tierOf(at slot) int { return d.ranking.Tier(d.table.rows[at].info) }
