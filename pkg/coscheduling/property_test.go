package coscheduling

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/test/harness"
)

// randomGang has members that each fill a node.
type randomGang struct {
	size int
	same bool
}

// world is random arrivals and departures on two pools of nodes.
type world struct {
	*cluster
	random *rand.Rand
	nodes  map[string]int
	gangs  map[string]randomGang
}

func (w *world) step(i int) {
	name := fmt.Sprintf("p%03d", i)
	switch names := slices.Sorted(maps.Keys(w.gangs)); w.random.IntN(8) {
	case 0, 1, 2:
		g := randomGang{size: 1 + w.random.IntN(9), same: w.random.IntN(2) == 0}
		if g.same {
			w.addGroup(name, g.size, sameArchitecture)
		} else {
			w.addGroup(name, g.size)
		}
		// Priorities only order the gangs, as none has spare members to preempt with.
		w.addPods(name, g.size, of(name), harness.Priority(w.random.Int32N(2)))
		w.gangs[name] = g
	case 3:
		w.addPods("lone"+name, 1)
	case 4:
		w.deletePods("lone")
	case 5, 6:
		if len(names) > 0 {
			w.removeGang(names[w.random.IntN(len(names))])
		}
	case 7:
		w.pass(0)
		w.restart(func() {})
	}
}

func (w *world) removeGang(name string) {
	w.must(w.groups.SchedulingV1alpha1().PodGroups(namespace).Delete(w.t.Context(), name, metav1.DeleteOptions{}))
	w.deletePods(name)
	delete(w.gangs, name)
}

// check wants each gang whole, or else unbound and too large for the room that is left.
func (w *world) check() {
	used := w.boundTo("")
	amd, arm := w.nodes["amd"]-used["amd"], w.nodes["arm"]-used["arm"]
	for name, g := range w.gangs {
		room := amd + arm
		if g.same {
			room = max(amd, arm)
		}
		switch bound := w.bound(name); {
		case bound == 0 && g.size > room:
			w.wantPending(name)
		case bound != g.size:
			w.t.Fatalf("%s %+v has %d bound, with room for %d\n%s", name, g, bound, room, w.cluster)
		case g.same && len(w.boundTo(name)) > 1:
			w.t.Fatalf("%s spans %v", name, w.boundTo(name))
		}
	}
}

func TestRandomGangsBindWholeWheneverTheyFit(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inEachListing(t, func(c *cluster) {
				w := &world{cluster: c, random: rand.New(rand.NewPCG(seed, 0)), gangs: map[string]randomGang{}}
				w.nodes = map[string]int{"amd": 3 + w.random.IntN(6), "arm": 3 + w.random.IntN(6)}
				c.addNodes("amd", w.nodes["amd"])
				c.addNodes("arm", w.nodes["arm"], harness.Arm)
				for i := range 40 {
					if w.step(i); w.random.IntN(3) == 0 {
						c.pass(soon)
						w.check()
					}
				}
				for name := range w.gangs {
					w.removeGang(name)
				}
				c.pass(time.Second)
				if left := inspect(c, remembered); left > 0 {
					c.t.Errorf("%d records outlive their gangs", left)
				}
			})
		})
	}
}

func remembered(c *coordinator) int {
	n := len(c.gangs) + len(c.members) + len(c.sociable) + len(c.line.places) + len(c.toWake)
	if c.turn != nil {
		n++
	}
	return n
}
