package resolve

import (
	"iter"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/apis/scheduling"
)

// containers yields the containers whose images must run on the pod's node.
func containers(pod *v1.Pod) iter.Seq[*v1.Container] {
	return func(yield func(*v1.Container) bool) {
		for _, list := range [...][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// keySeparator is in no valid image, namespace or secret name.
const keySeparator = "\x00"

// keyOf names all that a container's lookup depends on. Only pods without pull secrets share a key
// across namespaces. The commonest key is just the image, and costs no allocation.
func keyOf(pod *v1.Pod, c *v1.Container) string {
	image := escapeKey(c.Image)
	switch {
	case c.ImagePullPolicy == v1.PullNever:
		return image + keySeparator
	case len(pod.Spec.ImagePullSecrets) == 0:
		return image
	}
	var buffer [256]byte
	key := append(append(append(buffer[:0], image...), keySeparator...), pod.Namespace...)
	for _, secret := range pod.Spec.ImagePullSecrets {
		key = append(append(key, keySeparator...), escapeKey(secret.Name)...)
	}
	return string(key)
}

// escapeKey keeps an invalid name, which the API server lets through, from posing as another key.
func escapeKey(name string) string { return strings.ReplaceAll(name, keySeparator, "?") }

// parseKey undoes keyOf.
func parseKey(key string) (req Request, neverPulled bool) {
	image, rest, more := strings.Cut(key, keySeparator)
	if rest == "" {
		return Request{Image: image}, more
	}
	names := strings.Split(rest, keySeparator)
	return Request{Image: image, Namespace: names[0], PullSecrets: names[1:]}, false
}

// unboundIndex files the pods that wait for a node under the keys of their images. It is the only
// record of who waits for what, so nothing outlives a pod.
const unboundIndex = "berth/unbound"

func unboundKeys(obj any) ([]string, error) {
	pod, ok := obj.(*v1.Pod)
	if !ok || pod.Spec.NodeName != "" {
		return nil, nil
	}
	if _, annotated := pod.Annotations[Annotation]; annotated {
		return nil, nil
	}
	var keys []string
	for c := range containers(pod) {
		keys = append(keys, keyOf(pod, c))
	}
	return keys, nil
}

func isDaemon(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

func isSystemCritical(pod *v1.Pod) bool {
	return corev1helpers.PodPriority(pod) >= scheduling.SystemCriticalPriority
}

func isReady(pod *v1.Pod) bool {
	_, ready := podutil.GetPodCondition(&pod.Status, v1.PodReady)
	// After a change of image in place, the condition is about the old image until the kubelet catches up.
	return ready != nil && ready.Status == v1.ConditionTrue && (ready.ObservedGeneration == 0 || ready.ObservedGeneration >= pod.Generation)
}

func isUnschedulable(pod *v1.Pod) bool {
	_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	return scheduled != nil && scheduled.Reason == v1.PodReasonUnschedulable
}

// isHostProcess reports whether a container runs on a Windows host itself, whatever its build.
func isHostProcess(pod *v1.Pod, c *v1.Container) bool {
	if s := c.SecurityContext; s != nil && s.WindowsOptions != nil && s.WindowsOptions.HostProcess != nil {
		return *s.WindowsOptions.HostProcess
	}
	s := pod.Spec.SecurityContext
	return s != nil && s.WindowsOptions != nil && s.WindowsOptions.HostProcess != nil && *s.WindowsOptions.HostProcess
}
