package main

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
)

// tooLarge is more CPU, in thousandths, than any node has.
const tooLarge = 100_000

func ownedBy(pod *v1.Pod, apiVersion, kind, name string) {
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
}

// shapedPod has one of jobShapes sizes, from 0.1 to 1.08 cores.
func shapedPod(i, shape int, images []image) *v1.Pod {
	return newPod(podName(i), images[shape%len(images)], int64(100+20*shape), int64(256+64*(shape%7)))
}

func jobPod(i, job, shape int, images []image) *v1.Pod {
	pod, name := shapedPod(i, shape, images), fmt.Sprintf("job-%d", job)
	ownedBy(pod, "batch/v1", "Job", name)
	pod.Labels[batchv1.JobNameLabel], pod.Labels[batchv1.ControllerUidLabel] = name, name
	pod.Spec.RestartPolicy = v1.RestartPolicyNever
	return pod
}

func interleavedPod(i int, images []image) *v1.Pod {
	return jobPod(i, i%jobShapes, i%jobShapes, images)
}

func sameShapePod(i int, images []image) *v1.Pod { return jobPod(i, 0, 20, images) }

func newShapePod(i int, images []image) *v1.Pod {
	pod := interleavedPod(i, images)
	pod.Spec.Containers[0].Resources.Requests = requests(int64(100+i%1000), int64(256+i/1000))
	return pod
}

// submitterPod is a Ray submitter that tolerates the GPU taint, as one does
// that copies its cluster's tolerations.
func submitterPod(i int, images []image) *v1.Pod {
	pod := jobPod(i, i, i%5, images)
	pod.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
	pod.Spec.Containers[0].Name = "ray-job-submitter"
	pod.Spec.Containers[0].Env = []v1.EnvVar{{Name: "RAY_JOB_SUBMISSION_ID", Value: pod.Name}}
	pod.Spec.Tolerations = []v1.Toleration{{Key: gpu, Operator: v1.TolerationOpExists}}
	return pod
}

func backlogPod(i int, images []image) *v1.Pod {
	if i%3 == 2 {
		return jobPod(i, i/3%jobShapes, i/3%jobShapes, images)
	}
	pod := jobPod(i, jobShapes+i%10, i%10, images)
	pod.Spec.Containers[0].Resources.Requests = requests(int64(tooLarge+1000*(i%10)), 1024)
	return pod
}

func fitsNowhere(pod *v1.Pod) bool {
	return pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue() >= tooLarge
}

func antiAffinityPod(i int, images []image) *v1.Pod {
	pod := interleavedPod(i, images)
	pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
			LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			TopologyKey:   v1.LabelHostname,
		}},
	}}
	return pod
}

var urgent = &schedulingv1.PriorityClass{Name: "urgent", Value: 1000}

// preemptorPod needs more of the largest nodes than their residents leave.
func preemptorPod(i int, images []image) *v1.Pod {
	pod := jobPod(i, i%5, 1, images)
	pod.Spec.Containers[0].Resources.Requests = requests(int64(56_000+100*(i%5)), 1024)
	pod.Spec.PriorityClassName, pod.Spec.Priority = urgent.Name, &urgent.Value
	return pod
}

// replicaPod belongs to one of 20 ReplicaSets, which its first pods bring.
func replicaPod(i int, images []image) (*v1.Pod, []runtime.Object) {
	const replicaSets = 20
	pod, name := shapedPod(i, i%replicaSets, images), fmt.Sprintf("web-%d", i%replicaSets)
	ownedBy(pod, "apps/v1", "ReplicaSet", name)
	pod.Labels["app"] = name
	if i >= replicaSets {
		return pod, nil
	}
	return pod, []runtime.Object{&appsv1.ReplicaSet{
		Namespace: namespace, Name: name,
		Spec: appsv1.ReplicaSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			Template: v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
		},
	}}
}

// volumePod mounts a claim of its own, bound to a volume in one zone.
func volumePod(i int, images []image) (*v1.Pod, []runtime.Object) {
	pod := interleavedPod(i, images)
	name, size := pod.Name, v1.ResourceList{v1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}
	pod.Spec.Volumes = []v1.Volume{{
		Name:                  "data",
		PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: name},
	}}
	claim := &v1.PersistentVolumeClaim{
		Namespace: namespace, Name: name, Annotations: map[string]string{volume.AnnBindCompleted: "yes"},
		Spec: v1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: v1.VolumeResourceRequirements{Requests: size}},
	}
	disk := &v1.PersistentVolume{
		Name: name,
		Spec: v1.PersistentVolumeSpec{
			Capacity:               size,
			AccessModes:            modes,
			ClaimRef:               &v1.ObjectReference{Namespace: namespace, Name: name},
			PersistentVolumeSource: v1.PersistentVolumeSource{CSI: &v1.CSIPersistentVolumeSource{Driver: "disk.example", VolumeHandle: name}},
			NodeAffinity: &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
				MatchExpressions: []v1.NodeSelectorRequirement{{Key: v1.LabelTopologyZone, Operator: v1.NodeSelectorOpIn, Values: []string{zone(i)}}},
			}}}},
		},
	}
	return pod, []runtime.Object{claim, disk}
}
