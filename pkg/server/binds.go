package server

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

const (
	// maxBinds keeps an API server busy. Decisions outrun it, and more would only wait in memory.
	maxBinds = 128
	// busyBinds at once mean that the API server is what pods wait for, and that is taken to last
	// for busyFor.
	busyBinds = 32
	busyFor   = 500 * time.Millisecond
)

// bindLimit bounds the binds in flight. Pods that wait on Permit or on a volume hold no place.
type bindLimit struct {
	places   chan struct{}
	lastBusy atomic.Pointer[time.Time]
}

func newBindLimit() *bindLimit {
	return &bindLimit{places: make(chan struct{}, maxBinds)}
}

// install holds the scheduler back before it takes the next pod, so that a pod of higher priority
// can still overtake.
func (l *bindLimit) install(ctx context.Context, sched *scheduler.Scheduler) {
	for name, profile := range sched.Profiles {
		sched.Profiles[name] = limitedBinds{Framework: profile, limit: l}
	}
	next := sched.NextEntity
	sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		if l.acquire(ctx) == nil {
			l.release()
		}
		return next(logger)
	}
}

func (l *bindLimit) acquire(ctx context.Context) error {
	if len(l.places) >= busyBinds {
		l.lastBusy.Store(new(time.Now()))
	}
	select {
	case l.places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *bindLimit) release() { <-l.places }

func (l *bindLimit) busy() bool {
	last := l.lastBusy.Load()
	return last != nil && time.Since(*last) < busyFor
}

type limitedBinds struct {
	framework.Framework
	limit *bindLimit
}

func (f limitedBinds) RunBindPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	if err := f.limit.acquire(ctx); err != nil {
		return fwk.AsStatus(err)
	}
	defer f.limit.release()
	status := f.Framework.RunBindPlugins(ctx, state, pod, node)
	if status.Code() == fwk.Error && !isRefusal(status.AsError()) && f.tookEffect(ctx, pod, node) {
		return nil
	}
	return status
}

// isRefusal reports whether the API server said that it did not carry a request out.
func isRefusal(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && refusal.Status().Code < http.StatusInternalServerError
}

// tookEffect settles a bind whose answer was lost. The pod keeps its room until the API server
// tells, since the watch that would is likely down too.
func (f limitedBinds) tookEffect(ctx context.Context, pod *v1.Pod, node string) bool {
	bound := false
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		live, err := f.ClientSet().CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		bound = err == nil && live.UID == pod.UID && live.Spec.NodeName == node
		return err == nil || apierrors.IsNotFound(err), nil
	})
	return bound
}

// WillWaitOnPermit only decides whether a waiting pod's node is published as its nomination. That
// costs a write for each member of a gang, and hides the gang from autoscalers.
func (limitedBinds) WillWaitOnPermit(context.Context, *v1.Pod) bool { return false }
