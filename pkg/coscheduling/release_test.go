package coscheduling

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-scheduler/berth/test/harness"
)

func TestReleasedMembersAreMarkedAFewAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int32
		answered := make(chan struct{})
		handle := paced(t.Context(), func(ctx context.Context, _ framework.Framework, info *framework.QueuedPodInfo, _ *fwk.Status, _ *fwk.NominatingInfo, _ time.Time) {
			if started.Add(1); isMember(info.Pod) {
				<-answered
			}
			if ctx.Err() != nil {
				t.Error("a write was given the context of a cycle that had ended")
			}
		})
		fail := func(opts ...harness.PodOption) {
			cycle, end := context.WithCancel(t.Context())
			defer end()
			info := &framework.QueuedPodInfo{PodInfo: &framework.PodInfo{Pod: harness.Pod("pod", opts...)}}
			handle(cycle, nil, info, fwk.NewStatus(fwk.Unschedulable), nil, time.Now())
		}
		const members = 10 * maxReleaseWrites
		for range members {
			fail(of("gang"), harness.On("node"))
		}
		fail()
		synctest.Wait()
		if got := started.Load(); got != maxReleaseWrites+1 {
			t.Errorf("%d writes began, want %d members' and the lone pod's", got, maxReleaseWrites)
		}
		close(answered)
		synctest.Wait()
		if got := started.Load(); got != members+1 {
			t.Errorf("%d writes were made, want %d", got, members+1)
		}
	})
}
