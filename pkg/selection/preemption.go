package selection

import (
	"context"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// narrowedPreemption offers preemption only the nodes that hold a less important pod. Upstream
// copies every full node to find that it has no victim, which is most of what a backlog costs.
type narrowedPreemption struct {
	framework.Framework
	table *table
}

func (f narrowedPreemption) RunPostFilterPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	if all, ok := statuses.(*framework.NodeToStatus); ok && pod.Spec.NodeName == "" {
		statuses = nodesWithVictims{NodeToStatus: all, table: f.table, priority: corev1helpers.PodPriority(pod)}
	}
	return f.Framework.RunPostFilterPlugins(ctx, state, pod, statuses)
}

type nodesWithVictims struct {
	*framework.NodeToStatus
	table    *table
	priority int32
}

func (n nodesWithVictims) NodesForStatusCode(_ fwk.NodeInfoLister, code fwk.Code) ([]fwk.NodeInfo, error) {
	var nodes []fwk.NodeInfo
	for i := range n.table.rows {
		row := &n.table.rows[i]
		if row.info != nil && (code != fwk.Unschedulable || row.lowestPriority < n.priority) && n.Get(row.name).Code() == code {
			nodes = append(nodes, row.info)
		}
	}
	return nodes, nil
}
