package selection

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// refusals holds why a class's nodes were refused. Thousands of nodes share a handful of reasons.
type refusals struct {
	distinct []refusal
	// byName is built when the class first fits nowhere, and then kept up for the rest of a backlog.
	byName map[string]*fwk.Status
}

type refusal struct {
	status  *fwk.Status
	reasons []string
	nodes   int
}

func (r *refusals) dropIndex() { r.byName = nil }

func (c *class) refuse(at slot, status *fwk.Status) {
	c.release(at)
	r, reasons := &c.refusals, status.Reasons()
	ref := slices.IndexFunc(r.distinct, func(known refusal) bool {
		return known.status.Code() == status.Code() && known.status.Plugin() == status.Plugin() && slices.Equal(known.reasons, reasons)
	})
	if ref < 0 {
		ref, r.distinct = len(r.distinct), append(r.distinct, refusal{status: status, reasons: reasons})
	}
	r.distinct[ref].nodes++
	c.entries[at].verdict, c.entries[at].ref = refused, int32(ref)
	if r.byName != nil {
		r.byName[c.table.rows[at].name] = r.distinct[ref].status
	}
}

// refuseForNow records a verdict that holds for this decision only.
func (c *class) refuseForNow(at slot, status *fwk.Status) {
	c.refuse(at, status)
	c.provisional = append(c.provisional, at)
}

// diagnosis reports on a class all of whose nodes are refused.
func (c *class) diagnosis() framework.Diagnosis {
	r := &c.refusals
	if r.byName == nil {
		r.byName = make(map[string]*fwk.Status, c.table.size())
		for at, e := range c.entries {
			if e.verdict == refused {
				r.byName[c.table.rows[at].name] = r.distinct[e.ref].status
			}
		}
	}
	diagnosis := framework.Diagnosis{NodeToStatus: framework.NewNodeToStatus(r.byName, fwk.NewStatus(fwk.UnschedulableAndUnresolvable))}
	for _, known := range r.distinct {
		if known.nodes > 0 {
			diagnosis.AddPluginStatus(known.status)
		}
	}
	return diagnosis
}
