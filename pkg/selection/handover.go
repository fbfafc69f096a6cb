package selection

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

type preFilterOutcome struct {
	result    *fwk.PreFilterResult
	status    *fwk.Status
	narrowers sets.Set[string]
}

// handOver lets the stock function finish a decision from the given outcome of PreFilter.
func (d *decision) handOver(ctx context.Context, outcome preFilterOutcome) (scheduler.ScheduleResult, error) {
	return d.stock(ctx, replay{Framework: d.profile.Framework, outcome: outcome}, d.state, d.queued)
}

// replay is a framework whose PreFilter has run already, and which neither samples nor batches.
type replay struct {
	framework.Framework
	outcome preFilterOutcome
}

func (r replay) RunPreFilterPlugins(context.Context, fwk.CycleState, *v1.Pod) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string]) {
	return r.outcome.result, r.outcome.status, r.outcome.narrowers
}

func (replay) PercentageOfNodesToScore() *int32 { return new(int32(100)) }

func (replay) GetNodeHint(context.Context, *v1.Pod, fwk.PodSignature, fwk.CycleState, int64) string {
	return ""
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*framework.FitError](err)
	return refused
}

func filterError(status *fwk.Status) error {
	return fmt.Errorf("running %q filter plugin: %w", status.Plugin(), status.AsError())
}
