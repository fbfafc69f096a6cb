package scenario

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/harness"
)

// Placement is what became of one pod, as the API server reported it.
type Placement struct {
	Workload Workload
	// Pod is the pod as it was when bound.
	Pod     *v1.Pod
	Evicted bool
	Problem string
}

// Run creates the scenario in an empty cluster whose scheduler is running. Each workload
// is bound before the next is created, so that every scheduler meets them in one order.
func Run(ctx context.Context, cluster *harness.Cluster, workloads []Workload) ([]Placement, error) {
	if _, err := cluster.StartControllers("job"); err != nil {
		return nil, err
	}
	for _, object := range Cluster() {
		if err := client.IgnoreAlreadyExists(cluster.Create(ctx, object)); err != nil {
			return nil, err
		}
	}
	var placements []Placement
	for _, workload := range workloads {
		pods, err := place(ctx, cluster, workload)
		if err != nil {
			return nil, err
		}
		for i := range pods {
			placements = append(placements, Placement{Workload: workload, Pod: &pods[i]})
		}
	}
	for i := range placements {
		if err := placements[i].judge(ctx, cluster); err != nil {
			return nil, err
		}
	}
	return placements, nil
}

func place(ctx context.Context, cluster *harness.Cluster, workload Workload) ([]v1.Pod, error) {
	if err := cluster.Create(ctx, workload.Objects...); err != nil {
		return nil, err
	}
	var bound []v1.Pod
	err := harness.Poll(ctx, workload.Name+" to be bound", func() error {
		var list v1.PodList
		if err := cluster.Objects.List(ctx, &list, client.MatchingLabels{WorkloadLabel: workload.Name}); err != nil {
			return err
		}
		bound = slices.DeleteFunc(list.Items, func(pod v1.Pod) bool { return pod.Spec.NodeName == "" })
		if len(bound) < workload.Pods {
			return fmt.Errorf("%d of %d pods are", len(bound), workload.Pods)
		}
		return nil
	})
	slices.SortFunc(bound, func(a, b v1.Pod) int { return cmp.Compare(a.Spec.NodeName, b.Spec.NodeName) })
	return bound, err
}

func (p *Placement) judge(ctx context.Context, cluster *harness.Cluster) error {
	var node v1.Node
	if err := cluster.Objects.Get(ctx, client.ObjectKey{Name: p.Pod.Spec.NodeName}, &node); err != nil {
		return err
	}
	var err error
	p.Evicted, err = cluster.Gone(ctx, p.Pod)
	p.Problem = Problem(p.Pod, &node, p.Evicted)
	return err
}
