package coscheduling

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/test/harness"
)

func TestBindsWholeOnceThereIsRoom(t *testing.T) {
	rooms := map[string]func(*cluster){
		"a node is added":  func(c *cluster) { c.addNodes("new", 1) },
		"a pod is deleted": func(c *cluster) { c.deletePods("other") },
		"minMember is lowered": func(c *cluster) {
			group := c.group()
			group.Spec.MinMember = 3
			_, err := c.groups.SchedulingV1alpha1().PodGroups(namespace).Update(c.t.Context(), group, metav1.UpdateOptions{})
			c.must(err)
		},
	}
	for name, makeRoom := range rooms {
		t.Run(name, func(t *testing.T) {
			inEachListing(t, func(c *cluster) {
				c.addNodes("node", 4)
				c.addPods("other", 1, harness.On("node-0"))
				c.addGang("gang", 4)
				c.pass(soon)
				c.wantPending("gang", `PodGroup "gang"`, "4 members", "Insufficient cpu")
				makeRoom(c)
				c.pass(soon)
				c.wantBound("gang", int(c.group().Spec.MinMember))
			})
		})
	}
}

func TestGangsThatFitAreNeverMarkedUnschedulable(t *testing.T) {
	inCluster(t, multiPoint, func(c *cluster) {
		c.addNodes("node", 12)
		for i := range 4 {
			for _, gang := range []string{"a", "b", "c"} {
				c.addPods(fmt.Sprint(gang, i), 1, of(gang))
				if i == 1 {
					c.addGroup(gang, 4)
				}
				c.pass(gatheringTime / 4)
			}
		}
		c.wantBound("", 12)
		for _, pod := range c.pods("") {
			if message := harness.PendingMessage(&pod); message != "" {
				c.t.Errorf("%s was marked %q", pod.Name, message)
			}
		}
	})
}

func TestIncompleteGangsAreToldWhatIsMissing(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("node", 4)
		c.addPods("first", 2, of("gang"))
		c.pass(soon)
		c.wantPending("first", `PodGroup "gang" does not exist`)

		c.addGroup("gang", 3)
		c.addPods("gated", 1, of("gang"), harness.Gated)
		c.addPods("stock", 1, of("gang"), harness.Stock)
		c.pass(soon)
		c.wantPending("first", "has 2 of the 3 members", "2 that are gated")

		c.editPods("gated", func(pod *v1.Pod) { pod.Spec.SchedulingGates = nil })
		c.pass(time.Second)
		c.wantBound("", 3)
	})
}

func TestRemovingTheLabelFreesAPod(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("node", 1)
		c.addPods("pod", 1, of("missing"))
		c.pass(soon)
		c.editPods("pod", func(pod *v1.Pod) { pod.Labels = nil })
		c.pass(soon)
		c.wantBound("pod", 1)
	})
}

func TestRivalGangsTakeTurns(t *testing.T) {
	const secondProfile = "\n- schedulerName: second" + multiPoint
	inCluster(t, multiPoint+secondProfile, func(c *cluster) {
		c.addNodes("node", 10)
		c.restart(func() {
			c.addGang("a", 6)
			c.addGang("b", 6, func(pod *v1.Pod) { pod.Spec.SchedulerName = "second" })
		})
		c.pass(soon)
		c.wantBound("a", 6)
		c.wantPending("b", "Insufficient cpu")
		c.deletePods("a")
		c.pass(soon)
		c.wantBound("b", 6)
	})
}

func TestGangsThatNeverFitRestAndStarveNoOne(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("node", 4)
		c.addGang("huge", 5, harness.Priority(100))
		c.addGang("vast", 6, harness.Priority(100))
		c.pass(soon)
		before := c.attempts()
		c.pass(idleRetry / 2)
		if again := c.attempts() - before; again > 0 || c.waiters() > 0 {
			c.t.Errorf("with nothing changed, there were %d more attempts and %d waiters", again, c.waiters())
		}
		c.addGang("small", 3)
		c.addPods("lone", 1)
		c.pass(time.Second)
		c.wantBound("small", 3)
		c.wantBound("lone", 1)
	})
}

func TestSpareMembersNeedNotFit(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("node", 3)
		c.addGroup("gang", 3)
		c.addPods("big", 2, of("gang"), harness.CPU("2"))
		c.addPods("small", 3, of("gang"))
		c.pass(soon)
		c.wantBound("small", 3)
		c.addNodes("big", 2, harness.Cores(2))
		c.pass(soon)
		c.wantBound("big", 2)
	})
}

