package server

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/profile"
)

// slowBinder answers one bind for each value sent to done.
type slowBinder struct {
	framework.Framework
	started atomic.Int32
	done    chan struct{}
}

func (b *slowBinder) RunBindPlugins(context.Context, fwk.CycleState, *v1.Pod, string) *fwk.Status {
	b.started.Add(1)
	<-b.done
	return nil
}

func TestBindsInFlightAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		binder, limit := &slowBinder{done: make(chan struct{})}, newBindLimit()
		var popped atomic.Bool
		sched := &scheduler.Scheduler{Profiles: profile.Map{"berth": binder}, NextEntity: func(klog.Logger) (framework.QueuedEntityInfo, error) {
			popped.Store(true)
			return nil, nil
		}}
		limit.install(t.Context(), sched)
		for range 3 * maxBinds {
			go sched.Profiles["berth"].RunBindPlugins(t.Context(), nil, nil, "")
		}
		synctest.Wait()
		go sched.ScheduleOne(t.Context())
		synctest.Wait()
		if got := binder.started.Load(); got != maxBinds || popped.Load() || !limit.busy() {
			t.Errorf("%d binds in flight, next pod taken = %t, busy = %t", got, popped.Load(), limit.busy())
		}
		close(binder.done)
		time.Sleep(busyFor)
		if got := binder.started.Load(); got != 3*maxBinds || !popped.Load() || limit.busy() {
			t.Errorf("afterwards: %d binds, next pod taken = %t, busy = %t", got, popped.Load(), limit.busy())
		}
	})
}

func TestScheduledEventsWaitForABurstAndNoneIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const overflow = 5
		var busy atomic.Bool
		sink, backlog := events.NewFakeRecorder(2*maxDeferredEvents), newEventBacklog(busy.Load)
		recorder := deferringRecorder{EventRecorderLogger: sink, backlog: backlog}.WithLogger(klog.Logger{})
		record := func(reason string) {
			recorder.Eventf(&v1.Pod{}, nil, v1.EventTypeNormal, reason, "Binding", "%d%%", 100)
		}
		wantWritten := func(when string, want int) {
			synctest.Wait()
			if got := len(sink.Events); got != want {
				t.Fatalf("%s: %d events written, want %d", when, got, want)
			}
		}
		record("Scheduled")
		wantWritten("when calm", 1)

		busy.Store(true)
		record("FailedScheduling")
		for range maxDeferredEvents + overflow {
			record("Scheduled")
		}
		go backlog.run(t.Context())
		time.Sleep(time.Minute)
		wantWritten("in the burst", 2+overflow)

		busy.Store(false)
		time.Sleep(2 * maxDeferredEvents / deferredEventRate * time.Second)
		wantWritten("afterwards", 2+overflow+maxDeferredEvents)
		var last string
		for len(sink.Events) > 0 {
			last = <-sink.Events
		}
		if want := "Normal Scheduled 100%"; last != want {
			t.Errorf("a deferred event reads %q, want %q", last, want)
		}
	})
}
