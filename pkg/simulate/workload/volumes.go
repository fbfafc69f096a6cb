package workload

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
	storageutil "k8s.io/kubernetes/pkg/apis/storage/util"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

const claimKind = "PersistentVolumeClaim"

// volumes is what new claims can bind to.
type volumes struct {
	defaultClass *storagev1.StorageClass
	free         []*v1.PersistentVolume
}

func newVolumes(set *input.Set) *volumes {
	v := &volumes{}
	for _, class := range input.All[*storagev1.StorageClass](set) {
		if storageutil.IsDefaultAnnotation(class.ObjectMeta) && (v.defaultClass == nil || v.defaultClass.CreationTimestamp.Before(&class.CreationTimestamp)) {
			v.defaultClass = class
		}
	}
	for _, pv := range input.All[*v1.PersistentVolume](set) {
		if pv.Status.Phase == v1.VolumePending {
			pv.Status.Phase = v1.VolumeAvailable
		}
		if pv.Status.Phase == v1.VolumeAvailable {
			v.free = append(v.free, pv)
		}
	}
	return v
}

// withoutClaimedVolumes drops the volumes that a StatefulSet's claim templates override.
func withoutClaimedVolumes(set *appsv1.StatefulSet) *v1.PodTemplateSpec {
	template := set.Spec.Template.DeepCopy()
	template.Spec.Volumes = slices.DeleteFunc(template.Spec.Volumes, func(v v1.Volume) bool {
		return slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(claim v1.PersistentVolumeClaim) bool { return claim.Name == v.Name })
	})
	return template
}

func (b *builder) addStatefulClaims(pod *v1.Pod, templates []v1.PersistentVolumeClaim) {
	for _, template := range templates {
		claim := template.DeepCopy()
		claim.ObjectMeta = metav1.ObjectMeta{Namespace: pod.Namespace, Name: template.Name + "-" + pod.Name, Annotations: claim.Annotations}
		b.add(claimKind, claim)
		pod.Spec.Volumes = append(slices.Clip(pod.Spec.Volumes), v1.Volume{
			Name:                  template.Name,
			PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
		})
	}
}

// ownedBy gives the metadata of a claim that is made for one pod.
func ownedBy(pod *v1.Pod, name string) metav1.ObjectMeta {
	owner := metav1.NewControllerRef(pod, v1.SchemeGroupVersion.WithKind("Pod"))
	return metav1.ObjectMeta{Namespace: pod.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{*owner}}
}

func (b *builder) supplyVolumes(pod *Pod) {
	for i := range pod.Spec.Volumes {
		ref := input.Ref{Kind: claimKind, Namespace: pod.Namespace}
		switch v := &pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			ref.Name = v.PersistentVolumeClaim.ClaimName
		case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
			ref.Name = ephemeral.VolumeClaimName(pod.Pod, v)
			b.add(claimKind, &v1.PersistentVolumeClaim{ObjectMeta: ownedBy(pod.Pod, ref.Name), Spec: *v.Ephemeral.VolumeClaimTemplate.Spec.DeepCopy()})
		default:
			continue
		}
		if b.require(ref, pod.Workload, staysPending) {
			b.bindClaim(b.Objects.Get(ref), pod.Workload)
		}
	}
}

// bindClaim does for a new claim what the volume controller and a provisioner would do before any pod is scheduled.
func (b *builder) bindClaim(object *input.Object, neededBy input.Ref) {
	claim := object.Value.(*v1.PersistentVolumeClaim)
	if applied, ok := object.Previous.(*v1.PersistentVolumeClaim); ok && applied.Spec.VolumeName != "" {
		claim, object.Value = applied, applied
	}
	if claim.Spec.VolumeName == "" && claim.CreationTimestamp.IsZero() {
		b.chooseVolume(claim, neededBy)
	}
	if claim.Spec.VolumeName == "" {
		if class := volume.GetPersistentVolumeClaimClass(claim); class != "" {
			b.require(input.Ref{Kind: "StorageClass", Name: class}, neededBy, staysPending)
		}
		return
	}
	b.require(input.Ref{Kind: "PersistentVolume", Name: claim.Spec.VolumeName}, neededBy, staysPending)
	if claim.CreationTimestamp.IsZero() {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
		claim.Status.Phase = v1.ClaimBound
	}
}

// chooseVolume gives a claim a free volume or a new one, unless its class leaves that to the scheduler.
func (b *builder) chooseVolume(claim *v1.PersistentVolumeClaim, neededBy input.Ref) {
	if !volume.PersistentVolumeClaimHasClass(claim) && b.volumes.defaultClass != nil {
		claim.Spec.StorageClassName = &b.volumes.defaultClass.Name
	}
	name := volume.GetPersistentVolumeClaimClass(claim)
	class, known := input.Find[*storagev1.StorageClass](b.Objects, "StorageClass", "", name)
	if known && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer {
		return
	}
	// A selector that does not parse matches no volume.
	if free, _ := volume.FindMatchingVolume(claim, b.volumes.free, nil, nil, false, true); free != nil {
		free.Spec.ClaimRef = &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
		claim.Spec.VolumeName = free.Name
		return
	}
	const effect = "new claims get a volume that every node can reach"
	switch {
	case known && class.Provisioner == volume.NotSupportedProvisioner, name == "" && volume.PersistentVolumeClaimHasClass(claim):
		return
	case name == "":
		b.lacks(input.Ref{Kind: "StorageClass", Name: "(default)"}, neededBy, effect)
	case !known:
		b.lacks(input.Ref{Kind: "StorageClass", Name: name}, neededBy, effect)
	}
	claim.Spec.VolumeName = "pvc-" + string(claim.UID)
	b.add("PersistentVolume", &v1.PersistentVolume{
		Name: claim.Spec.VolumeName,
		Spec: v1.PersistentVolumeSpec{ClaimRef: &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}},
	})
}
