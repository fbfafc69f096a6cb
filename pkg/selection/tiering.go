package selection

// tiering holds every node's tier. Classes that differ only in their requests and images share one.
type tiering struct {
	// position is how far the table's log has been applied.
	position int
	tiers    []uint8
}

// tiering finds the pod's, and brings it up to date.
func (d *decision) tiering(key string) []uint8 {
	t, known := d.tierings.Get(key)
	if !known {
		t = &tiering{position: -1}
		d.tierings.Add(key, t)
	}
	t.tiers = append(t.tiers, make([]uint8, len(d.table.rows)-len(t.tiers))...)
	rank := func(at slot) {
		if d.table.rows[at].info != nil {
			t.tiers[at] = uint8(d.tierOf(at))
		}
	}
	if changes, complete := d.table.since(t.position); complete {
		for _, ch := range changes {
			if ch.object {
				rank(ch.slot)
			}
		}
	} else {
		for at := range t.tiers {
			rank(slot(at))
		}
	}
	t.position = d.table.position()
	return t.tiers
}

func (d *decision) tierOf(at slot) int { return d.ranking.Tier(d.table.rows[at].info) }
