package workload

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// batch is the pods that a controller would make from one template.
type batch struct {
	template *v1.PodTemplateSpec
	owner    metav1.OwnerReference
	// labels are added to the template's.
	labels map[string]string
	// count may be far past any limit; nothing of that size is made before it is checked.
	count int64
	// next gives each pod's name, and may change the fields of its spec.
	next func(pod *v1.Pod)
	// claimTemplates counts a StatefulSet's.
	claimTemplates int
	// head names the Ray cluster whose head these pods follow.
	head *input.Ref
}

func (t batch) claimsEach() int64 {
	claims := t.claimTemplates + len(t.template.Spec.ResourceClaims)
	for _, volume := range t.template.Spec.Volumes {
		if volume.Ephemeral != nil {
			claims++
		}
	}
	return int64(claims)
}

// numbered names pods prefix-first, and so on upwards.
func numbered(prefix string, first int) func(*v1.Pod) {
	return func(pod *v1.Pod) {
		pod.Name = fmt.Sprintf("%s-%d", prefix, first)
		first++
	}
}

// create makes a workload's pods. Each template is admitted once, and its pods share the result.
func (b *builder) create(ctx context.Context, object *input.Object, batches []batch) error {
	for _, batch := range batches {
		if batch.count <= 0 {
			continue
		}
		template := batch.template.DeepCopy()
		model, err := b.admit(ctx, object, &v1.Pod{
			Namespace: object.Namespace, Name: object.Name, Annotations: template.Annotations,
			Labels: labels.Merge(template.Labels, batch.labels), OwnerReferences: []metav1.OwnerReference{batch.owner},
			Spec: template.Spec,
		})
		if err != nil {
			return err
		}
		workload, head := b.topOwner(object.Ref), b.rayHead(batch.head)
		for range batch.count {
			pod := &Pod{Pod: new(*model), Workload: workload, Head: head}
			batch.next(pod.Pod)
			b.claimName(pod.Pod)
			identify("Pod", pod.Pod)
			b.Pods = append(b.Pods, pod)
			b.active[controllerOf(model)] = append(b.active[controllerOf(model)], pod)
		}
	}
	return nil
}

// claimName keeps a new pod's name apart from the others', as a Job and a Deployment may have one name.
func (b *builder) claimName(pod *v1.Pod) {
	name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
	for n := 2; b.names.Has(name); n++ {
		name.Name = fmt.Sprintf("%s-%d", pod.Name, n)
	}
	b.names.Insert(name)
	pod.Name = name.Name
}
