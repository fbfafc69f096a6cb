package input

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// RayVersion is KubeRay's API. Its own types would bring in the whole operator, so those below declare just the
// fields that decide which pods it makes.
var RayVersion = schema.GroupVersion{Group: "ray.io", Version: "v1"}

// RayJob is a Ray cluster and the submitter of one job to it.
type RayJob struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		RayClusterSpec       *RayClusterSpec     `json:"rayClusterSpec"`
		ClusterSelector      map[string]string   `json:"clusterSelector"`
		SubmissionMode       string              `json:"submissionMode"`
		SubmitterPodTemplate *v1.PodTemplateSpec `json:"submitterPodTemplate"`
		Suspend              bool                `json:"suspend"`
	} `json:"spec"`
	Status struct {
		JobDeploymentStatus string `json:"jobDeploymentStatus"`
		RayClusterName      string `json:"rayClusterName"`
	} `json:"status"`
}

// RayCluster is a head and its groups of workers.
type RayCluster struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              RayClusterSpec `json:"spec"`
}

// RayClusterSpec describes a Ray cluster's pods.
type RayClusterSpec struct {
	HeadGroupSpec struct {
		Template v1.PodTemplateSpec `json:"template"`
	} `json:"headGroupSpec"`
	WorkerGroupSpecs        []RayWorkerGroup `json:"workerGroupSpecs"`
	EnableInTreeAutoscaling bool             `json:"enableInTreeAutoscaling"`
	AutoscalerOptions       struct {
		Image     string                   `json:"image"`
		Resources *v1.ResourceRequirements `json:"resources"`
	} `json:"autoscalerOptions"`
	Suspend bool `json:"suspend"`
}

// RayWorkerGroup is a set of like workers.
type RayWorkerGroup struct {
	GroupName   string             `json:"groupName"`
	Replicas    int32              `json:"replicas"`
	MinReplicas int32              `json:"minReplicas"`
	MaxReplicas *int32             `json:"maxReplicas"`
	NumOfHosts  int32              `json:"numOfHosts"`
	Suspend     bool               `json:"suspend"`
	Template    v1.PodTemplateSpec `json:"template"`
}
