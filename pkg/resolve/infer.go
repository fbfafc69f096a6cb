package resolve

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/platform"
)

// resolveUnread decides for a pod of which some image cannot be read.
func (r *Resolver) resolveUnread(pod *v1.Pod, images []Image) Result {
	stated := r.common(images)
	r.infer(pod, stated, images)
	waits := r.cfg.Unknown == Wait && !isDaemon(pod) && !isSystemCritical(pod)
	if i := slices.IndexFunc(images, hasSource(SourceUnreadable)); i >= 0 && waits {
		return blocked(stated, unreadableReason(&images[i]))
	}
	platforms := r.common(images)
	if !platforms.IsEmpty() {
		return Result{Platforms: platforms, Stated: stated}
	}
	if i := slices.IndexFunc(images, hasSource(SourceAssumed)); i >= 0 && !isSystemCritical(pod) {
		return blocked(stated, fmt.Sprintf("images.assume (%s) has no platform of the pod's other images; %s", r.assume, unreadableReason(&images[i])))
	}
	return Result{Platforms: stated, Stated: stated}
}

// infer fills in the unreadable images that one of the three steps decides.
func (r *Resolver) infer(pod *v1.Pod, stated platform.Set, images []Image) {
	// A DaemonSet pod has one node, so narrowing could only keep it from running.
	if isDaemon(pod) || !slices.ContainsFunc(images, hasSource(SourceUnreadable)) {
		return
	}
	open := r.cluster.choicesOf(pod).platforms
	open = slices.DeleteFunc(slices.Clone(open), func(p platform.Platform) bool { return !stated.Allows(p) })
	r.applyProofs(pod.Namespace, stated, open, images)
	for i := range images {
		switch image := &images[i]; {
		case image.Source != SourceUnreadable:
		case len(open) == 1:
			image.Source, image.Platforms = SourceOnlyPlatform, onlyPlatform(open[0])
		case r.cfg.Unknown == Assume:
			image.Source, image.Platforms = SourceAssumed, r.assume
		}
	}
}

// onlyPlatform constrains nothing where the nodes do not say what they are.
func onlyPlatform(p platform.Platform) platform.Set {
	if p.OS == "" || p.Arch == "" {
		return platform.Set{}
	}
	return platform.NewSet(p)
}

// applyProofs uses what Ready pods show. A proof says where an image runs, never where it does not,
// so proofs that would leave the pod no node are set aside.
func (r *Resolver) applyProofs(namespace string, stated platform.Set, open []platform.Platform, images []Image) {
	proofs := make([]platform.Set, len(images))
	proven := stated
	for i, image := range images {
		if image.Source == SourceUnreadable {
			proofs[i] = r.cluster.proofOf(proofKey{namespace: namespace, image: image.Name})
			proven = r.intersect(proven, proofs[i])
		}
	}
	if proven.IsEmpty() || len(open) > 0 && !slices.ContainsFunc(open, proven.Allows) {
		return
	}
	for i, proof := range proofs {
		if !proof.IsAny() {
			images[i].Source, images[i].Platforms = SourceReadyPod, proof
		}
	}
}

func (r *Resolver) common(images []Image) platform.Set {
	var set platform.Set
	for i := range images {
		set = r.intersect(set, images[i].Platforms)
	}
	return set
}

func hasSource(source string) func(Image) bool {
	return func(image Image) bool { return image.Source == source }
}
