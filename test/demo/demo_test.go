package main

import (
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/test/demo/scenario"
)

type summary struct{ Problems, Evicted sets.Set[string] }

func summarize(placements []scenario.Placement) summary {
	s := summary{sets.New[string](), sets.New[string]()}
	for _, p := range placements {
		if p.Problem != "" {
			s.Problems.Insert(p.Problem)
		}
		if p.Evicted {
			s.Evicted.Insert(p.Workload.Name)
		}
	}
	return s
}

func TestStockMakesEveryMistakeAndBerthNone(t *testing.T) {
	result, err := compare(t.Context(), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var table strings.Builder
	if err := result.print(&table); err != nil {
		t.Fatal(err)
	}
	t.Log(table.String())

	all := sets.New(scenario.WrongArchitecture, scenario.NodeGoingAway, scenario.IdleGPU, scenario.OnSpot, scenario.Preempted)
	if diff := cmp.Diff(summary{all, sets.New("finetune")}, summarize(result.stock)); diff != "" {
		t.Errorf("kube-scheduler (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(summary{sets.New[string](), sets.New("notebook")}, summarize(result.berth)); diff != "" {
		t.Errorf("Berth (-want +got):\n%s", diff)
	}
	if want := "0 of 13 pods\n"; !strings.HasSuffix(table.String(), want) {
		t.Errorf("the table does not end in %q", want)
	}
}
