package workload

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// maxOwners bounds the walk up from a pod, since owner references can form a loop.
const maxOwners = 4

// controllerOf names what keeps a pod's count of replicas, or the pod itself. A Deployment's ReplicaSets are named
// after it, so they need not be in the input.
func controllerOf(pod *v1.Pod) input.Ref {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return input.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
	}
	name, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if owner.Kind == "ReplicaSet" && hashed {
		return input.Ref{Kind: "Deployment", Namespace: pod.Namespace, Name: name}
	}
	return input.Ref{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
}

func (b *builder) workloadOf(pod *v1.Pod) input.Ref {
	return b.topOwner(controllerOf(pod))
}

func (b *builder) topOwner(ref input.Ref) input.Ref {
	for range maxOwners {
		object := b.Objects.Get(ref)
		if object == nil {
			if job, ok := b.rayJobs[ref]; ok {
				return job
			}
			break
		}
		owner := metav1.GetControllerOfNoCopy(object.Value)
		if owner == nil {
			break
		}
		ref.Kind, ref.Name = owner.Kind, owner.Name
	}
	return ref
}

// ownerFor gives the reference to a controller, which may be one that would be made on the way to the pods.
func (b *builder) ownerFor(version schema.GroupVersion, ref input.Ref) metav1.OwnerReference {
	uid := uidOf(ref)
	if object := b.Objects.Get(ref); object != nil {
		uid = object.Value.GetUID()
	}
	return *metav1.NewControllerRef(&metav1.ObjectMeta{Name: ref.Name, UID: uid}, version.WithKind(ref.Kind))
}

// replacedWorkloads lists the workloads that a later input gives a new pod template. Their pods would be rolled.
func (b *builder) replacedWorkloads() sets.Set[input.Ref] {
	replaced := sets.New[input.Ref]()
	for _, object := range b.Objects.Objects {
		now, before := rolledTemplate(object.Value), rolledTemplate(object.Previous)
		if before == nil {
			continue
		}
		// Applying a manifest keeps the labels and annotations that others added.
		if !equality.Semantic.DeepEqual(asStored(now.Spec), asStored(before.Spec)) || !equality.Semantic.DeepDerivative(now.ObjectMeta, before.ObjectMeta) {
			replaced.Insert(object.Ref)
			b.Objects.Note("%s has a new pod template: its present pods make way for new ones.", object.Ref)
		}
	}
	return replaced
}

// asStored evens out the one field that the API server fills in conversion, not by defaulting.
func asStored(spec v1.PodSpec) v1.PodSpec {
	spec.ServiceAccountName, spec.DeprecatedServiceAccount = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount), ""
	return spec
}

func rolledTemplate(object metav1.Object) *v1.PodTemplateSpec {
	switch object := object.(type) {
	case *appsv1.Deployment:
		return &object.Spec.Template
	case *appsv1.StatefulSet:
		return &object.Spec.Template
	case *appsv1.DaemonSet:
		return &object.Spec.Template
	}
	return nil
}

// addOwner stands in for a ReplicaSet or StatefulSet that the input lacks, whose selector makes its pods spread.
func (b *builder) addOwner(pod *v1.Pod) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || b.Objects.Get(input.Ref{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}) != nil {
		return
	}
	meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID}
	selector := func(key string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{key: pod.Labels[key]}}
	}
	switch owner.Kind {
	case "ReplicaSet":
		b.add(owner.Kind, &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: selector(appsv1.DefaultDeploymentUniqueLabelKey)}})
	case "StatefulSet":
		b.add(owner.Kind, &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: selector(appsv1.StatefulSetRevisionLabel)}})
	}
}
