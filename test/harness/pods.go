package harness

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Names that users type. They are spelt out here, not imported, so that a change to one fails a test.
const (
	PlatformsAnnotation    = "berth/platforms"
	PlatformGate           = "berth/platform"
	DoNotDisruptAnnotation = "karpenter.sh/do-not-disrupt"
	ServingAnnotation      = "kueue.x-k8s.io/pod-group-serving"
)

// PodOption changes a pod that Pod or Job is building.
type PodOption = func(*v1.Pod)

// Pod is a pod for Berth that asks for 100m of CPU and goes at once when deleted. Until
// Image is given, it is annotated to run on any platform, so no registry is asked.
func Pod(name string, opts ...PodOption) *v1.Pod {
	pod := &v1.Pod{
		APIVersion: "v1", Kind: "Pod",
		Name: name, Labels: map[string]string{}, Annotations: map[string]string{},
		Spec: v1.PodSpec{
			SchedulerName:                 "berth",
			TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []v1.Container{{
				Name:      "main",
				Image:     "registry.invalid/app:1",
				Resources: v1.ResourceRequirements{Requests: v1.ResourceList{}},
			}},
		},
	}
	for _, opt := range append([]PodOption{Platforms("any"), CPU("100m")}, opts...) {
		opt(pod)
	}
	return pod
}

// Pods is count pods named prefix-0, prefix-1 and so on.
func Pods(prefix string, count int, opts ...PodOption) []*v1.Pod {
	pods := make([]*v1.Pod, count)
	for i := range pods {
		pods[i] = Pod(fmt.Sprintf("%s-%d", prefix, i), opts...)
	}
	return pods
}

// Job is a Job that runs count pods at once. It needs StartControllers("job").
func Job(name string, count int32, opts ...PodOption) *batchv1.Job {
	pod := Pod("", opts...)
	pod.Spec.RestartPolicy = v1.RestartPolicyNever
	return &batchv1.Job{
		APIVersion: "batch/v1", Kind: "Job",
		Name: name, Namespace: pod.Namespace,
		Spec: batchv1.JobSpec{
			Parallelism: &count,
			Completions: &count,
			Template: v1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations},
				Spec:       pod.Spec,
			},
		},
	}
}

// Image sets the pod's image and drops its platforms annotation, so that the image is looked up.
func Image(image string) PodOption {
	return func(pod *v1.Pod) {
		pod.Spec.Containers[0].Image = image
		delete(pod.Annotations, PlatformsAnnotation)
	}
}

// InitImage adds an init container.
func InitImage(image string) PodOption {
	return func(pod *v1.Pod) {
		name := fmt.Sprintf("init-%d", len(pod.Spec.InitContainers))
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, v1.Container{Name: name, Image: image})
	}
}

// Platforms states the pod's platforms by annotation. It must come after Image.
func Platforms(platforms string) PodOption { return Annotation(PlatformsAnnotation, platforms) }

// Annotation annotates the pod.
func Annotation(key, value string) PodOption {
	return func(pod *v1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
}

// Label labels the pod.
func Label(key, value string) PodOption {
	return func(pod *v1.Pod) { metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value) }
}

// DoNotDisrupt protects the pod with Karpenter's annotation.
func DoNotDisrupt(pod *v1.Pod) { Annotation(DoNotDisruptAnnotation, "true")(pod) }

// In puts the pod in a namespace.
func In(namespace string) PodOption { return func(pod *v1.Pod) { pod.Namespace = namespace } }

// On binds the pod from the start.
func On(node string) PodOption { return func(pod *v1.Pod) { pod.Spec.NodeName = node } }

// Stock gives the pod to the default scheduler.
func Stock(pod *v1.Pod) { pod.Spec.SchedulerName = v1.DefaultSchedulerName }

// Gated adds Berth's scheduling gate.
func Gated(pod *v1.Pod) {
	pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, v1.PodSchedulingGate{Name: PlatformGate})
}

// CPU sets the pod's CPU request.
func CPU(quantity string) PodOption {
	return func(pod *v1.Pod) {
		pod.Spec.Containers[0].Resources.Requests[v1.ResourceCPU] = resource.MustParse(quantity)
	}
}

// WantsGPU asks for one GPU, and tolerates its taint.
func WantsGPU(pod *v1.Pod) {
	pod.Spec.Containers[0].Resources.Limits = v1.ResourceList{GPUResource: resource.MustParse("1")}
	Tolerates(GPUResource)(pod)
}

// Tolerates tolerates the taints with a key; with "", all taints.
func Tolerates(key string) PodOption {
	return func(pod *v1.Pod) {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, v1.Toleration{Key: key, Operator: v1.TolerationOpExists})
	}
}

// Selects adds to the pod's node selector.
func Selects(key, value string) PodOption {
	return func(pod *v1.Pod) { pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, labels.Set{key: value}) }
}

// OwnedBy names the pod's controller, which need not exist.
func OwnedBy(apiVersion, kind, name string) PodOption {
	return func(pod *v1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID("uid-" + name), Controller: new(true),
		}}
	}
}

// OfJob makes the pod a Job's, without the Job or its controller.
func OfJob(pod *v1.Pod) {
	OwnedBy("batch/v1", "Job", "job")(pod)
	pod.Spec.RestartPolicy = v1.RestartPolicyNever
}

// Submitter makes the pod a Ray submitter, as KubeRay does by default.
func Submitter(pod *v1.Pod) {
	OfJob(pod)
	pod.Spec.Containers[0].Name = "ray-job-submitter"
	pod.Spec.Containers[0].Env = []v1.EnvVar{{Name: "RAY_JOB_SUBMISSION_ID", Value: "submission"}}
}

// RayHead makes the pod the head of a Ray cluster.
func RayHead(pod *v1.Pod) {
	OwnedBy("ray.io/v1", "RayCluster", "ray")(pod)
	pod.Labels["ray.io/is-ray-node"], pod.Labels["ray.io/cluster"], pod.Labels["ray.io/node-type"] = "yes", "ray", "head"
}

// Priority gives the pod the class that PriorityClass makes for value. Env.Create makes it unasked.
func Priority(value int32) PodOption {
	return func(pod *v1.Pod) { pod.Spec.PriorityClassName, pod.Spec.Priority = PriorityClass(value).Name, &value }
}

// PriorityClass is the class named after its value.
func PriorityClass(value int32) *schedulingv1.PriorityClass {
	return &schedulingv1.PriorityClass{
		APIVersion: "scheduling.k8s.io/v1", Kind: "PriorityClass",
		Name:  fmt.Sprintf("priority-%d", value),
		Value: value,
	}
}

// Namespace is a namespace with no labels.
func Namespace(name string) *v1.Namespace {
	return &v1.Namespace{APIVersion: "v1", Kind: "Namespace", Name: name}
}
