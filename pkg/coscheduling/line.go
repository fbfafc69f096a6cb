package coscheduling

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// patience is how long a gang lets better-ranked gangs fail ahead of it.
const patience = 10 * time.Second

// rank orders gangs for the turn.
type rank struct {
	partial  bool // some members are bound already, so the rest are overdue
	priority int32
	since    time.Time // its creation, or its last failure
}

func (g *gang) rank() rank {
	r := rank{partial: g.placed() > 0, priority: g.priority, since: g.setback.at}
	if r.since.IsZero() {
		r.since = g.group.CreationTimestamp.Time
	}
	return r
}

// place is a gang's entry in the line. It keeps the rank that it was sorted in by.
type place struct {
	gang   *gang
	rank   rank
	joined time.Time
}

func comparePlaces(a, b *place) int {
	if a.rank.partial != b.rank.partial {
		if a.rank.partial {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(b.rank.priority, a.rank.priority), a.rank.since.Compare(b.rank.since), compareNames(a.gang, b.gang))
}

func compareNames(a, b *gang) int {
	return cmp.Or(strings.Compare(a.name.Namespace, b.name.Namespace), strings.Compare(a.name.Name, b.name.Name))
}

// line is the gangs that are ready for the turn, best first.
type line struct {
	places []*place
	// afterFailure is set while the last turn ended without quorum.
	afterFailure bool
}

func (l *line) join(g *gang, now time.Time) {
	p := &place{gang: g, rank: g.rank(), joined: now}
	if g.place != nil {
		if g.place.rank == p.rank {
			return
		}
		p.joined = g.place.joined
		l.leave(g)
	}
	i, _ := slices.BinarySearchFunc(l.places, p, comparePlaces)
	l.places, g.place = slices.Insert(l.places, i, p), p
}

func (l *line) leave(g *gang) {
	if g.place != nil {
		i, _ := slices.BinarySearchFunc(l.places, g.place, comparePlaces)
		l.places, g.place = slices.Delete(l.places, i, i+1), nil
	}
}

// next picks from a line that is not empty: the best gang or, after a failure, one that is owed
// the turn for its long wait. Otherwise high-priority gangs that never fit could keep the turn
// among themselves.
func (l *line) next(now time.Time) (g *gang, owed bool) {
	if l.afterFailure {
		first := slices.MinFunc(l.places, func(a, b *place) int { return a.joined.Compare(b.joined) })
		if now.Sub(first.joined) >= patience {
			return first.gang, true
		}
	}
	return l.places[0].gang, false
}

// outranks reports whether the head of a line that is not empty should go before a gang.
func (l *line) outranks(g *gang) bool {
	return comparePlaces(l.places[0], &place{gang: g, rank: g.rank()}) < 0
}
