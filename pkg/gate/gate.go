// Package gate writes a pod's platforms into its node affinity, where autoscalers and other
// schedulers see them, and lifts the scheduling gate that held the pod meanwhile.
package gate

import (
	"context"
	"encoding/json"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// Name is the scheduling gate that Berth lifts.
const Name = "berth/platform"

// workers is the number of patches in flight: enough that the API server sets the rate.
const workers = 32

// Needs lists the rights that the controller needs beyond a scheduler's.
func Needs() []authorizationv1.ResourceAttributes {
	return []authorizationv1.ResourceAttributes{{Verb: "patch", Resource: "pods"}}
}

// Holds reports whether the pod has Berth's gate.
func Holds(pod *v1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, v1.PodSchedulingGate{Name: Name})
}

// liftPatch is a strategic merge patch that removes Berth's gate and no other.
type liftPatch struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Affinity        *v1.Affinity  `json:"affinity,omitempty"`
		SchedulingGates []gateRemoval `json:"schedulingGates"`
	} `json:"spec"`
}

type gateRemoval struct {
	Directive string `json:"$patch"`
	Name      string `json:"name"`
}

// lift removes the gate and, unless it is nil, sets the required node affinity. With a
// resourceVersion, the server answers with a conflict if the pod has changed since.
func lift(ctx context.Context, client kubernetes.Interface, pod types.NamespacedName, resourceVersion string, required *v1.NodeSelector) error {
	var patch liftPatch
	patch.Metadata.ResourceVersion = resourceVersion
	patch.Spec.SchedulingGates = []gateRemoval{{Directive: "delete", Name: Name}}
	if required != nil {
		patch.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{FieldManager: "berth"})
	return err
}
