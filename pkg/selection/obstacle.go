package selection

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// cacheObstacle names what rules the cache out for the pod: a filter of unknown reach, or a score
// that depends on more than one node. It gives "" if nothing does.
func (d *decision) cacheObstacle(ctx context.Context, spread *spreadSubject) string {
	if i := slices.IndexFunc(d.active.all, func(f filter) bool { return f.reach == reachUnknown }); i >= 0 {
		return d.active.all[i].name
	}
	isSoft := func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == v1.ScheduleAnyway }
	switch {
	case d.extended:
		return reasonExtender
	case d.profile.unknownScore != "":
		return d.profile.unknownScore
	case slices.ContainsFunc(d.pod.Spec.Volumes, d.isUnbound):
		return names.VolumeBinding
	// Default spreading weighs by the number of fitting nodes, which an uncached filter leaves open.
	case slices.ContainsFunc(d.pod.Spec.TopologySpreadConstraints, isSoft), spread != nil && (d.profile.spread.plugin == nil || d.partlyCached()):
		return names.PodTopologySpread
	case d.scoredByNeighbours(ctx):
		return names.InterPodAffinity
	}
	return ""
}

func (d *decision) isUnbound(volume v1.Volume) bool {
	if d.profile.claims == nil || volume.PersistentVolumeClaim == nil {
		return d.profile.claims != nil && volume.Ephemeral != nil
	}
	claim, err := d.profile.claims.PersistentVolumeClaims(d.pod.Namespace).Get(volume.PersistentVolumeClaim.ClaimName)
	return err != nil || claim.Spec.VolumeName == ""
}

// scoredByNeighbours asks the plugin only where it is likely to skip, as the search would ask again.
func (d *decision) scoredByNeighbours(ctx context.Context) bool {
	if d.profile.podAffinity == nil {
		return false
	}
	if a := d.pod.Spec.Affinity; a != nil && (a.PodAffinity != nil || a.PodAntiAffinity != nil && len(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0) {
		return true
	}
	return !d.profile.podAffinity.PreScore(ctx, d.state, d.pod, nil).IsSkip()
}
