package simulate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/gate"
	"github.com/berth-scheduler/berth/pkg/placement"
	"github.com/berth-scheduler/berth/pkg/resolve"
	"github.com/berth-scheduler/berth/pkg/simulate/input"
	"github.com/berth-scheduler/berth/pkg/simulate/workload"
)

// maxCandidates is how many of the best nodes are shown.
const maxCandidates = 5

// watch holds how the nodes stood at the last attempt of the pod being explained.
type watch struct {
	pod        *workload.Pod
	refusals   []Refusal
	feasible   int
	candidates []Candidate
}

func (w *watch) is(t *task) bool { return w != nil && w.pod == t.source }

// Explain runs the simulation that Simulate would, and tells how one pod fared. A running pod is placed afresh.
func Explain(ctx context.Context, objects *input.Set, target Target, options Options) (*Explanation, error) {
	ctx, stop := quietContext(ctx)
	defer stop()
	s, err := prepare(ctx, objects, options)
	if err != nil {
		return nil, err
	}
	pod, err := s.choose(ctx, target)
	if err != nil {
		return nil, err
	}
	if pod.Spec.NodeName != "" {
		s.cluster.Lift(pod)
	}
	s.leaveOutBacklog(pod)
	e, err := s.berth(ctx)
	if err != nil {
		return nil, err
	}
	e.watched = &watch{pod: pod}
	if err := e.run(ctx); err != nil {
		return nil, err
	}
	return e.explain(e.byUID[pod.UID]), nil
}

func (e *engine) explain(t *task) *Explanation {
	gang := e.gangOutcomes().of(t)
	x := &Explanation{
		APIVersion: APIVersion, Kind: "Explanation", Pod: t.outcome(gang), Observed: observed(t.source),
		SchedulerName: t.source.Spec.SchedulerName, Profile: t.profile.ProfileName(), Priority: corev1helpers.PodPriority(t.pod),
		Kinds:    t.profile.rules().Kinds(t.source.Pod, e.started).Names(),
		Refusals: e.watched.refusals, Feasible: e.watched.feasible, Candidates: e.watched.candidates, Preempts: e.victimsOf(t),
	}
	if gang != nil {
		x.Gang = &gang.Gang
	}
	if t.failure != nil {
		x.Preemption, x.Blockers = t.failure.preemption, t.failure.blockers
	}
	if berth := t.profile.berth; berth != nil {
		if images := berth.Resolver().Resolve(t.pod); images.State == resolve.Known {
			x.Platforms = images.Platforms.Strings()
		}
		for _, image := range berth.Resolver().Images(t.pod) {
			x.Images = append(x.Images, Image{Name: image.Name, Platforms: image.Platforms.Strings(), Source: image.Source, Problem: image.Problem})
		}
	}
	if placement.MistypedDoNotDisrupt(t.pod) {
		e.cluster.Objects.Note(`The pod's %s protects nothing: write exactly "true", or a duration such as "30m".`, placement.DoNotDisrupt)
	}
	x.Inputs = e.inputs()
	x.Missing = slices.DeleteFunc(x.Missing, func(m workload.Missing) bool { return !m.Concerns(t.source.Workload) })
	return x
}

// observed explains a stored pod that may wait in its cluster though it would fit.
func observed(pod *workload.Pod) string {
	if pod.CreationTimestamp.IsZero() || pod.Before != nil {
		return ""
	}
	if slices.Contains(pod.Spec.SchedulingGates, v1.PodSchedulingGate{Name: gate.Name}) {
		return "It waits at the gate " + gate.Name + ", which Berth lifts within seconds: check that Berth is running, or run berth ungate."
	}
	if _, condition := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); condition != nil && condition.Message != "" {
		return sentence(condition.Message)
	}
	return "No scheduler has reported on it: if that lasts, check that the scheduler " + pod.Spec.SchedulerName + " is running."
}

// survey runs the cycle's filters and scores on every node, where the scheduler took a sample.
func (e *engine) survey(ctx context.Context, t *task, state fwk.CycleState, chosen string) error {
	state = state.Clone()
	statuses := framework.NewNodeToStatus(map[string]*fwk.Status{}, nil)
	var feasible []fwk.NodeInfo
	for _, node := range e.nodes() {
		if status := t.profile.RunFilterPluginsWithNominatedPods(ctx, state, t.pod, node); status.IsSuccess() {
			feasible = append(feasible, node)
		} else {
			statuses.Set(node.Node().Name, status)
		}
	}
	candidates, err := e.rank(ctx, t, state, feasible)
	if i := slices.IndexFunc(candidates, func(c Candidate) bool { return c.Node == chosen }); i > 0 {
		first := candidates[i]
		candidates = slices.Insert(slices.Delete(candidates, i, i+1), 0, first)
	}
	*e.watched = watch{pod: t.source, refusals: e.refusals(t, statuses), feasible: len(feasible), candidates: candidates[:min(len(candidates), maxCandidates)]}
	return err
}

// rank scores nodes tier by tier, as scores are relative to the nodes that compete.
func (e *engine) rank(ctx context.Context, t *task, state fwk.CycleState, nodes []fwk.NodeInfo) ([]Candidate, error) {
	byTier := map[int][]fwk.NodeInfo{}
	for _, node := range nodes {
		tier := 0
		if t.profile.berth != nil {
			tier = t.profile.berth.Cycle(state, t.pod).Tier(node)
		}
		byTier[tier] = append(byTier[tier], node)
	}
	var candidates []Candidate
	for _, tier := range slices.Sorted(maps.Keys(byTier)) {
		scored, err := e.score(ctx, t, state.Clone(), byTier[tier])
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, scored...)
	}
	return candidates, nil
}

func (e *engine) score(ctx context.Context, t *task, state fwk.CycleState, nodes []fwk.NodeInfo) ([]Candidate, error) {
	if status := t.profile.RunPreScorePlugins(ctx, state, t.pod, nodes); !status.IsSuccess() {
		return nil, status.AsError()
	}
	scores, status := t.profile.RunScorePlugins(ctx, state, t.pod, nodes)
	if !status.IsSuccess() {
		return nil, status.AsError()
	}
	pod := t.profile.rules().Pod(t.pod, e.started)
	candidates := make([]Candidate, len(nodes))
	for i, node := range nodes {
		tier, load := pod.Tier(placement.NewNode(node.Node())), placement.LoadOf(node, e.started)
		candidates[i] = Candidate{
			Node: node.Node().Name, Tier: int(tier), TierName: tier.String(), Pinned: load.Pins > 0, IdleCores: load.IdleCores(),
			Score: scores[i].TotalScore, Scores: map[string]int64{},
		}
		for _, score := range scores[i].Scores {
			candidates[i].Scores[score.Name] = score.Score
		}
	}
	slices.SortFunc(candidates, func(a, b Candidate) int { return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Node, b.Node)) })
	return candidates, nil
}
