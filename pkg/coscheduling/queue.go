package coscheduling

import (
	"cmp"
	"context"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// PreEnqueue keeps a member out of the queue while a cycle could do nothing for it. That spares
// a gang which is still being created, or waits for its turn, a failed cycle for each member.
func (pl *Plugin) PreEnqueue(_ context.Context, pod *v1.Pod) *fwk.Status {
	if !isMember(pod) {
		return nil
	}
	c := pl.gangs
	c.mu.Lock()
	defer c.mu.Unlock()
	// A member that the informer has yet to report is woken when it does.
	if m := c.member(pod); m != nil {
		c.noteReturn(m)
		if c.admits(m) {
			return nil
		}
	}
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "waiting for its gang")
}

// Less orders by priority and then by age, as the default does. A gang's members count as old as
// their PodGroup, which keeps them together, and the largest go first, while there is most room.
func (pl *Plugin) Less(first, second fwk.QueuedEntityInfo) bool {
	if a, b := first.GetPriority(), second.GetPriority(); a != b {
		return a > b
	}
	a, b := pl.gangs.sortKeyOf(first), pl.gangs.sortKeyOf(second)
	return cmp.Or(
		a.since.Compare(b.since),
		strings.Compare(a.namespace, b.namespace),
		strings.Compare(a.gang, b.gang),
		b.size.compare(a.size),
		strings.Compare(a.pod, b.pod),
	) < 0
}

// sortKey has only since for what is not a member.
type sortKey struct {
	since                time.Time
	namespace, gang, pod string
	size                 size
}

func (c *coordinator) sortKeyOf(entity fwk.QueuedEntityInfo) sortKey {
	if info, ok := entity.(*framework.QueuedPodInfo); ok && isMember(info.Pod) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if m := c.member(info.Pod); m != nil && m.gang.group != nil {
			g := m.gang
			return sortKey{since: g.group.CreationTimestamp.Time, namespace: g.name.Namespace, gang: g.name.Name, pod: m.pod.Name, size: m.size}
		}
	}
	return sortKey{since: entity.GetTimestamp()}
}

// size is what a pod requests, scarcest first.
type size struct{ devices, milliCPU, memory int64 }

func sizeOf(pod *v1.Pod) size {
	requests := requestsOf(pod)
	s := size{milliCPU: requests.Cpu().MilliValue(), memory: requests.Memory().Value()}
	for name, quantity := range requests {
		if helper.IsExtendedResourceName(name) {
			s.devices += quantity.Value()
		}
	}
	return s
}

func requestsOf(pod *v1.Pod) v1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

func (s size) compare(other size) int {
	return cmp.Or(cmp.Compare(s.devices, other.devices), cmp.Compare(s.milliCPU, other.milliCPU), cmp.Compare(s.memory, other.memory))
}
