package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// Bounds that keep a reason readable.
const (
	maxNamedNodes    = 10
	maxNamedRefusals = 8
	maxNamedBlockers = 3
)

// failure is why a pod got no node.
type failure struct {
	// plugin is set if one refused the pod without regard to any node.
	plugin      string
	reason, fix string
	preemption  string
	blockers    []Blocker
}

func errorFailure(err error) *failure {
	if errors.Is(err, scheduler.ErrNoNodesAvailable) {
		return &failure{reason: "The cluster has no nodes.", fix: "add nodes to the input"}
	}
	return &failure{reason: sentence(err.Error()), fix: "correct or supply what the reason names"}
}

func statusFailure(t *task, status *fwk.Status) *failure {
	return &failure{plugin: status.Plugin(), reason: sentence(status.Message()), fix: fixFor(t, status.Plugin(), status.Message())}
}

func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }

// diagnose words a failure as the scheduler's event does, but names the taints. The fix is for the nodes that got
// furthest.
func (e *engine) diagnose(t *task, fitErr *framework.FitError) *failure {
	statuses := fitErr.Diagnosis.NodeToStatus
	if fitErr.Diagnosis.PreFilterMsg != "" {
		return statusFailure(t, statuses.AbsentNodesStatus())
	}
	refusals := e.refusals(t, statuses)
	var parts []string
	for _, refusal := range refusals[max(0, len(refusals)-maxNamedRefusals):] {
		parts = append(parts, fmt.Sprintf("%d %s", refusal.Count, refusal.Reason))
	}
	if len(refusals) > maxNamedRefusals {
		parts = append(parts, fmt.Sprintf("and %d more reasons", len(refusals)-maxNamedRefusals))
	}
	return &failure{
		reason: fmt.Sprintf(framework.NoNodeAvailableMsg+": %s.", fitErr.NumAllNodes, strings.Join(parts, ", ")),
		fix:    refusals[len(refusals)-1].Fix,
	}
}

// refusals groups the refused nodes by plugin and reason, in the order in which the filters run.
func (e *engine) refusals(t *task, statuses fwk.NodeToStatusReader) []Refusal {
	var refusals []Refusal
	places := map[[2]string]int{}
	for _, node := range e.cluster.Nodes {
		status := statuses.Get(node.Name)
		if status.IsSuccess() {
			continue
		}
		key := [2]string{status.Plugin(), reasonOn(node, t.pod, status)}
		i, seen := places[key]
		if !seen {
			i, places[key] = len(refusals), len(refusals)
			refusals = append(refusals, Refusal{Plugin: key[0], Reason: key[1], Fix: fixFor(t, key[0], key[1])})
		}
		if refusals[i].Count++; refusals[i].Count <= maxNamedNodes {
			refusals[i].Nodes = append(refusals[i].Nodes, node.Name)
		}
	}
	filters := t.profile.ListPlugins().Filter.Enabled
	position := func(r Refusal) int {
		return slices.IndexFunc(filters, func(p config.Plugin) bool { return p.Name == r.Plugin })
	}
	slices.SortStableFunc(refusals, func(a, b Refusal) int { return cmp.Compare(position(a), position(b)) })
	return refusals
}

const untoleratedTaint = "node(s) had untolerated taint "

func reasonOn(node *v1.Node, pod *v1.Pod, status *fwk.Status) string {
	if status.Plugin() == names.TaintToleration {
		if taint, found := corev1helpers.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, pod.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), true); found {
			return untoleratedTaint + taint.ToString()
		}
	}
	// Extended resources are reported in a map's order.
	return strings.Join(slices.Sorted(slices.Values(status.Reasons())), " and ")
}

// addPreemption records what PostFilter said, and the protected pods that stopped it.
func (f *failure) addPreemption(message string, blockers []Blocker) {
	if _, said, found := strings.Cut(message, "preemption: "); found && f.plugin == "" {
		f.preemption = said
	}
	if f.blockers = blockers; len(blockers) == 0 {
		return
	}
	var named []string
	for _, blocker := range blockers[:min(len(blockers), maxNamedBlockers)] {
		named = append(named, fmt.Sprintf("%s/%s (%s)", blocker.Namespace, blocker.Name, blocker.Protection))
	}
	if len(blockers) > maxNamedBlockers {
		named = append(named, "and more")
	}
	f.reason += " Preemption is blocked by protected pods: " + strings.Join(named, ", ") + "."
	f.fix = "wait for the protected pods to finish, lift their protection, or add a node"
}
