package coscheduling

import v1 "k8s.io/api/core/v1"

// Description is a pod's gang as the plugin sees it now.
type Description struct {
	// Name is the PodGroup's, in the pod's namespace.
	Name string `json:"name"`
	// MinMember is zero if the PodGroup does not exist.
	MinMember int `json:"minMember"`
	// Members counts those that are placed or could be: not gated, terminating or finished.
	Members int `json:"members"`
	// Placed counts the members that are bound or being bound.
	Placed           int  `json:"placed"`
	SameArchitecture bool `json:"sameArchitecture,omitempty"`
	// Architecture is the one that a same-architecture gang is on, or is trying.
	Architecture string `json:"architecture,omitempty"`
	// Reason says what holds the gang back and what to change. It is empty if nothing does.
	Reason string `json:"reason,omitempty"`
}

// Describe gives a pod's gang, or nil for a pod that names none.
func (pl *Plugin) Describe(pod *v1.Pod) *Description {
	if !isMember(pod) {
		return nil
	}
	c := pl.gangs
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.gangs[gangName(pod)]
	if g == nil {
		g = &gang{name: gangName(pod)}
	}
	d := &Description{Name: g.name.Name, Members: g.present(), Placed: g.placed(), SameArchitecture: g.sameArchitecture(), Architecture: c.architectureOf(g)}
	if g.group != nil {
		d.MinMember = g.minMember()
	}
	if !g.quorate && c.attemptOf(g) == nil {
		d.Reason = g.obstacle()
	}
	return d
}
