package coscheduling

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
)

func (c *coordinator) gang(name types.NamespacedName) *gang {
	g := c.gangs[name]
	if g == nil {
		g = &gang{name: name, members: map[string]*member{}, owners: map[types.UID]tally{}}
		c.gangs[name] = g
	}
	return g
}

func (c *coordinator) groupChanged(before, after *v1alpha1.PodGroup) {
	c.mu.Lock()
	defer c.unlock()
	g := c.gang(nameOf(cmp.Or(after, before)))
	wasSame := g.sameArchitecture()
	g.group = after
	replaced := before == nil || after == nil || before.UID != after.UID
	if replaced {
		g.report = newReport(after)
	}
	if g.sameArchitecture() != wasSame {
		if a := c.attemptOf(g); a != nil && a.started {
			c.abandon(a, "changed while it assembled")
		}
		c.retry(g)
	}
	if replaced || g.sameArchitecture() != wasSame || !equality.Semantic.DeepEqual(before.Spec, after.Spec) {
		g.setback.forgive()
	}
	c.review(g)
}

func (c *coordinator) finishedChanged(before, after *v1.Pod) {
	c.mu.Lock()
	defer c.unlock()
	// Adding first keeps an update from taking the count through zero.
	c.countFinished(after, 1)
	c.countFinished(before, -1)
}

func (c *coordinator) countFinished(pod *v1.Pod, n int) {
	if pod == nil || !isMember(pod) || !hasFinished(pod) || pod.Spec.NodeName == "" {
		return
	}
	g := c.gang(gangName(pod))
	g.profile = cmp.Or(g.profile, c.profiles[pod.Spec.SchedulerName])
	if pod.Status.Phase == v1.PodSucceeded {
		g.succeeded += n
		g.addToTally(pod, tally{succeeded: n})
	} else {
		g.failed += n
	}
	c.review(g)
}

func (c *coordinator) podChanged(before, after *v1.Pod) {
	concernsGang := before != nil && isMember(before) || after != nil && isMember(after)
	newNeighbour := after != nil && after.Spec.NodeName != "" &&
		(before == nil || before.Spec.NodeName == "" || !maps.Equal(before.Labels, after.Labels))
	if !concernsGang && !newNeighbour {
		return
	}
	c.mu.Lock()
	defer c.unlock()
	if concernsGang {
		if m, changed := c.refresh(nameOf(cmp.Or(after, before))); changed {
			c.wake(m)
		}
	}
	if newNeighbour {
		for g := range c.sociable {
			c.stir(g)
		}
	}
}

// refresh brings a pod's record up to the informer's latest, and reports whether the member
// needs another cycle for that. As it never goes back in time, a scheduling cycle can call it
// ahead of the informer's handler. It gives nil for a pod that is no live member.
func (c *coordinator) refresh(name types.NamespacedName) (m *member, changed bool) {
	pod, err := c.pods.Pods(name.Namespace).Get(name.Name)
	live := err == nil && isMember(pod) && !hasFinished(pod)
	m = c.members[name]
	if m != nil && (!live || pod.UID != m.pod.UID || gangName(pod) != m.gang.name) {
		c.remove(m)
		m = nil
	}
	if !live {
		return nil, false
	}
	if m == nil {
		m = c.add(pod)
	} else if m.pod == pod {
		return m, false
	}
	before, state := m.pod, m.state
	c.update(m, pod)
	changed = m.state != state || m.queued() && edited(before, pod)
	if changed {
		c.stir(m.gang)
	}
	c.review(m.gang)
	return m, changed || !m.gang.quorate && pod.Status.NominatedNodeName != ""
}

func edited(before, after *v1.Pod) bool {
	return before.Generation != after.Generation || !maps.Equal(before.Labels, after.Labels) || !maps.Equal(before.Annotations, after.Annotations)
}

func (c *coordinator) add(pod *v1.Pod) *member {
	g := c.gang(gangName(pod))
	m := &member{gang: g, pod: pod, size: sizeOf(pod)}
	if priority := corev1helpers.PodPriority(pod); len(g.members) == 0 || priority > g.priority {
		g.priority = priority
	}
	g.profile = cmp.Or(c.profiles[pod.Spec.SchedulerName], g.profile)
	g.hasClaims = g.hasClaims || m.hasClaims()
	g.members[pod.Name], c.members[nameOf(pod)] = m, m
	g.count[absent]++
	g.grewAt = c.now()
	g.countLive(pod, 1)
	return m
}

func (m *member) hasClaims() bool {
	return m.size.devices > 0 || len(m.pod.Spec.ResourceClaims) > 0 || slices.ContainsFunc(m.pod.Spec.Volumes, func(v v1.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil
	})
}

func (c *coordinator) update(m *member, pod *v1.Pod) {
	g := m.gang
	g.countLive(m.pod, -1)
	g.countLive(pod, 1)
	m.pod = pod
	switch {
	case pod.DeletionTimestamp != nil:
		m.setState(absent)
	case pod.Spec.NodeName != "":
		m.markBound(pod.Spec.NodeName)
	case m.state == absent && len(pod.Spec.SchedulingGates) == 0 && c.profiles[pod.Spec.SchedulerName] != nil:
		m.setState(pending)
		g.grewAt = c.now()
	}
}

func (m *member) markBound(node string) {
	m.setState(bound)
	m.node = node
	if m.gang.quorate {
		m.gang.setback.forgive()
	}
}

func (c *coordinator) remove(m *member) {
	g := m.gang
	if m.state == waiting {
		c.answer(m, leaving)
	}
	m.setState(absent)
	g.count[absent]--
	g.countLive(m.pod, -1)
	g.grewAt = c.now()
	delete(g.members, m.pod.Name)
	delete(c.members, nameOf(m.pod))
	c.stir(g)
	c.review(g)
}

func (g *gang) countLive(pod *v1.Pod, n int) {
	g.addToTally(pod, tally{live: n})
	if pod.Status.Phase == v1.PodRunning {
		g.running += n
	}
}
