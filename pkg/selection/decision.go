package selection

import (
	"context"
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
	// filters are those that PreFilter did not skip. Of them, stockFilters are all but the Policy,
	// and roomFilters those that read the node's pods.
	filters, stockFilters, roomFilters []filter
	// direct is set when all of them can be called without the framework.
	direct    bool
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

	spread := d.profile.spread.subjectOf(d.pod)
	if obstacle := d.cacheObstacle(ctx, spread); obstacle != "" {
		count(pathSearch, obstacle)
		c, _ := d.class(nil)
		return d.search(ctx, d.partition(d.table.rotation(d.random), func(at slot) int { return int(c.entries[at].tier) }))
	}
	c, reason := d.class(spread)
	count(pathCache, reason)
	return d.chooseFromCache(ctx, c)
}

func (d *decision) prepare(ctx context.Context) error {
	var status *fwk.Status
	if d.ranking, status = d.profile.policy.Rank(ctx, d.state, d.pod); !status.IsSuccess() {
		return status.AsError()
	}
	skipped := d.state.GetSkipFilterPlugins()
	d.filters = without(d.profile.filters, func(f filter) bool { return skipped.Has(f.name) })
	d.stockFilters = without(d.filters, func(f filter) bool { return f.isPolicy })
	d.roomFilters = without(d.filters, func(f filter) bool { return !f.readsPods })
	d.direct = !slices.ContainsFunc(d.filters, func(f filter) bool { return f.plugin == nil })
	d.extended = slices.ContainsFunc(d.extenders, func(e fwk.Extender) bool {
		return (e.IsFilter() || e.IsPrioritizer()) && e.IsInterested(d.pod)
	})
	return nil
}

func without[T any](all []T, unwanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), unwanted)
}

// class finds the pod's class and brings it up to date, or starts one.
func (d *decision) class(spread *spreadSubject) (*class, string) {
	key := d.classKey(spread)
	if c, known := d.classes.Get(key); known && c.catchUp(d.ranking) {
		return c, reasonHit
	}
	c := newClass(d.table, d.tiers, d.ranking, spread.counts(), d.random)
	d.classes.Add(key, c)
	classCount.Set(float64(d.classes.Len()))
	return c, reasonNewClass
}

func (d *decision) tierOf(at slot) int { return d.ranking.Tier(d.table.rows[at].info) }

// sampleSize is how many fitting nodes to look for at a time.
func (d *decision) sampleSize() int {
	if !d.profile.HasScorePlugins() && !d.extended {
		return 1
	}
	return d.profile.sampleSize(d.table.size())
}

// filterAlone runs filters on a node as it is, without the pods that are nominated to it. It calls
// them directly, because the framework's bookkeeping costs more than they do.
func (d *decision) filterAlone(ctx context.Context, filters []filter, node fwk.NodeInfo) *fwk.Status {
	for i := range filters {
		if status := filters[i].plugin.Filter(ctx, d.state, d.pod, node); !status.IsSuccess() {
			return status.WithPlugin(filters[i].name)
		}
	}
	return nil
}

// filtersFor leaves the Policy out where the tier already says that it accepts the node.
func (d *decision) filtersFor(tier int) []filter {
	if tier == d.tiers-1 {
		return d.filters
	}
	return d.stockFilters
}

// filterFully is the framework's own verdict.
func (d *decision) filterFully(ctx context.Context, node fwk.NodeInfo) *fwk.Status {
	return d.profile.RunFilterPluginsWithNominatedPods(ctx, d.state, d.pod, node)
}

func (d *decision) hasNominees(at slot) bool {
	return len(d.profile.NominatedPodsForNode(d.table.rows[at].name)) > 0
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
