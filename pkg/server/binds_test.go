package server

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/profile"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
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

// failingBinder reports an error, whatever became of the bind.
type failingBinder struct {
	framework.Framework
	client kubernetes.Interface
	err    error
}

func (b failingBinder) ClientSet() kubernetes.Interface { return b.client }

func (b failingBinder) RunBindPlugins(context.Context, fwk.CycleState, *v1.Pod, string) *fwk.Status {
	return fwk.AsStatus(fmt.Errorf("running Bind plugin: %w", b.err))
}

func TestABindWhoseAnswerIsLostIsSettled(t *testing.T) {
	for name, tc := range map[string]struct {
		err       error
		liveNode  string
		wantBound bool
	}{
		"took effect":        {io.ErrUnexpectedEOF, "node", true},
		"timed out, but did": {apierrors.NewTimeoutError("slow", 0), "node", true},
		"did not":            {io.ErrUnexpectedEOF, "", false},
		"bound elsewhere":    {io.ErrUnexpectedEOF, "other", false},
		"refused":            {apierrors.NewBadRequest("no"), "node", false},
	} {
		synctest.Test(t, func(t *testing.T) {
			pod := st.MakePod().Namespace("default").Name("pod").UID("pod").Node(tc.liveNode).Obj()
			client, back := fake.NewSimpleClientset(pod), time.Now().Add(time.Minute)
			client.PrependReactor("get", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
				return time.Now().Before(back), nil, io.ErrUnexpectedEOF
			})
			binds := limitedBinds{Framework: failingBinder{client: client, err: tc.err}, limit: newBindLimit()}
			if status := binds.RunBindPlugins(t.Context(), nil, pod, "node"); status.IsSuccess() != tc.wantBound {
				t.Errorf("%s: status %v", name, status)
			}
		})
	}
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
		time.Sleep(2 * maxDeferredEvents / eventBatch * eventPause)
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
