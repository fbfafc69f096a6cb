package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corelisters "k8s.io/client-go/listers/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/placement"
)

// guard keeps protected pods from the profile's own DefaultPreemption, wherever that is listed.
type guard struct {
	// Interface is the evaluation that the guard wraps.
	preemption.Interface

	handle           fwk.Handle
	rules            *placement.Rules
	clock            clock.PassiveClock
	pods             corelisters.PodLister
	namespaces       corelisters.NamespaceLister
	allowed          labels.Selector
	overridePriority int32
	waiters          *waiters
}

func newGuard(h fwk.Handle, rules *placement.Rules, args Protection, c clock.WithDelayedExecution, activate func([]*v1.Pod)) (*guard, error) {
	core := h.SharedInformerFactory().Core().V1()
	g := &guard{
		handle: h, rules: rules, clock: c, overridePriority: *args.OverridePriority,
		pods: core.Pods().Lister(), waiters: &waiters{clock: c, activate: activate},
	}
	if args.NamespaceSelector != nil {
		var err error
		if g.allowed, err = metav1.LabelSelectorAsSelector(args.NamespaceSelector); err != nil {
			return nil, err
		}
		g.namespaces = core.Namespaces().Lister()
		if err := g.waiters.watchNamespaces(core.Namespaces().Informer(), g.allowed); err != nil {
			return nil, err
		}
	}
	return g, g.waiters.watchPods(core.Pods().Informer(), rules)
}

func (g *guard) attach() error {
	live, enabled := Sibling[*defaultpreemption.DefaultPreemption](g.handle)
	if !enabled || g.Interface != nil {
		return nil
	}
	if profile, ok := g.handle.(framework.Framework); ok && utilfeature.DefaultFeatureGate.Enabled(features.GenericWorkload) &&
		slices.Contains(profile.PodGroupPostFilterPlugins(), fwk.PodGroupPostFilterPlugin(live)) {
		return errors.New("PodGroup preemption cannot spare protected pods: disable DefaultPreemption under plugins.podGroupPostFilter")
	}
	g.Interface, live.Evaluator.Interface = live.Evaluator.Interface, g

	evict := live.Executor.PreemptPod
	live.Executor.PreemptPod = func(ctx context.Context, c preemption.Candidate, preemptor preemption.ExecutorPreemptor, victim *v1.Pod, plugin string) (bool, error) {
		if err := g.lastLook(ctx, victim, preemptor.Priority()); err != nil {
			return false, err
		}
		return evict(ctx, c, preemptor, victim, plugin)
	}
	return nil
}

// SelectVictimsOnNode chooses among the unprotected pods. If only protected ones are in the way,
// it says so, and has the preemptor woken when that changes.
func (g *guard) SelectVictimsOnNode(ctx context.Context, state fwk.CycleState, preemptor *v1.Pod, node fwk.NodeInfo,
	victims []*preemption.DomainVictim, budgets []*policyv1.PodDisruptionBudget,
) ([]*v1.Pod, int, *fwk.Status) {
	epoch, priority := g.waiters.epoch.Load(), corev1helpers.PodPriority(preemptor)
	var open, spared []*preemption.DomainVictim
	for _, victim := range victims {
		if victim.Priority() < priority && slices.ContainsFunc(victim.Pods(), func(p fwk.PodInfo) bool { return g.currentHold(p.GetPod(), priority).Active() }) {
			spared = append(spared, victim)
		} else {
			open = append(open, victim)
		}
	}
	chosen, violations, status := g.Interface.SelectVictimsOnNode(ctx, state, preemptor, node, open, budgets)
	if len(spared) == 0 || !status.IsRejected() {
		return chosen, violations, status
	}
	// The failed run took the open victims off this copy of the node, so the second adds to them.
	blockers, _, unguarded := g.Interface.SelectVictimsOnNode(ctx, state, preemptor, node, spared, nil)
	if !unguarded.IsSuccess() {
		return nil, 0, status
	}
	var blocking placement.Hold
	for _, victim := range spared {
		for _, p := range victim.Pods() {
			hold := g.currentHold(p.GetPod(), priority)
			blocking.Until = placement.Earliest(blocking.Until, hold.Until)
			if !blocking.Active() && slices.Contains(blockers, p.GetPod()) {
				blocking.Reason = hold.Reason
			}
		}
	}
	g.waiters.add(preemptor, blocking.Until, epoch)
	return nil, 0, fwk.NewStatus(fwk.UnschedulableAndUnresolvable,
		fmt.Sprintf("node(s) had room only by evicting protected pods (%s): wait for them, lift the protection or add a node", blocking.Reason))
}

// lastLook reads the victim from the API server, since a protection added while the eviction was
// under way would otherwise come too late.
func (g *guard) lastLook(ctx context.Context, victim *v1.Pod, priority int32) error {
	if priority >= g.overridePriority {
		return nil
	}
	live, err := g.handle.ClientSet().CoreV1().Pods(victim.Namespace).Get(ctx, victim.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return fmt.Errorf("checking that pod %s/%s is not protected: %w", victim.Namespace, victim.Name, err)
	case live.UID != victim.UID:
		return fmt.Errorf("pod %s/%s was replaced by another of that name", victim.Namespace, victim.Name)
	}
	if hold := g.hold(live, priority); hold.Active() {
		return fmt.Errorf("pod %s/%s became protected (%s)", victim.Namespace, victim.Name, hold.Reason)
	}
	return nil
}

// currentHold goes by the informer's copy, which has the change that woke the preemptor even while
// the snapshot does not.
func (g *guard) currentHold(victim *v1.Pod, priority int32) placement.Hold {
	if !g.rules.Protection(victim, g.clock.Now()).Active() {
		return placement.Hold{}
	}
	if current, err := g.pods.Pods(victim.Namespace).Get(victim.Name); err == nil && current.UID == victim.UID {
		victim = current
	}
	return g.hold(victim, priority)
}

func (g *guard) hold(victim *v1.Pod, priority int32) placement.Hold {
	if priority >= g.overridePriority || !g.mayClaim(victim.Namespace) || g.handle.GetWaitingPod(victim.UID) != nil {
		return placement.Hold{}
	}
	return g.rules.Protection(victim, g.clock.Now())
}

// mayClaim gives a namespace that is not cached yet the benefit of the doubt: eviction is final.
func (g *guard) mayClaim(namespace string) bool {
	if g.allowed == nil {
		return true
	}
	ns, err := g.namespaces.Get(namespace)
	return err != nil || g.allowed.Matches(labels.Set(ns.Labels))
}
