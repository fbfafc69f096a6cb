package selection

import (
	"context"

	fwk "k8s.io/kube-scheduler/framework"
)

// scoring is the outcome of PreScore for a class's first pod, which holds for all its pods.
type scoring struct {
	state   fwk.CycleState
	scorers []classScorer
}

type classScorer struct {
	scorer
	state *lastRead
}

func (d *decision) preScoreClass(ctx context.Context) (*scoring, error) {
	// PodTopologySpread would walk the whole cluster, but skips a pod that nothing selects.
	anonymous, state := *d.pod, d.state.Clone()
	anonymous.Labels, anonymous.OwnerReferences = nil, nil
	if status := d.profile.RunPreScorePlugins(ctx, state, &anonymous, nil); !status.IsSuccess() {
		return nil, status.AsError()
	}
	skipped := state.GetSkipScorePlugins().Union(neighbourScores).Insert(claimScores...)
	state.SetSkipScorePlugins(skipped)
	result := &scoring{state: state}
	for _, s := range d.profile.scorers {
		if !skipped.Has(s.plugin.Name()) {
			result.scorers = append(result.scorers, classScorer{scorer: s, state: &lastRead{CycleState: state}})
		}
	}
	return result, nil
}

// absoluteScore is the weighted sum of the scores that are not normalised.
func (d *decision) absoluteScore(ctx context.Context, c *class, node fwk.NodeInfo) (int64, error) {
	var sum int64
	for _, s := range c.scoring.scorers {
		if s.relative < 0 {
			score, status := s.plugin.Score(ctx, s.state, d.pod, node)
			if !status.IsSuccess() {
				return 0, status.AsError()
			}
			sum += score * s.weight
		}
	}
	return sum, nil
}

// rawScores are the relativeScores before they are normalised: a count of taints and a sum of weights.
type rawScores [len(relativeScores)]int32

func (d *decision) rawScores(ctx context.Context, c *class, node fwk.NodeInfo) (rawScores, error) {
	var scores rawScores
	for _, s := range c.scoring.scorers {
		if s.relative >= 0 {
			score, status := s.plugin.Score(ctx, s.state, d.pod, node)
			if !status.IsSuccess() {
				return scores, status.AsError()
			}
			scores[s.relative] = int32(score)
		}
	}
	return scores, nil
}

// lastRead serves one plugin, which reads what its PreScore wrote again for every node. Finding that
// in the cycle's concurrent map costs a third of a score.
type lastRead struct {
	fwk.CycleState
	key  fwk.StateKey
	data fwk.StateData
}

func (r *lastRead) Read(key fwk.StateKey) (fwk.StateData, error) {
	if r.data != nil && key == r.key {
		return r.data, nil
	}
	data, err := r.CycleState.Read(key)
	r.key, r.data = key, data
	return data, err
}
