package gate

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/workqueue"
)

// List gives the pods that have Berth's gate, in one namespace or, given none, in all.
func List(ctx context.Context, client kubernetes.Interface, namespace string) ([]types.NamespacedName, error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.CoreV1().Pods(namespace).List(ctx, options)
	})
	var gated []types.NamespacedName
	err := pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="}, func(obj runtime.Object) error {
		if pod, ok := obj.(*v1.Pod); ok && Holds(pod) {
			gated = append(gated, nameOf(pod))
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return gated, nil
}

// Free lifts the gate from the pods and writes nothing else. It gives each pod's error at that
// pod's index; a pod that is gone has none.
func Free(ctx context.Context, client kubernetes.Interface, pods []types.NamespacedName) []error {
	errs := make([]error, len(pods))
	// Every pod is visited even after a cancellation, so that none is taken for freed.
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), workers, len(pods), func(i int) {
		if err := lift(ctx, client, pods[i], "", nil); !apierrors.IsNotFound(err) {
			errs[i] = err
		}
	})
	return errs
}
