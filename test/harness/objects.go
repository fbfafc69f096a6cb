package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
)

// All turns a slice of nodes, pods or the like into arguments for Create.
func All[T client.Object](items []T) []client.Object {
	objects := make([]client.Object, len(items))
	for i, item := range items {
		objects[i] = item
	}
	return objects
}

// Create creates objects one after another, and updates each with the server's answer.
func (c *Cluster) Create(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := c.Objects.Create(ctx, object); err != nil {
			return fmt.Errorf("creating %s: %w", object.GetName(), err)
		}
	}
	return nil
}

// CreateMany is Create for thousands of objects, in no order.
func (c *Cluster) CreateMany(ctx context.Context, objects ...client.Object) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, object := range objects {
		group.Go(func() error { return c.Create(ctx, object) })
	}
	return group.Wait()
}

// Update reads object afresh, calls change to edit it, and writes it back.
func (c *Cluster) Update(ctx context.Context, object client.Object, change func()) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := c.Objects.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		change()
		return c.Objects.Update(ctx, object)
	})
}

// MarkReady reports a bound pod as started now, Running and Ready, as its kubelet would.
func (c *Cluster) MarkReady(ctx context.Context, pod *v1.Pod) error {
	now := metav1.Now()
	status := v1.PodStatus{
		Phase:      v1.PodRunning,
		StartTime:  &now,
		Conditions: []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue, LastTransitionTime: now}},
	}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, v1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: v1.ContainerState{Running: &v1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return c.PatchStatus(ctx, pod, status)
}

// PatchStatus merges the fields that status sets into a pod's status.
func (c *Cluster) PatchStatus(ctx context.Context, pod *v1.Pod, status v1.PodStatus) error {
	patch, err := json.Marshal(map[string]v1.PodStatus{"status": status})
	if err != nil {
		return err
	}
	_, err = c.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

// Reset kills every process beside the control plane, and removes all nodes, pods, Jobs,
// PodGroups and leases. Namespaces stay, as no controller is there to finalize them.
func (c *Cluster) Reset(ctx context.Context) error {
	c.killProcesses()
	lists := []client.ObjectList{
		&batchv1.JobList{}, &v1.PodList{}, &v1alpha1.PodGroupList{}, &coordinationv1.LeaseList{}, &v1.NodeList{},
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, list := range lists {
		if err := c.Objects.List(ctx, list); err != nil && !meta.IsNoMatchError(err) {
			return errors.Join(err, group.Wait())
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error { // Only the callback could fail.
			group.Go(func() error { return c.Remove(ctx, item.(client.Object)) })
			return nil
		})
	}
	return group.Wait()
}

// Remove deletes an object at once, whatever finalizers it had when it was read.
func (c *Cluster) Remove(ctx context.Context, object client.Object) error {
	if len(object.GetFinalizers()) > 0 {
		patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
		if err := c.Objects.Patch(ctx, object, patch); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	return client.IgnoreNotFound(c.Objects.Delete(ctx, object,
		client.GracePeriodSeconds(0), client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// Gone reports whether an object has been deleted, or is being deleted.
func (c *Cluster) Gone(ctx context.Context, object client.Object) (bool, error) {
	current := object.DeepCopyObject().(client.Object)
	err := c.Objects.Get(ctx, client.ObjectKeyFromObject(object), current)
	return apierrors.IsNotFound(err) || current.GetDeletionTimestamp() != nil, client.IgnoreNotFound(err)
}