func TestLargestMembersGoFirst(t *testing.T) {
	inCluster(t, multiPoint, func(c *cluster) {
		c.addNodes("node", 2, harness.Cores(4))
		c.addGroup("gang", 5)
		c.addPods("a", 4, of("gang"))
		c.addPods("z", 1, of("gang"), harness.CPU("4"))
		c.pass(time.Second)
		c.wantBound("", 5)
	})
}

func nextTo(role string) harness.PodOption {
	return func(pod *v1.Pod) {
		pod.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
			TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"role": role}},
		}}}}
	}
}

func TestMembersMayNeedOtherPods(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("node", 1, harness.Cores(8))
		c.addGroup("gang", 3)
		c.addPods("follower", 2, of("gang"), nextTo("leader"))
		c.addPods("leader", 1, of("gang"), harness.Label("role", "leader"), nextTo("cache"))
		c.pass(soon)
		c.wantPending("", "pod affinity")
		c.addPods("cache", 1, harness.Label("role", "cache"))
		c.pass(soon)
		c.wantBound("", 4)
	})
}

func TestTimeoutReleasesWaiters(t *testing.T) {
	const tenSeconds = "\n  pluginConfig: [{name: Coscheduling, args: {permitWaitingTimeSeconds: 10, podGroupBackoffSeconds: 5}}]"
	for want, own := range map[time.Duration]*int32{10 * time.Second: nil, 4 * time.Second: new(int32(4))} {
		inCluster(t, multiPoint+tenSeconds, func(c *cluster) {
			c.addNodes("node", 3)
			c.addGroup("gang", 3, func(group *v1alpha1.PodGroup) { group.Spec.ScheduleTimeoutSeconds = own })
			c.addPods("ready", 2, of("gang"))
			c.addPods("held", 1, of("gang"), unclaimed)
			c.pass(want - time.Millisecond)
			before := c.waiters()
			c.pass(time.Second)
			c.wantPending("ready", "timed out")
			after := c.waiters()
			c.pass(5 * time.Second)
			if before != 2 || after != 0 || c.waiters() != 2 {
				c.t.Errorf("waiters before %v, after it and after the backoff: %d, %d, %d; want 2, 0, 2", want, before, after, c.waiters())
			}
		})
	}
}

func TestStalledGangsGiveWay(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("node", 3)
		for _, gang := range []string{"stalled", "stuck"} {
			c.addGroup(gang, 3, func(group *v1alpha1.PodGroup) { group.Spec.ScheduleTimeoutSeconds = new(int32(3600)) })
			c.addPods(gang, 2, of(gang), harness.Priority(100))
			c.addPods(gang+"-held", 1, of(gang), harness.Priority(100), unclaimed)
		}
		c.pass(time.Second)
		c.addGang("modest", 3)
		c.pass(7 * stallTime)
		c.wantBound("modest", 3)
	})
}

func TestLosingAWaiterEndsTheAttempt(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("node", 3)
		c.addGroup("gang", 3)
		c.addPods("ready", 2, of("gang"))
		c.addPods("held", 1, of("gang"), unclaimed)
		c.pass(time.Second)
		c.deletePods("ready-0")
		c.addPods("lone", 3)
		c.pass(soon)
		c.wantBound("lone", 3)
		c.wantPending("ready", "has 2 of the 3 members")
	})
}

func TestFailedBindingsBackOff(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("node", 2)
		c.refuseBinds.Store(true)
		c.addGang("gang", 2)
		c.pass(soon)
		if attempts := c.attempts(); attempts > 6 {
			c.t.Errorf("%d attempts in %v", attempts, soon)
		}
		c.refuseBinds.Store(false)
		c.pass(soon)
		c.wantBound("gang", 2)
	})
}

func TestMinResources(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("node", 3)
		c.addGroup("gang", 2, func(group *v1alpha1.PodGroup) {
			group.Spec.MinResources = v1.ResourceList{v1.ResourceCPU: resource.MustParse("3500m"), harness.GPUResource: resource.MustParse("1")}
		})
		c.addPods("gang", 2, of("gang"))
		c.pass(soon)
		c.wantPending("gang", `3500m of "cpu", 1 of "nvidia.com/gpu"`, "minResources")
		c.addNodes("gpu", 1, harness.GPU)
		c.pass(soon)
		c.wantBound("gang", 2)
	})
}

func TestPreemptionOnlyAfterQuorum(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("node", 3)
		c.addPods("victim", 1, harness.On("node-0"))
		c.addGang("whole", 3, harness.Priority(100))
		c.pass(soon)
		c.wantPending("whole")
		c.wantBound("victim", 1)

		c.deletePods("whole")
		c.addGroup("spare", 2)
		c.addPods("spare", 3, of("spare"), harness.Priority(100))
		c.pass(soon)
		c.wantBound("spare", 3)
		c.wantBound("victim", 0)
	})
}
