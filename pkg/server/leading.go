package server

import (
	"context"
	"maps"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// whenLeading calls start before the first pod is scheduled. Upstream has no hook for that moment,
// but its scheduler asks for a pod only once it leads and its caches have synced.
func whenLeading(sched *scheduler.Scheduler, start func()) {
	start = sync.OnceFunc(start)
	next := sched.NextEntity
	sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		start()
		return next(logger)
	}
}

// catchUp waits until the cache has every pod that the last leader bound. A standby's watch may be
// far behind, above all after the outage that cost the leader its lease, and the room that those
// pods took would be given out again.
func catchUp(ctx context.Context, sched *scheduler.Scheduler, client metadata.Interface) {
	logger := klog.FromContext(ctx)
	var missing sets.Set[types.UID]
	var arrived wait.ConditionWithContextFunc = func(context.Context) (bool, error) {
		maps.DeleteFunc(missing, func(uid types.UID, _ sets.Empty) bool {
			_, err := sched.Cache.GetPod(&v1.Pod{UID: uid})
			return err == nil
		})
		return len(missing) == 0, nil
	}
	const round = 500 * time.Millisecond
	_ = wait.PollUntilContextCancel(ctx, round, true, func(ctx context.Context) (bool, error) {
		bound, err := boundPods(ctx, sched, client)
		if err != nil {
			logger.Error(err, "Cannot list bound pods; scheduling waits")
			return false, nil
		}
		if missing == nil {
			missing = bound
		}
		// A pod that has ended since the first list will never arrive.
		if missing = missing.Intersection(bound); wait.PollUntilContextTimeout(ctx, round/25, round, true, arrived) != nil {
			logger.Info("Waiting for the last leader's binds to reach the cache", "pods", len(missing))
		}
		return len(missing) == 0, nil
	})
}

func boundPods(ctx context.Context, sched *scheduler.Scheduler, client metadata.Interface) (sets.Set[types.UID], error) {
	pods := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return client.Resource(v1.SchemeGroupVersion.WithResource("pods")).List(ctx, opts)
	})
	bound := sets.New[types.UID]()
	for name := range sched.Profiles {
		selector := fields.AndSelectors(
			fields.OneTermEqualSelector("spec.schedulerName", name), fields.OneTermNotEqualSelector("spec.nodeName", ""),
			fields.OneTermNotEqualSelector("status.phase", string(v1.PodSucceeded)), fields.OneTermNotEqualSelector("status.phase", string(v1.PodFailed)),
		)
		if err := pods.EachListItem(ctx, metav1.ListOptions{FieldSelector: selector.String(), Limit: 5000}, func(pod runtime.Object) error {
			bound.Insert(pod.(*metav1.PartialObjectMetadata).UID)
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return bound, nil
}
