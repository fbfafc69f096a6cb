package placement

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

const (
	// DoNotDisrupt is Karpenter's pod annotation: "true", or a positive Go duration.
	DoNotDisrupt = "karpenter.sh/do-not-disrupt"
	safeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

// Hold is a pod's claim to be left alone. The zero value is no claim.
type Hold struct {
	// Reason names what the claim rests on. It never holds text from the pod.
	Reason string
	// Until is when the claim expires; zero if no end is known.
	Until time.Time
}

// Active reports whether there is a claim.
func (h Hold) Active() bool { return h.Reason != "" }

// Pin gives the pod's hold on its node against an autoscaler.
func Pin(pod *v1.Pod, now time.Time) Hold {
	if len(pod.Annotations) == 0 || isEnding(pod) {
		return Hold{}
	}
	// Karpenter waits for DaemonSet pods too; Cluster Autoscaler does not.
	if value := pod.Annotations[safeToEvict]; (value == "false" || value == "on-completion") && !IsDaemon(pod) {
		return Hold{Reason: safeToEvict}
	}
	return doNotDisrupt(pod, now)
}

// Protection gives the pod's hold against preemption. Claims without an end come first, so that
// Until is when the last of them is gone.
func (r *Rules) Protection(pod *v1.Pod, now time.Time) Hold {
	if isEnding(pod) || IsDaemon(pod) || corev1helpers.PodPriority(pod) < 0 {
		return Hold{}
	}
	annotated := doNotDisrupt(pod, now)
	optedOut := pod.Annotations[DoNotDisrupt] == "false"
	switch {
	case annotated.Active() && annotated.Until.IsZero():
		return annotated
	case isServing(pod):
		return Hold{Reason: servingAnnotation}
	case !optedOut && isSubmitter(pod):
		return Hold{Reason: "Ray submitter"}
	case !optedOut && isRayHead(pod):
		return Hold{Reason: "Ray head"}
	case slices.ContainsFunc(r.ProtectedPods, func(s labels.Selector) bool { return s.Matches(labels.Set(pod.Labels)) }):
		return Hold{Reason: "protection.podSelectors"}
	}
	return annotated
}

// MistypedDoNotDisrupt reports whether the pod has a value that Karpenter ignores. "false" is
// ignored too, but means just that.
func MistypedDoNotDisrupt(pod *v1.Pod) bool {
	value, present := pod.Annotations[DoNotDisrupt]
	_, timed := positiveDuration(value)
	return present && !timed && value != "true" && value != "false"
}

// doNotDisrupt follows Karpenter: no trimming, no case folding, and the clock starts with the pod.
func doNotDisrupt(pod *v1.Pod, now time.Time) Hold {
	value := pod.Annotations[DoNotDisrupt]
	if value == "true" {
		return Hold{Reason: DoNotDisrupt}
	}
	duration, timed := positiveDuration(value)
	switch {
	case !timed:
		return Hold{}
	case pod.Status.StartTime == nil:
		return Hold{Reason: DoNotDisrupt}
	case now.Sub(pod.Status.StartTime.Time) < duration:
		return Hold{Reason: DoNotDisrupt, Until: pod.Status.StartTime.Add(duration)}
	}
	return Hold{}
}

func positiveDuration(value string) (time.Duration, bool) {
	if value == "" {
		return 0, false // The usual case, for which ParseDuration would allocate an error.
	}
	duration, err := time.ParseDuration(value)
	return duration, err == nil && duration > 0
}

func isEnding(pod *v1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed
}

// Earliest gives the sooner of two expiries, where zero means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
