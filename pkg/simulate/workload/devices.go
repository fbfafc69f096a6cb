package workload

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// supplyDevices makes the resource claims that a pod's templates call for.
func (b *builder) supplyDevices(pod *Pod) {
	for _, wanted := range pod.Spec.ResourceClaims {
		name := wanted.ResourceClaimName
		if i := slices.IndexFunc(pod.Status.ResourceClaimStatuses, func(s v1.PodResourceClaimStatus) bool { return s.Name == wanted.Name }); i >= 0 {
			name = pod.Status.ResourceClaimStatuses[i].ResourceClaimName
		} else if wanted.ResourceClaimTemplateName != nil {
			name = b.addResourceClaim(pod, wanted)
		}
		if name == nil {
			continue
		}
		if ref := (input.Ref{Kind: "ResourceClaim", Namespace: pod.Namespace, Name: *name}); b.require(ref, pod.Workload, staysPending) {
			for _, request := range b.Objects.Get(ref).Value.(*resourcev1.ResourceClaim).Spec.Devices.Requests {
				if request.Exactly != nil {
					b.require(input.Ref{Kind: "DeviceClass", Name: request.Exactly.DeviceClassName}, pod.Workload, staysPending)
				}
			}
		}
	}
}

// addResourceClaim gives the new claim's name, or nil if the input lacks its template.
func (b *builder) addResourceClaim(pod *Pod, wanted v1.PodResourceClaim) *string {
	ref := input.Ref{Kind: "ResourceClaimTemplate", Namespace: pod.Namespace, Name: *wanted.ResourceClaimTemplateName}
	if !b.require(ref, pod.Workload, staysPending) {
		return nil
	}
	template := b.Objects.Get(ref).Value.(*resourcev1.ResourceClaimTemplate)
	claim := &resourcev1.ResourceClaim{ObjectMeta: ownedBy(pod.Pod, pod.Name+"-"+wanted.Name), Spec: *template.Spec.Spec.DeepCopy()}
	b.add("ResourceClaim", claim)
	pod.Status.ResourceClaimStatuses = append(slices.Clip(pod.Status.ResourceClaimStatuses), v1.PodResourceClaimStatus{Name: wanted.Name, ResourceClaimName: &claim.Name})
	return &claim.Name
}
