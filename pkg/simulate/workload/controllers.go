package workload

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	jobutil "k8s.io/kubernetes/pkg/controller/job/util"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// plan says which pods an object's controller would add to those that it has.
func (b *builder) plan(object *input.Object) ([]batch, error) {
	if object.Source == "" || object.Value.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	switch value := object.Value.(type) {
	case *appsv1.Deployment:
		return b.planDeployment(object.Ref, value)
	case *appsv1.ReplicaSet:
		if b.ownerExpands(value) {
			return nil, nil
		}
		return b.planReplicas(appsv1.SchemeGroupVersion, object.Ref, &value.Spec.Template, *value.Spec.Replicas)
	case *v1.ReplicationController:
		return b.planReplicas(v1.SchemeGroupVersion, object.Ref, new(ptr.Deref(value.Spec.Template, v1.PodTemplateSpec{})), ptr.Deref(value.Spec.Replicas, 1))
	case *appsv1.StatefulSet:
		return b.planStatefulSet(object.Ref, value)
	case *appsv1.DaemonSet:
		return b.planDaemonSet(object.Ref, value), nil
	case *batchv1.Job:
		return b.planJob(object.Ref, value)
	case *batchv1.CronJob:
		return b.planCronJob(object.Ref, value)
	case *input.RayJob:
		return b.planRayJob(object, value)
	case *input.RayCluster:
		return b.planRayCluster(object.Ref, &value.Spec, false), nil
	}
	return nil, nil
}

// ownerExpands reports whether a ReplicaSet's pods are counted under its Deployment.
func (b *builder) ownerExpands(set *appsv1.ReplicaSet) bool {
	owner := metav1.GetControllerOfNoCopy(set)
	return owner != nil && owner.Kind == "Deployment" || set.Spec.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != ""
}

func (b *builder) planReplicas(version schema.GroupVersion, ref input.Ref, template *v1.PodTemplateSpec, want int32) ([]batch, error) {
	if want < 0 {
		return nil, fmt.Errorf("asks for %d pods: the number must not be negative", want)
	}
	have := len(b.active[ref])
	return []batch{{template: template, owner: b.ownerFor(version, ref), count: max(0, int64(want)-int64(have)), next: numbered(ref.Name, have)}}, nil
}

func (b *builder) planDeployment(ref input.Ref, deployment *appsv1.Deployment) ([]batch, error) {
	batches, err := b.planReplicas(appsv1.SchemeGroupVersion, ref, &deployment.Spec.Template, *deployment.Spec.Replicas)
	if err != nil {
		return nil, err
	}
	hash := string(uidOf(ref)[:10])
	if pods := b.active[ref]; len(pods) > 0 {
		hash = slices.MaxFunc(pods, byCreation).Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	}
	batches[0].labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	batches[0].owner = b.ownerFor(appsv1.SchemeGroupVersion, input.Ref{Kind: "ReplicaSet", Namespace: ref.Namespace, Name: ref.Name + "-" + hash})
	return batches, nil
}

func (b *builder) planStatefulSet(ref input.Ref, set *appsv1.StatefulSet) ([]batch, error) {
	batches, err := b.planReplicas(appsv1.SchemeGroupVersion, ref, &set.Spec.Template, *set.Spec.Replicas)
	if err != nil {
		return nil, err
	}
	taken := sets.New[string]()
	for _, pod := range b.active[ref] {
		taken.Insert(pod.Name)
	}
	name := numbered(ref.Name, int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start))
	batches[0].claimTemplates = len(set.Spec.VolumeClaimTemplates)
	batches[0].template = withoutClaimedVolumes(set)
	batches[0].next = func(pod *v1.Pod) {
		for name(pod); taken.Has(pod.Name); {
			name(pod)
		}
		b.addStatefulClaims(pod, set.Spec.VolumeClaimTemplates)
	}
	return batches, nil
}

func (b *builder) planDaemonSet(ref input.Ref, set *appsv1.DaemonSet) []batch {
	template := set.Spec.Template.DeepCopy()
	daemonutil.AddOrUpdateDaemonPodTolerations(&template.Spec)
	served := sets.New[string]()
	for _, pod := range b.active[ref] {
		node, _ := daemonutil.GetTargetNodeName(pod.Pod) // a pod that names no node serves none
		served.Insert(node)
	}
	affinity := nodeaffinity.NewRequiredNodeAffinity(template.Spec.NodeSelector, template.Spec.Affinity)
	nodes := slices.DeleteFunc(slices.Clone(b.Nodes), func(node *v1.Node) bool {
		// A selector that does not parse is left for admission to refuse.
		selected, err := affinity.Match(node)
		_, barred := corev1helpers.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, template.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), false)
		return !selected && err == nil || barred || served.Has(node.Name)
	})
	return []batch{{template: template, owner: b.ownerFor(appsv1.SchemeGroupVersion, ref), count: int64(len(nodes)), next: func(pod *v1.Pod) {
		pod.Name = ref.Name + "-" + nodes[0].Name
		pod.Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(pod.Spec.Affinity.DeepCopy(), nodes[0].Name)
		nodes = nodes[1:]
	}}}
}

func (b *builder) planJob(ref input.Ref, job *batchv1.Job) ([]batch, error) {
	if jobutil.IsJobFinished(job) || b.suspended(ref, ptr.Deref(job.Spec.Suspend, false)) {
		return nil, nil
	}
	want := ptr.Deref(job.Spec.Parallelism, 1)
	if job.Spec.Completions != nil {
		want = min(want, *job.Spec.Completions-min(job.Status.Succeeded, max(0, *job.Spec.Completions)))
	} else if job.Status.Succeeded > 0 {
		want = 0
	}
	batches, err := b.planReplicas(batchv1.SchemeGroupVersion, ref, &job.Spec.Template, want)
	if err != nil {
		return nil, err
	}
	uid := string(batches[0].owner.UID)
	batches[0].labels = map[string]string{batchv1.JobNameLabel: ref.Name, "job-name": ref.Name, batchv1.ControllerUidLabel: uid, "controller-uid": uid}
	return batches, nil
}

// planCronJob plans one run, unless one is under way.
func (b *builder) planCronJob(ref input.Ref, cron *batchv1.CronJob) ([]batch, error) {
	running := slices.ContainsFunc(cron.Status.Active, func(job v1.ObjectReference) bool {
		ref := input.Ref{Kind: "Job", Namespace: ref.Namespace, Name: job.Name}
		return b.Objects.Get(ref) != nil || len(b.active[ref]) > 0
	})
	if running || b.suspended(ref, ptr.Deref(cron.Spec.Suspend, false) || ptr.Deref(cron.Spec.JobTemplate.Spec.Suspend, false)) {
		return nil, nil
	}
	batches, err := b.planJob(input.Ref{Kind: "Job", Namespace: ref.Namespace, Name: ref.Name + "-next"}, &batchv1.Job{Spec: cron.Spec.JobTemplate.Spec})
	if err != nil {
		return nil, err
	}
	batches[0].next = numbered(ref.Name, 0)
	return batches, nil
}

func (b *builder) suspended(ref input.Ref, suspend bool) bool {
	if suspend {
		b.Objects.Note("%s is suspended, so it has no pods: set suspend to false to place them.", ref)
	}
	return suspend
}
