package placement

import (
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	rayNodeTypeLabel   = "ray.io/node-type"
	rayServeLabel      = "ray.io/serve"
	submitterContainer = "ray-job-submitter"
	submitterEnv       = "RAY_JOB_SUBMISSION_ID"
	servingAnnotation  = "kueue.x-k8s.io/pod-group-serving"
)

// Kinds says which of Berth's rules apply to a pod. A pod of no kind is placed as stock would.
type Kinds struct {
	// Job pods are controlled by a batch Job, or are Ray heads or workers.
	Job bool
	// Submitter pods hand a RayJob to its cluster, and follow it to the end.
	Submitter bool
	// Pinning pods hold their node against an autoscaler.
	Pinning bool
	// Protected pods are spared by preemption.
	Protected bool
}

// Kinds classifies a pod. DaemonSet pods are of no kind.
func (r *Rules) Kinds(pod *v1.Pod, now time.Time) Kinds {
	if IsDaemon(pod) {
		return Kinds{}
	}
	return Kinds{
		Job:       controlledBy(pod, "batch", "Job") || isRayHead(pod) || isRayWorker(pod),
		Submitter: isSubmitter(pod),
		Pinning:   Pin(pod, now).Active(),
		Protected: r.Protection(pod, now).Active(),
	}
}

// Names lists the kinds that are set.
func (k Kinds) Names() []string {
	var names []string
	add := func(is bool, name string) {
		if is {
			names = append(names, name)
		}
	}
	add(k.Job, "job")
	add(k.Submitter, "submitter")
	add(k.Pinning, "pinning")
	add(k.Protected, "protected")
	return names
}

// IsDaemon reports whether a DaemonSet controls the pod.
func IsDaemon(pod *v1.Pod) bool { return controlledBy(pod, "apps", "DaemonSet") }

func controlledBy(pod *v1.Pod, group, kind string) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind != kind {
		return false
	}
	ownerGroup, _, _ := strings.Cut(owner.APIVersion, "/")
	return ownerGroup == group
}

func isRayHead(pod *v1.Pod) bool   { return pod.Labels[rayNodeTypeLabel] == "head" }
func isRayWorker(pod *v1.Pod) bool { return pod.Labels[rayNodeTypeLabel] == "worker" }

// isSubmitter needs the Job as owner, because a head in sidecar mode has the same container.
func isSubmitter(pod *v1.Pod) bool {
	if !controlledBy(pod, "batch", "Job") {
		return false
	}
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		if c.Name == submitterContainer || slices.ContainsFunc(c.Env, func(e v1.EnvVar) bool { return e.Name == submitterEnv }) {
			return true
		}
	}
	return false
}

func isServing(pod *v1.Pod) bool { return pod.Annotations[servingAnnotation] == "true" }

// isReplica reports whether the pod serves until it is replaced, rather than finishing.
func isReplica(pod *v1.Pod, kinds Kinds) bool {
	_, rayService := pod.Labels[rayServeLabel]
	runsOnce := pod.Spec.RestartPolicy == v1.RestartPolicyNever || pod.Spec.RestartPolicy == v1.RestartPolicyOnFailure
	return isServing(pod) || rayService || !kinds.Job && !runsOnce
}
