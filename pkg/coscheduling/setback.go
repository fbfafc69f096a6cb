package coscheduling

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
)

const (
	// longestBackoff bounds how long room stays unnoticed, unless the first backoff is set higher.
	longestBackoff = 8 * time.Second
	// backoffPerWaiter raises that bound for a gang that got far. Each try costs a cycle for each
	// member and keeps their room from others, and a busy cluster would stir it all the time.
	backoffPerWaiter = 20 * time.Millisecond
	// idleRetry is for what no event announces, such as an extender's change of mind.
	idleRetry = time.Minute
)

// setback is a gang's record of failure. The gang is tried again once its backoff is over and
// something has changed that might help: it is then stirred.
type setback struct {
	cause   string
	at      time.Time
	backoff time.Duration
	count   int
	stirred bool
	// confirming is set while the only cause for another attempt is doubt about the last one.
	confirming bool
	attempt    uint64 // the number of its last attempt among all gangs'
	// released is set if that attempt let go of nodes, which upstream reports as deleted pods.
	released bool
}

func (s *setback) begin(attempt uint64) {
	s.attempt, s.stirred, s.released = attempt, false, false
}

// forgive lets the gang be tried at once.
func (s *setback) forgive() {
	s.at, s.backoff, s.count = time.Time{}, 0, 0
}

func (s *setback) retryAt() time.Time {
	if s.stirred {
		return s.at.Add(s.backoff)
	}
	return s.at.Add(s.backoff + idleRetry)
}

func (c *coordinator) rest(g *gang, cause string) {
	s := &g.setback
	first := seconds(g.profile.args.PodGroupBackoffSeconds)
	longest := max(longestBackoff, time.Duration(g.count[waiting])*backoffPerWaiter)
	s.cause, s.at, s.backoff = cause, c.now(), max(first, min(2*s.backoff, longest))
	s.count++
	for _, m := range g.members {
		if needsNeighbours(m.pod) || len(m.pod.Spec.TopologySpreadConstraints) > 0 {
			c.sociable.Insert(g)
			break
		}
	}
	c.logger.V(2).Info("Gang was not placed", "podGroup", g.name, "cause", cause, "backoff", s.backoff)
}

func needsNeighbours(pod *v1.Pod) bool {
	affinity := pod.Spec.Affinity
	return affinity != nil && affinity.PodAffinity != nil && len(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
}

// stir notes a change that might help a gang. It is safe under the queue's lock.
func (c *coordinator) stir(g *gang) {
	g.setback.stirred, g.setback.confirming = true, false
	c.sociable.Delete(g)
	c.setAlarm(g)
}

// confirm has a gang tried once more. Hints run only for pods that are parked or in a cycle, so
// room that appears between two refusals of one attempt can go unheard.
func (s *setback) confirm() {
	if !s.stirred && !s.confirming {
		s.stirred, s.confirming = true, true
	}
}

// noteReturn handles a refused member that the plugin which refused it has woken. That means
// there is news, unless the gang's own released nodes can have been the news.
func (c *coordinator) noteReturn(m *member) {
	if m.state == refused && c.attemptOf(m.gang) == nil && !m.gang.setback.released {
		c.stir(m.gang)
	}
}

func (c *coordinator) platformsChanged(pods []*v1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pod := range pods {
		if m := c.member(pod); m != nil {
			c.stir(m.gang)
		}
	}
}

// hints stir a gang instead of requeueing its members. Unlike an informer's handler, a hint runs
// only after the scheduler's cache has the change.
func (c *coordinator) hints() []fwk.ClusterEventWithHint {
	const nodeChanges = fwk.Add | fwk.Delete | fwk.UpdateNodeAllocatable | fwk.UpdateNodeLabel | fwk.UpdateNodeTaint | fwk.UpdateNodeDeclaredFeature
	hints := []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.UpdatePodLabel}},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: nodeChanges}, QueueingHintFn: c.afterClusterChange},
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete | fwk.UpdatePodScaleDown}, QueueingHintFn: c.afterPodLeft},
	}
	for _, resource := range []fwk.EventResource{
		fwk.PersistentVolume, fwk.PersistentVolumeClaim, fwk.StorageClass, fwk.CSINode, fwk.CSIStorageCapacity,
		fwk.ResourceClaim, fwk.ResourceSlice, fwk.DeviceClass,
	} {
		hints = append(hints, fwk.ClusterEventWithHint{Event: fwk.ClusterEvent{Resource: resource, ActionType: fwk.All}, QueueingHintFn: c.afterClaimChange})
	}
	return hints
}

func (c *coordinator) afterClusterChange(_ klog.Logger, pod *v1.Pod, _, _ any) (fwk.QueueingHint, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.member(pod)
	if m == nil || m.gang.quorate {
		return fwk.Queue, nil
	}
	c.stir(m.gang)
	return fwk.QueueSkip, nil
}

// afterClaimChange stirs the gang only if a member has a use for volumes or devices.
func (c *coordinator) afterClaimChange(_ klog.Logger, pod *v1.Pod, _, _ any) (fwk.QueueingHint, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := c.member(pod); m != nil && m.gang.hasClaims {
		c.stir(m.gang)
	}
	return fwk.QueueSkip, nil
}

// afterPodLeft ignores a member that only let go of a node which it took during or after this
// gang's attempt. Otherwise gangs that never fit would wake themselves and each other for ever.
func (c *coordinator) afterPodLeft(_ klog.Logger, pod *v1.Pod, before, _ any) (fwk.QueueingHint, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.member(pod)
	if m == nil || m.gang.setback.stirred {
		return fwk.QueueSkip, nil
	}
	if gone, ok := before.(*v1.Pod); ok {
		if other := c.member(gone); other != nil && other.state != absent && !other.placed() && other.gang.setback.attempt >= m.gang.setback.attempt {
			return fwk.QueueSkip, nil
		}
	}
	c.stir(m.gang)
	return fwk.QueueSkip, nil
}
