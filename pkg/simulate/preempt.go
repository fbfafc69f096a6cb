package simulate

import (
	"context"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/berth-scheduler/berth/pkg/plugin"
)

const highestPriority = math.MaxInt32

// preemptor makes a profile's own preemption repeatable, and leaves the evictions to the engine.
type preemptor struct {
	preemption.Interface
	plugin         *defaultpreemption.DefaultPreemption
	lowestPriority *int32
	// victims holds those of each candidate node in the current cycle.
	victims map[string][]*v1.Pod
}

// newPreemptor gives nil for a profile without DefaultPreemption.
func newPreemptor(f framework.Framework, lowestPriority *int32) *preemptor {
	live, enabled := plugin.Sibling[*defaultpreemption.DefaultPreemption](f)
	if !enabled {
		return nil
	}
	p := &preemptor{Interface: live.Evaluator.Interface, plugin: live, lowestPriority: lowestPriority, victims: map[string][]*v1.Pod{}}
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	features.EnableAsyncPreemption = false
	executor := preemption.NewExecutor(f, features)
	executor.PreemptPod = func(context.Context, preemption.Candidate, preemption.ExecutorPreemptor, *v1.Pod, string) (bool, error) {
		return false, nil
	}
	live.Evaluator = preemption.NewEvaluator(defaultpreemption.Name, f, p, executor)
	return p
}

// GetOffsetAndNumCandidates starts at the first node, where upstream starts at random.
func (p *preemptor) GetOffsetAndNumCandidates(nodes int32) (offset, candidates int32) {
	_, candidates = p.Interface.GetOffsetAndNumCandidates(nodes)
	return 0, candidates
}

// PodEligibleToPreemptOthers spares a pod that outranks none a trial on every node.
func (p *preemptor) PodEligibleToPreemptOthers(ctx context.Context, pod *v1.Pod, nominated *fwk.Status) (bool, string) {
	if corev1helpers.PodPriority(pod) <= *p.lowestPriority {
		return false, "no pod has a lower priority."
	}
	return p.Interface.PodEligibleToPreemptOthers(ctx, pod, nominated)
}

// SelectVictimsOnNode records the choice.
func (p *preemptor) SelectVictimsOnNode(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo,
	possible []*preemption.DomainVictim, budgets []*policyv1.PodDisruptionBudget,
) ([]*v1.Pod, int, *fwk.Status) {
	victims, violations, status := p.Interface.SelectVictimsOnNode(ctx, state, pod, node, possible, budgets)
	p.victims[node.Node().Name] = victims
	return victims, violations, status
}

// take gives the victims on a node, and ends the cycle.
func (p *preemptor) take(node string) []*v1.Pod {
	if p == nil {
		return nil
	}
	defer clear(p.victims)
	return p.victims[node]
}

// ordered gives PostFilter its nodes in a fixed order, where upstream's follow a map. Berth's selection does so itself.
func (p *profile) ordered(statuses *framework.NodeToStatus) fwk.NodeToStatusReader {
	if p.berth != nil {
		return statuses
	}
	return inNodeOrder{statuses}
}

type inNodeOrder struct{ *framework.NodeToStatus }

func (o inNodeOrder) NodesForStatusCode(lister fwk.NodeInfoLister, code fwk.Code) ([]fwk.NodeInfo, error) {
	nodes, err := lister.List()
	return slices.DeleteFunc(slices.Clone(nodes), func(node fwk.NodeInfo) bool { return o.Get(node.Node().Name).Code() != code }), err
}

// maxBlockers is about how many protected pods are named for one Pending pod.
const maxBlockers = 20

// blockers finds the protected pods that preemption would evict if they were not, by running it without the guard.
func (e *engine) blockers(ctx context.Context, t *task, state fwk.CycleState, statuses fwk.NodeToStatusReader) []Blocker {
	p, berth, priority := t.profile.preemption, t.profile.berth, corev1helpers.PodPriority(t.pod)
	if p == nil || berth == nil {
		return nil
	}
	if eligible, _ := p.PodEligibleToPreemptOthers(ctx, t.pod, nil); !eligible {
		return nil
	}
	withstands := func(pod fwk.PodInfo) bool {
		return corev1helpers.PodPriority(pod.GetPod()) < priority && berth.Protection(pod.GetPod(), priority).Active()
	}
	var blockers []Blocker
	for _, node := range e.nodes() {
		if len(blockers) >= maxBlockers || statuses.Get(node.Node().Name).Code() != fwk.Unschedulable || !slices.ContainsFunc(node.GetPods(), withstands) {
			continue
		}
		// A node on which the trial fails has no victims.
		possible, _ := p.plugin.Evaluator.GetVictimsOnNode(ctx, node)
		victims, _, _ := p.plugin.SelectVictimsOnNode(ctx, state.Clone(), t.pod, node.Snapshot(), possible, nil)
		for _, victim := range victims {
			if hold := berth.Protection(victim, priority); hold.Active() {
				blockers = append(blockers, Blocker{Namespace: victim.Namespace, Name: victim.Name, Node: node.Node().Name, Protection: hold.Reason})
			}
		}
	}
	return blockers
}

// nodes lists the snapshot's nodes.
func (e *engine) nodes() []fwk.NodeInfo {
	nodes, _ := e.snapshot.NodeInfos().List() // it returns a field
	return nodes
}
