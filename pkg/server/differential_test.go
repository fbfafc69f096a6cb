package server

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/plugin"
)

// verdicts is what the framework says of every node when nothing is cached or sampled.
type verdicts struct {
	state    fwk.CycleState
	bestTier []fwk.NodeInfo
	refusals map[string]string
	plugins  sets.Set[string]
}

func describeStatus(s *fwk.Status) string { return fmt.Sprint(s.Code(), s.Plugin(), s.Reasons()) }

func (w *world) judge(pod *v1.Pod) verdicts {
	v := verdicts{state: framework.NewCycleState(), refusals: map[string]string{}, plugins: sets.New[string]()}
	named, status, narrowers := w.profile.RunPreFilterPlugins(w.ctx, v.state, pod)
	v.plugins = v.plugins.Union(narrowers)
	w.must(status.AsError())
	berth := plugin.Of(w.profile)
	w.must(berth.AfterPreFilters(w.ctx, v.state, pod).AsError())
	nodes, err := w.snapshot.List()
	w.must(err)
	byTier := map[int][]fwk.NodeInfo{}
	for _, node := range nodes {
		nominated := node.Node().Name == pod.Status.NominatedNodeName
		if !nominated && !named.AllNodes() && !named.NodeNames.Has(node.Node().Name) {
			continue
		}
		if status := w.profile.RunFilterPluginsWithNominatedPods(w.ctx, v.state, pod, node); !status.IsSuccess() {
			v.refusals[node.Node().Name] = describeStatus(status)
			v.plugins.Insert(status.Plugin())
		} else if nominated {
			byTier[-1] = []fwk.NodeInfo{node}
		} else {
			tier := berth.Cycle(v.state, pod).Tier(node)
			byTier[tier] = append(byTier[tier], node)
		}
	}
	if len(byTier) > 0 {
		v.bestTier = byTier[slices.Min(slices.Collect(maps.Keys(byTier)))]
	}
	return v
}

func (w *world) totals(v verdicts, pod *v1.Pod) map[string]int64 {
	w.must(w.profile.RunPreScorePlugins(w.ctx, v.state, pod, v.bestTier).AsError())
	scores, status := w.profile.RunScorePlugins(w.ctx, v.state, pod, v.bestTier)
	w.must(status.AsError())
	totals := map[string]int64{}
	for _, score := range scores {
		totals[score.Name] = score.TotalScore
	}
	return totals
}

// scheduleAndCheck holds a decision to the verdicts, and gives the chosen node's total among all.
func (w *world) scheduleAndCheck(pod *v1.Pod) (string, verdicts, map[string]int64) {
	result, err := w.schedule(pod)
	want := w.judge(pod)
	if fitErr, refused := errors.AsType[*framework.FitError](err); refused {
		if len(want.bestTier) > 0 {
			w.Fatalf("%s was refused, but fits %s: %v", pod.Name, want.bestTier[0].Node().Name, err)
		}
		got := map[string]string{}
		fitErr.Diagnosis.NodeToStatus.ForEachExplicitNode(func(name string, s *fwk.Status) { got[name] = describeStatus(s) })
		if diff := cmp.Diff(want.refusals, got) + cmp.Diff(want.plugins, fitErr.Diagnosis.UnschedulablePlugins); diff != "" {
			w.Fatalf("%s was refused for other reasons (-want +got):\n%s", pod.Name, diff)
		}
		return "", want, nil
	}
	w.must(err)
	totals := w.totals(want, pod)
	if _, ok := totals[result.SuggestedHost]; !ok {
		w.Fatalf("%s got %s, which is not a fitting node of the best tier (%s)", pod.Name, result.SuggestedHost, want.refusals[result.SuggestedHost])
	}
	w.bind(pod, result.SuggestedHost)
	return result.SuggestedHost, want, totals
}

var differentialConfigs = []string{
	"",
	"profiles: [{pluginConfig: [{name: Berth, args: {taints: {policy: Require}, preferredArchitectures: [arm64]}}]}]",
	"profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}], plugins: {preFilter: {disabled: [{name: Berth}]}}}]",
	"profiles: [{pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List, defaultConstraints: [{maxSkew: 1, topologyKey: pool, whenUnsatisfiable: ScheduleAnyway}]}}]}]",
	"profiles: [{plugins: {score: {disabled: [{name: '*'}]}}}]",
}

func TestDecisionsMatchTheUncachedFramework(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, seed+1, differentialConfigs[seed%5])
			// Below 100 nodes nothing is sampled, so the choice must be the very best.
			size := []int{5, 25, 70, 25, 70, 400}[seed/5]
			for range size {
				w.addNode(w.randomNode())
			}
			shapes := w.randomShapes(14, seed%2 == 1)
			for range 400 {
				for range w.random.IntN(3) {
					w.disturb(shapes)
				}
				pod := w.instance(pick(w, shapes...))
				if w.oneIn(25) {
					pod.Status.NominatedNodeName = pick(w, w.nodes...).Name
				}
				node, _, totals := w.scheduleAndCheck(pod)
				if node != "" && len(w.nodes) < 100 {
					if best := slices.Max(slices.Collect(maps.Values(totals))); totals[node] != best {
						t.Fatalf("%s got %s with %d points, but the best has %d", pod.Name, node, totals[node], best)
					}
				}
			}
		})
	}
}

func TestChoicesScoreNoLowerThanASampleOfStocksSize(t *testing.T) {
	const nodes, sample, pods = 1500, 1500 * (50 - 1500/125) / 100, 400
	w := newWorld(t, 1, "")
	for range nodes {
		node := w.randomNode()
		node.Labels[v1.LabelArchStable], node.Spec = "amd64", v1.NodeSpec{}
		w.addNode(node)
	}
	shapes := w.randomShapes(10, false)
	for range 2 * nodes {
		w.bind(w.instance(shapes[0]), pick(w, w.nodes...).Name)
	}
	var chosen, sampled int64
	for range pods {
		node, v, totals := w.scheduleAndCheck(w.instance(pick(w, shapes...)))
		if node == "" {
			continue
		}
		var best int64
		for _, i := range w.random.Perm(len(v.bestTier))[:min(sample, len(v.bestTier))] {
			best = max(best, totals[v.bestTier[i].Node().Name])
		}
		chosen, sampled = chosen+totals[node], sampled+best
	}
	if chosen == 0 || chosen < sampled {
		t.Errorf("the choices have %d points in all, and the best of each sample %d", chosen, sampled)
	}
}

func TestASeedRepeatsTheChoices(t *testing.T) {
	run := func(seed uint64) []string {
		w := newWorld(t, seed, "")
		w.random = newWorld(t, 1, "").random
		for range 300 {
			w.addNode(w.randomNode())
		}
		shapes := w.randomShapes(10, true)
		var nodes []string
		for range 100 {
			node, _, _ := w.scheduleAndCheck(w.instance(pick(w, shapes...)))
			nodes = append(nodes, node)
		}
		return nodes
	}
	first := run(1)
	if diff := cmp.Diff(first, run(1)); diff != "" {
		t.Errorf("the same seed chose otherwise:\n%s", diff)
	}
	if slices.Equal(first, run(2)) {
		t.Error("another seed broke every tie the same way")
	}
}
