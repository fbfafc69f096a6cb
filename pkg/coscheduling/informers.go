package coscheduling

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
)

// watch adds the plugin's informers to the scheduler's factory, which starts them and waits for them.
func (c *coordinator) watch(factory informers.SharedInformerFactory) error {
	finished := factory.InformerFor(&finishedPod{}, newFinishedInformer)
	return errors.Join(
		finished.SetTransform(trimFinished),
		follow(c, finished, c.finishedChanged),
		follow(c, factory.InformerFor(&v1alpha1.PodGroup{}, c.newGroupInformer), c.groupChanged),
		follow(c, factory.Core().V1().Pods().Informer(), c.podChanged),
	)
}

// follow reports each change in an informer; before is nil for an addition, after for a deletion.
func follow[T any](c *coordinator, informer cache.SharedIndexInformer, changed func(before, after *T)) error {
	typed := func(obj any) *T {
		if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = tombstone.Obj
		}
		object, _ := obj.(*T)
		return object
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { changed(nil, typed(obj)) },
		UpdateFunc: func(before, after any) { changed(typed(before), typed(after)) },
		DeleteFunc: func(obj any) { changed(typed(obj), nil) },
	})
	if err == nil {
		c.handlers = append(c.handlers, registration.HasSyncedChecker())
	}
	return err
}

// synced waits until all that existed at start-up has been seen, or the context ends. The
// scheduler waits only for its own handlers.
func (c *coordinator) synced(ctx context.Context) bool {
	for _, handler := range c.handlers {
		select {
		case <-handler.Done():
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (c *coordinator) newGroupInformer(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
	groups := c.client.SchedulingV1alpha1().PodGroups(metav1.NamespaceAll)
	source := plainListWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return groups.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return groups.Watch(ctx, options)
		},
	}}
	return cache.NewSharedIndexInformer(source, &v1alpha1.PodGroup{}, 0, nil)
}

// plainListWatch lists and then watches. On scheduler-plugins' fake client, a streamed list never ends.
type plainListWatch struct{ *cache.ListWatch }

// IsWatchListSemanticsUnSupported turns streamed lists off.
func (plainListWatch) IsWatchListSemanticsUnSupported() bool { return true }

// finishedPod is the factory's key for the informer of finished members, which the scheduler's
// own pod informer leaves out.
type finishedPod struct{ v1.Pod }

func newFinishedInformer(client kubernetes.Interface, _ time.Duration) cache.SharedIndexInformer {
	return coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, nil, func(options *metav1.ListOptions) {
		options.LabelSelector = v1alpha1.PodGroupLabel
		options.FieldSelector = "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown"
	})
}

// trimFinished keeps only what is read of a finished pod, since those can stay for long.
func trimFinished(obj any) (any, error) {
	pod, ok := obj.(*v1.Pod)
	if !ok {
		return obj, nil
	}
	return &v1.Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
		Labels:          map[string]string{v1alpha1.PodGroupLabel: pod.Labels[v1alpha1.PodGroupLabel]},
		OwnerReferences: pod.OwnerReferences,
		Spec:            v1.PodSpec{NodeName: pod.Spec.NodeName, SchedulerName: pod.Spec.SchedulerName},
		Status:          v1.PodStatus{Phase: pod.Status.Phase},
	}, nil
}
