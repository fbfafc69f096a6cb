package placement

import (
	"math"
	"slices"
)

// Scores run from 0 to 100, and are sized for a plugin weight of 5 beside the stock plugins: 20
// points equal the whole range of NodeResourcesFit, and 40 that of a preference stated in the pod.
const (
	packingPoints = 92
	// An architecture beats an emptier node but not the pod's own preference. Beside packing or a
	// soft tier, it only settles what those leave open.
	architecturePoints   = 30
	architectureTiebreak = 100 - packingPoints

	tierStep = 25
)

// softTierPoints stay below a stated preference in all, since that is what they must yield to.
var softTierPoints = [...]int64{TierPlain: 36, TierUnstable: 14, TierReserved: 6, TierReservedUnstable: 0}

// RanksWithinTier reports whether Score can be other than zero.
func (p *Pod) RanksWithinTier() bool {
	return p.Packs || p.SoftTiers || !p.Stock() && len(p.rules.PreferredArchitectures) > 0
}

// Score ranks nodes within one tier, or across tiers for a pod with SoftTiers. Load is read only if
// the pod Packs.
func (p *Pod) Score(n *Node, load Load) int64 {
	switch {
	case !p.RanksWithinTier():
		return 0
	case p.SoftTiers:
		return softTierPoints[p.Tier(n)] + p.architectureScore(n, 3)
	case p.wishes.preferred != nil && !matches(p.wishes.preferred, n):
		return 0 // Nothing of Berth's draws a pod away from the nodes that it prefers.
	case p.Packs:
		return int64(math.Round(packingPoints*p.packing(load))) + p.architectureScore(n, architectureTiebreak)
	}
	return p.architectureScore(n, architecturePoints)
}

// ScoreAcrossTiers is Score for a scheduler that does not search tier by tier.
func (p *Pod) ScoreAcrossTiers(n *Node, load Load) int64 {
	if p.Stock() || p.SoftTiers {
		return p.Score(n, load)
	}
	return tierStep*int64(TierReservedUnstable-p.Tier(n)) + p.Score(n, load)*(tierStep-1)/100
}

// packing rates a node from 0 to 1 by how little idle capacity the pod would hold there.
func (p *Pod) packing(load Load) float64 {
	const (
		fillShare = 0.6
		// Below this fill a node is better drained, so its pins lose their pull.
		worthKeeping = 0.5
		// A new pin is worth most where this many such pods can share it. Filling the tightest
		// gaps instead would pin a node for each pod.
		sharers = 4
	)
	fill := min(1, load.fillWith(p, 1))
	if load.Pins > 0 {
		kept := min(1, fill/worthKeeping)
		return fillShare*fill + (1-fillShare)*kept*kept
	}
	room := int64(1)
	for room < sharers && load.fillWith(p, room+1) <= 1 {
		room++
	}
	return fillShare * fill * float64(sharers+room) / (2 * sharers)
}

func (p *Pod) architectureScore(n *Node, points int) int64 {
	preferred := p.rules.PreferredArchitectures
	rank := slices.Index(preferred, n.Platform.Arch)
	if rank < 0 {
		return 0
	}
	return int64(points * (len(preferred) - rank) / len(preferred))
}
