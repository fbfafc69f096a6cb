package coscheduling

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/platform"
)

const (
	verdictKey fwk.StateKey = "PreFilter" + Name
	// otherArchitecture is Filter's reason, for the gang's architecture.
	otherArchitecture = "node(s) were not %s, the architecture of the pod's gang"
)

// verdict is what PreFilter decided for a member.
type verdict struct {
	obstacle     string // why it may not be tried
	architecture string // the only one that it may take
}

// Clone shares the verdict, which never changes.
func (v verdict) Clone() fwk.StateData {
	return v
}

func verdictOf(state fwk.CycleState) verdict {
	data, _ := state.Read(verdictKey) // A lone pod has none.
	v, _ := data.(verdict)
	return v
}

// PreFilter lets a member be tried if its gang has the turn or has had its quorum.
func (pl *Plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if !isMember(pod) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	if !pl.gangs.synced(ctx) {
		return nil, fwk.AsStatus(context.Cause(ctx))
	}
	v := pl.gangs.judge(pod, nodes)
	state.Write(verdictKey, v)
	switch {
	case v.obstacle != "":
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, v.obstacle)
	case v.architecture == "":
		return nil, fwk.NewStatus(fwk.Skip)
	case pl.hasFilter:
		return nil, nil
	default:
		// scheduler-plugins' Coscheduling has no Filter, so its configurations do not list one.
		return &fwk.PreFilterResult{NodeNames: namesOn(v.architecture, nodes)}, nil
	}
}

// podChangedReason is for a pod that was deleted or relabelled in the middle of its cycle.
const podChangedReason = "the pod left its gang while it was being scheduled"

func (c *coordinator) judge(pod *v1.Pod, nodes []fwk.NodeInfo) verdict {
	c.mu.Lock()
	defer c.unlock()
	c.refresh(nameOf(pod))
	m := c.member(pod)
	if m == nil {
		return verdict{obstacle: podChangedReason}
	}
	g := m.gang
	c.noteReturn(m)
	if m.queued() {
		m.setState(pending)
	}
	if a := c.attemptOf(g); a != nil && !a.started {
		c.start(a, nodes)
	}
	// Waking the pod in its own cycle would only bring it back for the same verdict.
	delete(c.toWake, string(pod.UID))
	if !g.quorate && c.attemptOf(g) == nil {
		m.told = true
		return verdict{obstacle: g.obstacle()}
	}
	return verdict{architecture: c.architectureOf(g)}
}

func namesOn(architecture string, nodes []fwk.NodeInfo) sets.Set[string] {
	names := sets.New[string]()
	for _, info := range nodes {
		if node := info.Node(); platform.OfNode(node).Arch == architecture {
			names.Insert(node.Name)
		}
	}
	return names
}

// PreFilterExtensions is nil: other pods make no difference to Filter.
func (pl *Plugin) PreFilterExtensions() fwk.PreFilterExtensions {
	return nil
}

// Filter keeps a same-architecture gang's member on its gang's architecture.
func (pl *Plugin) Filter(_ context.Context, state fwk.CycleState, _ *v1.Pod, info fwk.NodeInfo) *fwk.Status {
	if architecture := pl.Class(state); architecture != "" && platform.OfNode(info.Node()).Arch != architecture {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf(otherArchitecture, architecture))
	}
	return nil
}

// Class is all that Filter reads apart from the Node object, so equal classes get equal verdicts.
func (pl *Plugin) Class(state fwk.CycleState) string {
	return verdictOf(state).architecture
}
