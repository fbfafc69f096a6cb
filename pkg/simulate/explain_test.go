package simulate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func explain(t *testing.T, target Target, documents ...string) (*Explanation, error) {
	t.Helper()
	return Explain(t.Context(), read(t, documents...), target, Options{Offline: true})
}

func TestExplainFindsItsPod(t *testing.T) {
	documents := []string{
		node("n1", 2, ""), job("j", 3, "1", anywhere, ""), pod("far", "0", "namespace: team,"+anywhere, "nodeName: n1,"),
		strings.TrimSuffix(pod("done", "1", "", ""), "}") + ", status: {phase: Succeeded}}",
	}
	for target, want := range map[Target]string{
		{Name: "j-1", Namespace: "default"}:                     "j-1 Placed",
		{Name: "pod/j-0", Namespace: "default"}:                 "j-0 Placed",
		{Name: "j", Namespace: "default"}:                       "j-2 Pending",
		{Name: "jobs.batch/j", Namespace: "default"}:            "j-2 Pending",
		{Name: "far", Namespace: "default", AnyNamespace: true}: "far Placed n1",
		{Name: "far", Namespace: "default"}:                     "pass -n with one of team",
		{Name: "deploy/j", Namespace: "default"}:                "no pod, or workload with pods, is named deploy/j",
		{Name: "done", Namespace: "default"}:                    "done has finished",
	} {
		x, err := explain(t, target, documents...)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(x.Name, " ", x.Status, " ", x.PreviousNode)
		}
		wantPhrases(t, got, want)
	}
}

func TestExplainShowsPinnedNodesAndTiers(t *testing.T) {
	x, err := explain(t, Target{Name: "j", Namespace: "default"},
		node("empty", 8, ""), node("pinned", 8, ""), node("gpu", 2, gpuTaint), pod("old", "4", protected, "nodeName: pinned,"), job("j", 1, "2", protected, tolerant))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range x.Candidates {
		got = append(got, fmt.Sprint(c.Node, " ", c.Tier, c.Pinned, c.IdleCores))
	}
	if diff := cmp.Diff([]string{"pinned 1 true 4", "empty 1 false 8", "gpu 3 false 2"}, got); diff != "" {
		t.Fatalf("node, tier, pinned and idle cores (-want +got):\n%s", diff)
	}
	if best, next := x.Candidates[0], x.Candidates[1]; best.Scores["Berth"] <= next.Scores["Berth"] || best.Scores["NodeResourcesFit"] >= next.Scores["NodeResourcesFit"] {
		t.Errorf("Berth should favour the pinned node, and NodeResourcesFit the empty one: %v, %v", best.Scores, next.Scores)
	}
}

func TestExplainAGangMember(t *testing.T) {
	for name, want := range map[string]string{"g-0": "Feasible 1", "g-2": "NodeResourcesFit"} {
		x, err := explain(t, Target{Name: name, Namespace: "default"}, node("n1", 5, ""), gang("g", 3, 3, "2", "", ""))
		if err != nil {
			t.Fatal(err)
		}
		wantPhrases(t, fmt.Sprint(x.Status, x.Reason, "Feasible ", x.Feasible, x.Refusals), "Pending", `PodGroup "g"`, "Insufficient cpu", want)
		if g := x.Gang; g.MinMember != 3 || g.Members != 3 || g.Placed != 0 {
			t.Errorf("got %+v, want none of 3 members placed", g)
		}
	}
}

func TestExplainSaysWhyAPodThatFitsStillWaits(t *testing.T) {
	const stored = "creationTimestamp: '2026-01-01T00:00:00Z'," + anywhere
	for document, want := range map[string]string{
		pod("p", "1", stored, "schedulingGates: [{name: berth/platform}],"):                                                      "run berth ungate",
		pod("p", "1", stored, "schedulerName: brth,"):                                                                            "check that the scheduler brth is running",
		strings.TrimSuffix(pod("p", "1", stored, ""), "}") + ", status: {conditions: [{type: PodScheduled, message: no room}]}}": "no room.",
	} {
		x, err := explain(t, Target{Name: "p", Namespace: "default"}, node("n1", 2, ""), document)
		if err != nil {
			t.Fatal(err)
		}
		wantPhrases(t, x.Node+" "+x.Observed, "n1", want)
	}
}
