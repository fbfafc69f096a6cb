package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRaceRepeatsTheBetterOfStock(t *testing.T) {
	costs := map[contender][]float64{stock: {90}, batching: {40, 60, 100}, berth: {4, 5, 5}}
	r, err := runRace(3, func(cost float64) float64 { return cost }, func(c contender) (float64, error) {
		cost := costs[c][0]
		costs[c] = costs[c][1:]
		return cost, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	same := func(cost float64) float64 { return cost }
	got := append(r.medians(same), r.of(r.baseline, same).over(r.of(berth, same)))
	if diff := cmp.Diff([]string{"90.0", "**60.0**", "5.00", "12.0x (10.0–20.0)"}, got); diff != "" {
		t.Errorf("cells (-want +got):\n%s", diff)
	}
}

// A run fails if any pod is misplaced, so a row shows that its workload works.
func TestEveryWorkloadRunsInProcess(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), []string{"--mode=inprocess", "--sizes=100", "--repeats=1", "--stock-time=20ms"}, &out); err != nil {
		t.Fatal(err)
	}
	for _, w := range workloads {
		if !strings.Contains(out.String(), "| "+w.title+" | 100 |") {
			t.Errorf("no row for %s in:\n%s", w.name, &out)
		}
	}
}
