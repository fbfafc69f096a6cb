package selection

import (
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// decision is the choice of a node for one pod.
type decision struct {
	*selector
	profile *profile
	state   fwk.CycleState
	queued  *framework.QueuedPodInfo
	pod     *v1.Pod

	preFilter preFilterOutcome
	ranking   Ranking
	standings []standing
	*filtering
	extended  bool
	evaluated int
}

func (d *decision) decide(ctx context.Context) (scheduler.ScheduleResult, error) {
	d.preFilter.result, d.preFilter.status, d.preFilter.narrowers = d.profile.RunPreFilterPlugins(ctx, d.state, d.pod)
	if !d.preFilter.status.IsSuccess() {
		count(pathStock, reasonPreFilter)
		return d.handOver(ctx, d.preFilter)
	}
	if err := d.prepare(ctx); err != nil {
		return scheduler.ScheduleResult{}, err
	}
	if at, nominated := d.table.slots[d.pod.Status.NominatedNodeName]; nominated {
		if result, err := d.search(ctx, d.partition(slices.Values([]slot{at}), d.tierOf)); !isRefusal(err) {
			count(pathSearch, reasonNominated)
			return result, err
		}
	}
	if !d.preFilter.result.AllNodes() {
		count(pathSearch, reasonNamedNodes)
		return d.searchNamedNodes(ctx)
	}

	tieringKey := d.tieringKey()
	d.standings = d.tiering(tieringKey)
	spread := d.profile.spread.subjectOf(d.pod)
	obstacle := d.cacheObstacle(ctx, spread)
	if obstacle == "" {
		c, reason := d.class(d.classKey(tieringKey, spread), spread)
		if result, err := d.chooseFromCache(ctx, c); !errors.Is(err, errInconclusive) {
			count(pathCache, reason)
			return result, err
		}
		obstacle = reasonInconclusive
	}
	count(pathSearch, obstacle)
	return d.search(ctx, d.partition(d.table.rotation(d.random), func(at slot) int { return int(d.standings[at].tier) }))
}

func (d *decision) prepare(ctx context.Context) error {
	var status *fwk.Status
	if d.ranking, status = d.profile.policy.Rank(ctx, d.state, d.pod); !status.IsSuccess() {
		return status.AsError()
	}
	d.filtering = d.profile.filteringWithout(d.state.GetSkipFilterPlugins())
	d.extended = slices.ContainsFunc(d.extenders, func(e fwk.Extender) bool {
		return (e.IsFilter() || e.IsPrioritizer()) && e.IsInterested(d.pod)
	})
	return nil
}

// class finds the pod's class and brings it up to date, or starts one.
func (d *decision) class(key string, spread *spreadSubject) (*class, string) {
	if c, known := d.classes.Get(key); known && c.catchUp(d.standings, d.sampleSize()) {
		return c, reasonHit
	}
	c := &class{
		table: d.table, position: d.table.position(), seeksPinned: d.ranking.SeeksPinned(),
		entries: make([]entry, len(d.standings)), tiers: make([]tier, d.tiers), spread: spread.counts(),
	}
	for at := range d.table.rotation(d.random) {
		c.forget(at, d.standings[at].tier)
	}
	d.classes.Add(key, c)
	classCount.Set(float64(d.classes.Len()))
	return c, reasonNewClass
}

// sampleSize is how many fitting nodes to look for at a time.
func (d *decision) sampleSize() int {
	if !d.profile.HasScorePlugins() && !d.extended {
		return 1
	}
	return d.profile.sampleSize(d.table.size())
}

// best scores nodes whose PreScore has run. Ties are random, or two schedulers would take the same node.
func (d *decision) best(ctx context.Context, state fwk.CycleState, nodes []fwk.NodeInfo) (string, error) {
	scores, status := d.profile.RunScorePlugins(ctx, state, d.pod, nodes)
	if !status.IsSuccess() {
		return "", status.AsError()
	}
	winner, ties := 0, 0
	for i := range scores {
		if scores[i].TotalScore > scores[winner].TotalScore {
			winner, ties = i, 1
		} else if scores[i].TotalScore == scores[winner].TotalScore {
			if ties++; d.random.IntN(ties) == 0 {
				winner = i
			}
		}
	}
	return nodes[winner].Node().Name, nil
}

func (d *decision) chosen(node string, fitting int) scheduler.ScheduleResult {
	return scheduler.ScheduleResult{SuggestedHost: node, EvaluatedNodes: max(d.evaluated, fitting), FeasibleNodes: fitting}
}

func (d *decision) refused(diagnosis framework.Diagnosis) error {
	return &framework.FitError{Pod: d.pod, NumAllNodes: d.table.size(), Diagnosis: diagnosis}
}
