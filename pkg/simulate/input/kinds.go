package input

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"
	batchdefaults "k8s.io/kubernetes/pkg/apis/batch/v1"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	resourcedefaults "k8s.io/kubernetes/pkg/apis/resource/v1"
	schedulingdefaults "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	storagedefaults "k8s.io/kubernetes/pkg/apis/storage/v1"
	gangv1 "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
)

// Kind is a kind of object that bears on scheduling.
type Kind struct {
	schema.GroupVersionKind
	// New makes an empty object of the kind.
	New    func() metav1.Object
	traits trait
}

type trait uint8

const (
	clusterWide trait = 1 << iota
	// makesPods marks kinds that must never be skipped, or the result would lack pods.
	makesPods
	// unlisted marks kinds that a snapshot leaves out.
	unlisted
	// partial marks kinds of which only some fields are declared here.
	partial
)

// Kinds lists every kind that is read. Nodes and pods come first.
var Kinds = []Kind{
	kind[v1.Node](v1.SchemeGroupVersion, "Node", clusterWide),
	kind[v1.Pod](v1.SchemeGroupVersion, "Pod", makesPods),
	kind[v1.Namespace](v1.SchemeGroupVersion, "Namespace", clusterWide),
	kind[v1.Service](v1.SchemeGroupVersion, "Service", 0),
	kind[v1.LimitRange](v1.SchemeGroupVersion, "LimitRange", 0),
	kind[v1.Secret](v1.SchemeGroupVersion, "Secret", unlisted),
	kind[v1.ServiceAccount](v1.SchemeGroupVersion, "ServiceAccount", 0),
	kind[v1.PersistentVolume](v1.SchemeGroupVersion, "PersistentVolume", clusterWide),
	kind[v1.PersistentVolumeClaim](v1.SchemeGroupVersion, "PersistentVolumeClaim", 0),
	kind[v1.ReplicationController](v1.SchemeGroupVersion, "ReplicationController", makesPods),
	kind[appsv1.Deployment](appsv1.SchemeGroupVersion, "Deployment", makesPods),
	kind[appsv1.ReplicaSet](appsv1.SchemeGroupVersion, "ReplicaSet", makesPods),
	kind[appsv1.StatefulSet](appsv1.SchemeGroupVersion, "StatefulSet", makesPods),
	kind[appsv1.DaemonSet](appsv1.SchemeGroupVersion, "DaemonSet", makesPods),
	kind[batchv1.Job](batchv1.SchemeGroupVersion, "Job", makesPods),
	kind[batchv1.CronJob](batchv1.SchemeGroupVersion, "CronJob", makesPods|unlisted),
	kind[RayJob](RayVersion, "RayJob", makesPods|partial),
	kind[RayCluster](RayVersion, "RayCluster", makesPods|partial),
	kind[gangv1.PodGroup](gangv1.SchemeGroupVersion, "PodGroup", 0),
	kind[schedulingv1.PriorityClass](schedulingv1.SchemeGroupVersion, "PriorityClass", clusterWide),
	kind[nodev1.RuntimeClass](nodev1.SchemeGroupVersion, "RuntimeClass", clusterWide),
	kind[policyv1.PodDisruptionBudget](policyv1.SchemeGroupVersion, "PodDisruptionBudget", 0),
	kind[storagev1.StorageClass](storagev1.SchemeGroupVersion, "StorageClass", clusterWide),
	kind[storagev1.CSINode](storagev1.SchemeGroupVersion, "CSINode", clusterWide),
	kind[storagev1.CSIDriver](storagev1.SchemeGroupVersion, "CSIDriver", clusterWide),
	kind[storagev1.CSIStorageCapacity](storagev1.SchemeGroupVersion, "CSIStorageCapacity", 0),
	kind[storagev1.VolumeAttachment](storagev1.SchemeGroupVersion, "VolumeAttachment", clusterWide),
	kind[resourcev1.DeviceClass](resourcev1.SchemeGroupVersion, "DeviceClass", clusterWide),
	kind[resourcev1.DeviceTaintRule](resourcev1.SchemeGroupVersion, "DeviceTaintRule", clusterWide),
	kind[resourcev1.ResourceSlice](resourcev1.SchemeGroupVersion, "ResourceSlice", clusterWide),
	kind[resourcev1.ResourceClaim](resourcev1.SchemeGroupVersion, "ResourceClaim", 0),
	kind[resourcev1.ResourceClaimTemplate](resourcev1.SchemeGroupVersion, "ResourceClaimTemplate", 0),
}

func kind[T any, P interface {
	*T
	metav1.Object
}](version schema.GroupVersion, name string, traits trait) Kind {
	return Kind{GroupVersionKind: version.WithKind(name), New: func() metav1.Object { return P(new(T)) }, traits: traits}
}

// Resource is the kind's name in API paths.
func (k Kind) Resource() schema.GroupVersionResource {
	plural, _ := meta.UnsafeGuessKindToResource(k.GroupVersionKind)
	return plural
}

func (k Kind) is(t trait) bool { return k.traits&t != 0 }

// kindOf finds a kind in any version. Several were once in the group "extensions".
func kindOf(gvk schema.GroupVersionKind) (Kind, bool) {
	for _, k := range Kinds {
		if k.Kind == gvk.Kind && (k.Group == gvk.Group || gvk.Group == "extensions" || gvk.Group == "") {
			return k, true
		}
	}
	return Kind{}, false
}

var defaults = func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(coredefaults.RegisterDefaults, appsdefaults.RegisterDefaults,
		batchdefaults.RegisterDefaults, resourcedefaults.RegisterDefaults, schedulingdefaults.RegisterDefaults,
		storagedefaults.RegisterDefaults)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}()

// Default fills in an object's unset fields with the API server's own defaulters.
func Default(object metav1.Object) {
	if object, ok := object.(runtime.Object); ok {
		defaults.Default(object)
	}
}
