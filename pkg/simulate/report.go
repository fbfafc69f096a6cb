package simulate

import (
	gangv1 "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/pkg/coscheduling"
	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

func (s *simulation) report(e *engine) *Result {
	r := &Result{APIVersion: APIVersion, Kind: "Simulation", Pods: make([]Pod, 0, len(e.tasks)), Berth: e.measure(e)}
	gangs := e.gangOutcomes()
	for _, t := range e.tasks {
		if t.state == preempted {
			r.Preempted = append(r.Preempted, t.eviction())
			continue
		}
		r.Pods = append(r.Pods, t.outcome(gangs.of(t)))
	}
	for _, gang := range gangs.inOrder {
		r.Gangs = append(r.Gangs, gang.Gang)
	}
	r.Summary = Summary{
		Nodes: len(s.cluster.Nodes), Placed: r.Berth.Placed, Pending: r.Berth.Pending, Preempted: len(r.Preempted),
		Bound: len(r.Pods) - r.Berth.Placed - r.Berth.Pending,
	}
	r.Inputs = s.inputs()
	return r
}

func (r *Result) addStock(berth, stock *engine) {
	r.Stock = new(berth.measure(stock))
	next := 0
	for i, t := range stock.tasks {
		if berth.tasks[i].state == preempted {
			continue
		}
		r.Pods[next].StockNode = new("")
		if t.state == bound {
			r.Pods[next].StockNode = &t.pod.Spec.NodeName
		}
		next++
	}
}

func (t *task) outcome(gang *gangOutcome) Pod {
	pod := Pod{Namespace: t.pod.Namespace, Name: t.pod.Name, Node: t.pod.Spec.NodeName, Workload: t.source.Workload, Status: Bound}
	if t.source.Before != nil {
		pod.PreviousNode = t.source.Before.Spec.NodeName
	}
	switch {
	case t.placed():
		pod.Status = Placed
	case t.state != bound:
		pod.Status = Pending
		pod.Reason, pod.Fix = gang.explain(t.failure)
	}
	return pod
}

func (t *task) eviction() Eviction {
	by := t.preemptor.pod
	return Eviction{Namespace: t.pod.Namespace, Name: t.pod.Name, Node: t.pod.Spec.NodeName, By: input.Ref{Kind: "Pod", Namespace: by.Namespace, Name: by.Name}}
}

// gangOutcome is a gang, and the first failure of a member that was not just the gang's.
type gangOutcome struct {
	Gang
	cause *failure
}

type gangOutcomes struct {
	inOrder []*gangOutcome
	byRef   map[input.Ref]*gangOutcome
}

func gangOf(t *task) input.Ref {
	return input.Ref{Kind: "PodGroup", Namespace: t.pod.Namespace, Name: t.pod.Labels[gangv1.PodGroupLabel]}
}

func (g gangOutcomes) of(t *task) *gangOutcome { return g.byRef[gangOf(t)] }

// gangOutcomes describes the gangs that had a member to place.
func (e *engine) gangOutcomes() gangOutcomes {
	gangs := gangOutcomes{byRef: map[input.Ref]*gangOutcome{}}
	for _, t := range e.tasks {
		if !t.inGang() || t.source.Spec.NodeName != "" {
			continue
		}
		if coscheduling.Of(t.profile.Framework) == nil {
			e.cluster.Objects.Note("Coscheduling is off in the profile %s, so the members of a PodGroup are placed one by one.", t.profile.ProfileName())
			continue
		}
		gang := gangs.of(t)
		if gang == nil {
			d := e.gangs.Describe(t.pod)
			gang = &gangOutcome{
				Namespace: t.pod.Namespace, Name: gangOf(t).Name, MinMember: d.MinMember, Members: d.Members, Placed: d.Placed,
				Architecture: d.Architecture, Reason: d.Reason,
			}
			gangs.byRef[gangOf(t)], gangs.inOrder = gang, append(gangs.inOrder, gang)
		}
		if gang.cause == nil && t.failure != nil && t.failure.plugin != coscheduling.Name {
			gang.cause = t.failure
		}
	}
	return gangs
}

// explain words a Pending pod's failure. Members of a gang that is held share the gang's reason.
func (g *gangOutcome) explain(own *failure) (reason, fix string) {
	if g == nil || g.Reason == "" {
		return own.reason, own.fix
	}
	if g.cause == nil {
		return sentence(g.Reason), fixes[coscheduling.Name]
	}
	return sentence(g.Reason) + " For one member: " + g.cause.reason, g.cause.fix
}

func (e *engine) victimsOf(preemptor *task) []Eviction {
	var evictions []Eviction
	for _, t := range e.tasks {
		if t.preemptor == preemptor {
			evictions = append(evictions, t.eviction())
		}
	}
	return evictions
}
