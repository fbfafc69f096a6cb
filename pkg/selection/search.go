package selection

import (
	"context"
	"errors"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
)

// minBatch keeps a fan-out over goroutines worth its cost.
const minBatch = 64

// partition sorts nodes into tiers, with the pinned ones first for a pod that seeks them.
func (d *decision) partition(nodes iter.Seq[slot], tierOf func(slot) int) [][]slot {
	tiers, pinned := make([][]slot, d.tiers), make([][]slot, d.tiers)
	seeksPinned := d.ranking.SeeksPinned()
	for at := range nodes {
		into := tiers
		if seeksPinned && d.table.rows[at].pinned {
			into = pinned
		}
		tier := tierOf(at)
		into[tier] = append(into[tier], at)
	}
	for tier, first := range pinned {
		if len(first) > 0 {
			tiers[tier] = append(first, tiers[tier]...)
		}
	}
	return tiers
}

// search remembers nothing: in the best tier that has room, it filters until it has a sample, and
// scores that.
func (d *decision) search(ctx context.Context, tiers [][]slot) (scheduler.ScheduleResult, error) {
	var refusals []refusedNode
	for tier, remaining := range tiers {
		for len(remaining) > 0 {
			s, err := d.sample(ctx, d.forTier(&d.active, tier), remaining)
			if err != nil {
				return scheduler.ScheduleResult{}, err
			}
			remaining, refusals = s.remaining, append(refusals, s.refusals...)
			if len(s.fitting) == 0 {
				break
			}
			result, err := d.chooseAmong(ctx, s.fitting)
			fitErr, refused := errors.AsType[*framework.FitError](err)
			if !refused {
				return result, err
			}
			for _, node := range s.fitting {
				status := fitErr.Diagnosis.NodeToStatus.Get(node.Node().Name).Clone()
				refusals = append(refusals, refusedNode{node.Node().Name, status.WithPlugin(framework.ExtenderName)})
			}
		}
	}
	return scheduler.ScheduleResult{}, d.refused(diagnose(refusals))
}

// searchNamedNodes serves a pod that a PreFilter confined to some nodes, such as a DaemonSet's.
func (d *decision) searchNamedNodes(ctx context.Context) (scheduler.ScheduleResult, error) {
	var named []slot
	for _, name := range sets.List(d.preFilter.result.NodeNames) {
		if at, known := d.table.slots[name]; known {
			named = append(named, at)
		}
	}
	d.random.Shuffle(len(named), func(i, j int) { named[i], named[j] = named[j], named[i] })
	result, err := d.search(ctx, d.partition(slices.Values(named), d.tierOf))
	if isRefusal(err) {
		return d.handOver(ctx, d.preFilter) // Upstream words the reason for the other nodes.
	}
	return result, err
}

type refusedNode struct {
	name   string
	status *fwk.Status
}

type sample struct {
	fitting   []fwk.NodeInfo
	refusals  []refusedNode
	remaining []slot
}

func (d *decision) sample(ctx context.Context, filters []filter, nodes []slot) (sample, error) {
	wanted := d.sampleSize()
	for i := 0; d.ranking.SeeksPinned() && i < len(nodes) && d.table.rows[nodes[i]].pinned; i++ {
		wanted++
	}
	s := sample{remaining: nodes}
	for len(s.fitting) < wanted && len(s.remaining) > 0 {
		size := max(min(wanted, minBatch), wanted-len(s.fitting))
		if len(s.fitting) < minBatch {
			size = max(size, len(s.refusals)/2) // So that a nearly full cluster takes few batches.
		}
		batch := s.remaining[:min(len(s.remaining), size)]
		statuses := d.filterBatch(ctx, filters, batch)
		if err := ctx.Err(); err != nil {
			return s, err // The parallelizer skipped nodes, which would read as fitting.
		}
		for i := 0; i < len(batch) && len(s.fitting) < wanted; i++ {
			switch row := &d.table.rows[batch[i]]; {
			case statuses[i].IsSuccess():
				s.fitting = append(s.fitting, row.info)
			case statuses[i].IsRejected():
				s.refusals = append(s.refusals, refusedNode{row.name, statuses[i]})
			default:
				return s, filterError(statuses[i])
			}
			s.remaining = s.remaining[1:]
		}
	}
	return s, nil
}

func (d *decision) filterBatch(ctx context.Context, filters []filter, batch []slot) []*fwk.Status {
	d.evaluated += len(batch)
	statuses := make([]*fwk.Status, len(batch))
	d.profile.Parallelizer().Until(ctx, len(batch), func(i int) {
		if node := d.table.rows[batch[i]].info; d.direct && !d.hasNominees(batch[i]) {
			statuses[i] = d.filterAlone(ctx, filters, node)
		} else {
			statuses[i] = d.filterFully(ctx, node)
		}
	}, metrics.Filter)
	return statuses
}

// chooseAmong picks one of the fitting nodes. Only extenders can still refuse them all.
func (d *decision) chooseAmong(ctx context.Context, fitting []fwk.NodeInfo) (scheduler.ScheduleResult, error) {
	if d.extended {
		names := sets.New[string]()
		for _, node := range fitting {
			names.Insert(node.Node().Name)
		}
		return d.handOver(ctx, preFilterOutcome{result: &fwk.PreFilterResult{NodeNames: names}})
	}
	if len(fitting) == 1 {
		return d.chosen(fitting[0].Node().Name, 1), nil
	}
	if status := d.profile.RunPreScorePlugins(ctx, d.state, d.pod, fitting); !status.IsSuccess() {
		return scheduler.ScheduleResult{}, status.AsError()
	}
	node, err := d.best(ctx, d.state, fitting)
	return d.chosen(node, len(fitting)), err
}

func diagnose(refusals []refusedNode) framework.Diagnosis {
	var diagnosis framework.Diagnosis
	statuses := make(map[string]*fwk.Status, len(refusals))
	for _, refusal := range refusals {
		statuses[refusal.name] = refusal.status
		diagnosis.AddPluginStatus(refusal.status)
	}
	diagnosis.NodeToStatus = framework.NewNodeToStatus(statuses, fwk.NewStatus(fwk.UnschedulableAndUnresolvable))
	return diagnosis
}
