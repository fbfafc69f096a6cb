package server

import (
	"context"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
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
	return f.Framework.RunBindPlugins(ctx, state, pod, node)
}

// WillWaitOnPermit only decides whether a waiting pod's node is published as its nomination. That
// costs a write for each member of a gang, and hides the gang from autoscalers.
func (limitedBinds) WillWaitOnPermit(context.Context, *v1.Pod) bool { return false }
