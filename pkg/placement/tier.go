package placement

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
)

// Tier ranks a node for a pod; lower is better.
type Tier int

// The tiers. A pod gets a node of the best tier that has room.
const (
	TierPlain Tier = iota + 1
	TierUnstable
	TierReserved
	TierReservedUnstable
)

// String names the tier.
func (t Tier) String() string {
	return [...]string{"plain", "unstable", "reserved", "reserved and unstable"}[t-TierPlain]
}

// Refusal is why a pod must not go to a node; empty if it may. The texts follow a count of nodes in
// the scheduler's summary, so they name no node.
type Refusal string

// The refusals of rules other than the platform's.
const (
	RefusedDeparting Refusal = "node(s) were being drained or deleted (to run there anyway, tolerate the taint by its key)"
	RefusedReserved  Refusal = "node(s) were reserved by a taint or accelerator under taints.policy Require (select them by label, or request the accelerator)"
)

// Refusal applies the rules for departing and reserved nodes.
func (p *Pod) Refusal(n *Node) Refusal {
	switch {
	case n.Departing && (p.Job || p.Protected) && !p.acceptsDeparture(n):
		return RefusedDeparting
	case p.rules.RequireUnreserved && p.isReserved(n) && !p.asksForAccelerator(n) && !matches(p.wishes.requiredPools, n):
		return RefusedReserved
	}
	return ""
}

// Tier ranks a node that the pod tolerates.
func (p *Pod) Tier(n *Node) Tier {
	unstable := n.Unstable && (p.Protected || p.Pinning) && !p.wishes.onSpot
	switch reserved := p.isReserved(n); {
	case reserved && unstable:
		return TierReservedUnstable
	case reserved:
		return TierReserved
	case unstable:
		return TierUnstable
	}
	return TierPlain
}

// acceptsDeparture reports whether the pod's owner meant this node; a blanket toleration does not.
func (p *Pod) acceptsDeparture(n *Node) bool {
	unnamed := func(taint v1.Taint) bool {
		return !slices.ContainsFunc(p.object.Spec.Tolerations, func(t v1.Toleration) bool { return t.Key != "" && tolerates(&t, &taint) })
	}
	return p.wishes.names(n) || len(n.departures) > 0 && !slices.ContainsFunc(n.departures, unnamed)
}

func (p *Pod) isReserved(n *Node) bool {
	if !p.Job {
		return false
	}
	reserved := n.hasAccelerator && !p.asksForAccelerator(n) || slices.ContainsFunc(n.fences, p.crosses)
	return reserved && !matches(p.wishes.preferredPools, n)
}

// crosses reports whether the pod gets past a taint that keeps the node for others.
func (p *Pod) crosses(taint v1.Taint) bool {
	// AKS taints its spot nodes; a pod that prefers spot must not be steered off them by that.
	if slices.Contains(p.rules.IgnoredTaints, taint.Key) || p.wishes.onSpot && isSpotLabel(taint.Key) {
		return false
	}
	return slices.ContainsFunc(p.object.Spec.Tolerations, func(t v1.Toleration) bool { return tolerates(&t, &taint) })
}

func (p *Pod) asksForAccelerator(n *Node) bool {
	if !n.hasAccelerator {
		return false
	}
	if len(n.accelerators) == 0 {
		return p.hasClaims || len(p.accelerators) > 0
	}
	return p.hasClaims || slices.ContainsFunc(p.accelerators, func(name v1.ResourceName) bool { return slices.Contains(n.accelerators, name) })
}

// tolerates allows comparison operators: the API server admits them only where they are enabled.
func tolerates(toleration *v1.Toleration, taint *v1.Taint) bool {
	return toleration.ToleratesTaint(klog.Logger{}, taint, true)
}
