package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

var oneCore = size{1000, 2048}

type scenario struct {
	*testing.T
	*cluster
}

func newScenario(t *testing.T, c contender) scenario {
	t.Helper()
	cluster, err := newCluster(t.Context(), c, 1)
	if err != nil {
		t.Fatal(err)
	}
	return scenario{t, cluster}
}

func (s scenario) nodeWith(cores, used int64, first *task) *node {
	n := s.addNode(cores)
	for _, t := range []*task{first, {size: size{1000 * used, 2048 * used}, end: math.MaxInt}} {
		if t == nil {
			continue
		}
		if err := s.put(t, n); err != nil {
			s.Fatal(err)
		}
	}
	return n
}

func (s scenario) submitPinning(end int) {
	if placed, err := s.schedule(s.Context(), &task{size: oneCore, pinning: true, end: end}); !placed {
		s.Fatalf("the pod was not placed: %v", err)
	}
}

func TestABurstPinsFewNodes(t *testing.T) {
	for _, nodes := range []int{200, 5000} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			run := func(c contender) cost {
				s, random := newScenario(t, c), rand.New(rand.NewPCG(101, 0))
				for range nodes {
					cores := nodeCores[random.IntN(len(nodeCores))]
					s.nodeWith(cores, cores*(20+random.Int64N(60))/100, nil)
				}
				for range 120 {
					s.submitPinning(math.MaxInt)
				}
				return s.cost()
			}
			theirs, ours := run(stock), run(berth)
			t.Logf("stock %+v, Berth %+v", theirs, ours)
			if ours.pinnedNodes > theirs.pinnedNodes/2 || ours.pinnedIdleCores > theirs.pinnedIdleCores/10 {
				t.Error("want at most half of stock's pinned nodes, and a tenth of its idle cores")
			}
		})
	}
}

func TestATrickleLetsAnUnderusedNodeGo(t *testing.T) {
	for name, tc := range map[string]struct{ cores, used int64 }{"underused": {16, 2}, "huge": {96, 0}} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, berth)
			held := s.nodeWith(tc.cores, tc.used, &task{size: oneCore, pinning: true, end: 5})
			for range 5 {
				s.nodeWith(16, 8, nil)
			}
			for minute := range 30 {
				if err := s.finish(minute); err != nil {
					t.Fatal(err)
				}
				s.submitPinning(minute + 5)
				if minute >= 5 && held.pinned() {
					t.Fatalf("the node is still pinned at minute %d", minute)
				}
			}
		})
	}
}
