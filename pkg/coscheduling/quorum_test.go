package coscheduling

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/test/harness"
)

func TestQuorumAfterMembersFinish(t *testing.T) {
	tests := map[string]struct {
		finished  string
		phase     v1.PodPhase
		nextOwner string
		wantBound int
	}{
		"some succeeded":              {"gang-0", v1.PodSucceeded, "job", 1},
		"some failed":                 {"gang-0", v1.PodFailed, "job", 1},
		"all succeeded":               {"gang", v1.PodSucceeded, "job", 1},
		"all succeeded in an old run": {"gang", v1.PodSucceeded, "next-job", 0},
		"all failed":                  {"gang", v1.PodFailed, "job", 0},
	}
	for name, tt := range tests {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/restart=%t", name, restart), func(t *testing.T) {
				inCluster(t, multiPoint, func(c *cluster) {
					c.addNodes("node", 8)
					c.addGang("gang", 4, harness.OwnedBy("batch/v1", "Job", "job"))
					c.pass(time.Second)
					c.wantBound("gang", 4)
					c.deletePods("gang-3") // One newcomer cannot make up the number now.
					c.setPhase(tt.finished, tt.phase)
					if restart {
						c.restart(func() {})
					}
					c.addPods("late", 1, of("gang"), harness.OwnedBy("batch/v1", "Job", tt.nextOwner))
					c.pass(soon)
					c.wantBound("late", tt.wantBound)
				})
			})
		}
	}
}

func TestARecreatedGangAssemblesAgain(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("node", 3)
		c.addGang("gang", 3)
		c.pass(soon)
		c.wantBound("gang", 3)
		c.deletePods("gang")
		c.addPods("other", 1, harness.On("node-0"))
		c.addPods("gang", 3, of("gang"))
		c.pass(soon)
		c.wantPending("gang", "Insufficient cpu")
	})
}

func TestAHalfBoundGangIsCompletedFirst(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("node", 4)
		c.restart(func() {
			c.addGang("earlier", 3, harness.Priority(100))
			c.addGroup("half", 3, func(group *v1alpha1.PodGroup) {
				group.Spec.MinResources = v1.ResourceList{v1.ResourceCPU: resource.MustParse("4")}
			})
			c.addPods("half-bound", 1, of("half"), harness.On("node-0"))
			c.addPods("half", 2, of("half"))
		})
		c.pass(soon)
		c.wantBound("half", 3)
		c.wantPending("earlier")
	})
}

func TestNominationsLeftByARestartHoldNoRoom(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("node", 2)
		c.restart(func() {
			c.addGroup("left", 3)
			c.addPods("left", 1, of("left"), func(pod *v1.Pod) { pod.Status.NominatedNodeName = "node-0" })
			c.addGang("next", 2)
		})
		c.pass(soon)
		c.wantPending("left")
		c.wantBound("next", 2)
	})
}

func TestStatusFollowsTheMembers(t *testing.T) {
	type want = v1alpha1.PodGroupStatus
	const owner = namespace + "/job"
	inCluster(t, multiPoint, func(c *cluster) {
		steps := []struct {
			name string
			do   func()
			want want
		}{
			{"created", func() { c.addGroup("gang", 2) }, want{Phase: v1alpha1.PodGroupPending}},
			{"no room", func() { c.addNodes("a", 1); c.addPods("gang", 2, of("gang"), harness.OfJob) }, want{Phase: v1alpha1.PodGroupPending, OccupiedBy: owner}},
			{"bound", func() { c.addNodes("b", 3) }, want{Phase: v1alpha1.PodGroupScheduling, OccupiedBy: owner}},
			{"running", func() { c.setPhase("gang", v1.PodRunning) }, want{Phase: v1alpha1.PodGroupRunning, OccupiedBy: owner, Running: 2}},
			{"one failed", func() { c.setPhase("gang-0", v1.PodFailed) }, want{Phase: v1alpha1.PodGroupFailed, OccupiedBy: owner, Running: 1, Failed: 1}},
			{"failure removed", func() { c.deletePods("gang-0") }, want{Phase: v1alpha1.PodGroupUnknown, OccupiedBy: owner, Running: 1}},
			{"replaced", func() { c.addPods("gang-new", 1, of("gang"), harness.OfJob) }, want{Phase: v1alpha1.PodGroupScheduling, OccupiedBy: owner, Running: 1}},
			{"succeeded", func() { c.setPhase("gang", v1.PodSucceeded) }, want{Phase: v1alpha1.PodGroupFinished, OccupiedBy: owner, Succeeded: 2}},
			{"cleared away", func() { c.deletePods("gang") }, want{Phase: v1alpha1.PodGroupFinished, OccupiedBy: owner, Succeeded: 2}},
			{"restarted", func() { c.restart(func() {}) }, want{Phase: v1alpha1.PodGroupFinished, OccupiedBy: owner, Succeeded: 2}},
		}
		for i, step := range steps {
			step.do()
			c.pass(soon)
			got := c.group().Status
			if diff := cmp.Diff(step.want, got, cmpopts.IgnoreFields(want{}, "ScheduleStartTime")); diff != "" {
				c.t.Fatalf("%s (-want +got):\n%s", step.name, diff)
			}
			if tried := i > 0; got.ScheduleStartTime.IsZero() == tried {
				c.t.Fatalf("%s: scheduleStartTime is %v", step.name, got.ScheduleStartTime)
			}
		}
	})
}

func TestAnotherSchedulersStatusIsLeftAlone(t *testing.T) {
	inCluster(t, multiPoint, func(c *cluster) {
		c.addGang("gang", 2, harness.Stock)
		c.pass(soon)
		if phase := c.group().Status.Phase; phase != "" {
			c.t.Errorf("phase is %q", phase)
		}
	})
}
