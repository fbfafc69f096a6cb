package workload

import (
	"cmp"
	"errors"
	"math"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// KubeRay's names.
const (
	rayTypeLabel  = "ray.io/node-type"
	rayGroupLabel = "ray.io/group"
	rayHeadGroup  = "headgroup"
	raySubmitter  = "ray-job-submitter"
)

// rayParts names a RayJob's cluster and its submitter's Job.
func rayParts(object *input.Object, job *input.RayJob) (cluster, submitter input.Ref) {
	name := job.Status.RayClusterName
	if before, ok := object.Previous.(*input.RayJob); ok {
		name = cmp.Or(name, before.Status.RayClusterName)
	}
	name = cmp.Or(job.Spec.ClusterSelector["ray.io/cluster"], name, job.Name)
	return input.Ref{Kind: "RayCluster", Namespace: job.Namespace, Name: name}, input.Ref{Kind: "Job", Namespace: job.Namespace, Name: job.Name}
}

func rayJobsOf(set *input.Set) map[input.Ref]input.Ref {
	jobs := map[input.Ref]input.Ref{}
	for _, object := range set.Objects {
		if job, ok := object.Value.(*input.RayJob); ok {
			cluster, submitter := rayParts(object, job)
			jobs[cluster], jobs[submitter] = object.Ref, object.Ref
		}
	}
	return jobs
}

// planRayJob plans the cluster and the submitter, unless the input has them as objects of their own.
func (b *builder) planRayJob(object *input.Object, job *input.RayJob) ([]batch, error) {
	if slices.Contains([]string{"Complete", "Failed"}, job.Status.JobDeploymentStatus) || b.suspended(object.Ref, job.Spec.Suspend) {
		return nil, nil
	}
	cluster, submitter := rayParts(object, job)
	spec := job.Spec.RayClusterSpec
	var batches []batch
	switch given, found := input.Find[*input.RayCluster](b.Objects, cluster.Kind, cluster.Namespace, cluster.Name); {
	case found:
		spec = &given.Spec
	case len(job.Spec.ClusterSelector) > 0:
		b.lacks(cluster, object.Ref, "the submitter is left out")
		return nil, nil
	case spec == nil:
		return nil, errors.New("needs spec.rayClusterSpec or spec.clusterSelector")
	default:
		batches = b.planRayCluster(cluster, spec, job.Spec.SubmissionMode == "SidecarMode")
	}
	if cmp.Or(job.Spec.SubmissionMode, "K8sJobMode") != "K8sJobMode" || b.Objects.Get(submitter) != nil {
		return batches, nil
	}
	planned, err := b.planJob(submitter, &batchv1.Job{Spec: batchv1.JobSpec{Template: submitterTemplate(job, spec)}})
	if err != nil {
		return nil, err
	}
	planned[0].head = &cluster
	planned[0].next = func(pod *v1.Pod) { pod.Name = job.Name + "-submitter" }
	return append(batches, planned...), nil
}

// submitterTemplate gives KubeRay's default submitter, or the RayJob's own with the gaps filled as Berth's admission
// policy fills them.
func submitterTemplate(job *input.RayJob, cluster *input.RayClusterSpec) v1.PodTemplateSpec {
	template := ptr.Deref(job.Spec.SubmitterPodTemplate.DeepCopy(), v1.PodTemplateSpec{})
	fallback := submitterContainer(cluster)
	if len(template.Spec.Containers) == 0 {
		template.Spec.Containers = []v1.Container{fallback}
	}
	first := &template.Spec.Containers[0]
	if first.Image == "" && len(first.Resources.Requests)+len(first.Resources.Limits) == 0 {
		first.Resources = fallback.Resources
	}
	first.Name, first.Image = cmp.Or(first.Name, fallback.Name), cmp.Or(first.Image, fallback.Image)
	first.Env = append(first.Env, v1.EnvVar{Name: "RAY_JOB_SUBMISSION_ID", Value: job.Name})
	template.Spec.RestartPolicy = cmp.Or(template.Spec.RestartPolicy, v1.RestartPolicyNever)
	return template
}

func submitterContainer(cluster *input.RayClusterSpec) v1.Container {
	return v1.Container{Name: raySubmitter, Image: headImage(cluster), Resources: v1.ResourceRequirements{
		Requests: resources("500m", "200Mi"), Limits: resources("1", "1Gi"),
	}}
}

func headImage(cluster *input.RayClusterSpec) string {
	if containers := cluster.HeadGroupSpec.Template.Spec.Containers; len(containers) > 0 {
		return containers[0].Image
	}
	return ""
}

func resources(cpu, memory string) v1.ResourceList {
	return v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpu), v1.ResourceMemory: resource.MustParse(memory)}
}

func (b *builder) planRayCluster(ref input.Ref, spec *input.RayClusterSpec, sidecar bool) []batch {
	if b.suspended(ref, spec.Suspend) {
		return nil
	}
	head := b.planRayGroup(ref, "head", rayHeadGroup, headTemplate(spec, sidecar), 1)
	head.next = func(pod *v1.Pod) { pod.Name = ref.Name + "-head" }
	batches := []batch{head}
	for _, group := range spec.WorkerGroupSpecs {
		if !group.Suspend {
			replicas := min(max(group.Replicas, group.MinReplicas), ptr.Deref(group.MaxReplicas, math.MaxInt32))
			batches = append(batches, b.planRayGroup(ref, "worker", group.GroupName, &group.Template, int64(replicas)*int64(max(1, group.NumOfHosts))))
		}
	}
	return batches
}

// headTemplate adds the containers that KubeRay puts beside the head's own.
func headTemplate(spec *input.RayClusterSpec, sidecar bool) *v1.PodTemplateSpec {
	template := spec.HeadGroupSpec.Template.DeepCopy()
	if spec.EnableInTreeAutoscaling {
		size := resources("500m", "512Mi")
		template.Spec.Containers = append(template.Spec.Containers, v1.Container{
			Name: "autoscaler", Image: cmp.Or(spec.AutoscalerOptions.Image, headImage(spec)),
			Resources: ptr.Deref(spec.AutoscalerOptions.Resources, v1.ResourceRequirements{Requests: size, Limits: size}),
		})
	}
	if sidecar {
		template.Spec.Containers = append(template.Spec.Containers, submitterContainer(spec))
	}
	return template
}

func (b *builder) planRayGroup(cluster input.Ref, nodeType, group string, template *v1.PodTemplateSpec, want int64) batch {
	have := 0
	for _, pod := range b.active[cluster] {
		if pod.Labels[rayTypeLabel] == nodeType && (nodeType == "head" || pod.Labels[rayGroupLabel] == group) {
			have++
		}
	}
	return batch{
		template: template, owner: b.ownerFor(input.RayVersion, cluster), count: max(0, want-int64(have)),
		labels: map[string]string{"ray.io/is-ray-node": "yes", "ray.io/cluster": cluster.Name, rayTypeLabel: nodeType, rayGroupLabel: group},
		next:   numbered(cluster.Name+"-"+group+"-worker", have),
	}
}

// rayHead finds a cluster's head among the pods so far.
func (b *builder) rayHead(cluster *input.Ref) *Pod {
	if cluster == nil {
		return nil
	}
	for _, pod := range b.active[*cluster] {
		if pod.Labels[rayTypeLabel] == "head" {
			return pod
		}
	}
	return nil
}
