package coscheduling

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/test/harness"
)

func TestSameArchitecture(t *testing.T) {
	const both = "linux/amd64,linux/arm64"
	tests := map[string]struct {
		amd, arm  int
		lastImage string
		want      map[string]int
		phrases   []string
	}{
		"the idler one has room":    {amd: 4, arm: 4, lastImage: both, want: map[string]int{"amd": 4}},
		"only the other has room":   {amd: 3, arm: 4, lastImage: both, want: map[string]int{"arm": 4}},
		"one image decides for all": {amd: 4, arm: 4, lastImage: "linux/arm64", want: map[string]int{"arm": 4}},
		"room only across both":     {amd: 3, arm: 3, lastImage: both, phrases: []string{`PodGroup "gang"`, "Insufficient cpu"}},
		"nothing in common":         {amd: 4, arm: 4, lastImage: "linux/s390x", phrases: []string{"linux/s390x"}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			inEachListing(t, func(c *cluster) {
				// Each amd64 node takes one member, and looks better than any arm64 node.
				c.addNodes("amd", tt.amd, harness.Offers(v1.ResourceCPU, "1900m"))
				c.addNodes("arm", tt.arm, harness.Arm)
				c.addGroup("gang", 4, sameArchitecture)
				c.addPods("gang", 3, of("gang"), harness.Platforms(both))
				c.addPods("gang-last", 1, of("gang"), harness.Platforms(tt.lastImage))
				if tt.want == nil {
					c.pass(soon)
					c.wantPending("gang", tt.phrases...)
					return
				}
				c.pass(time.Millisecond) // The next architecture needs no backoff.
				c.wantBoundTo(tt.want)
			})
		})
	}
}

func TestPreferredArchitectureIsTriedFirst(t *testing.T) {
	inCluster(t, multiPoint, func(c *cluster) {
		c.plugin.preferred = []string{"arm64"}
		c.addNodes("amd", 4)
		c.addNodes("arm", 2, harness.Arm)
		c.addGroup("gang", 2, sameArchitecture)
		c.addPods("gang", 2, of("gang"))
		c.pass(time.Second)
		c.wantBoundTo(map[string]int{"arm": 2})
	})
}

func TestBoundMembersDecideTheArchitecture(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("amd", 8)
		c.addNodes("arm", 2, harness.Arm)
		c.restart(func() {
			c.addGroup("gang", 2, sameArchitecture)
			c.addPods("gang-bound", 1, of("gang"), harness.On("arm-0"))
			c.addPods("gang", 2, of("gang"), func(pod *v1.Pod) { pod.Status.NominatedNodeName = "amd-0" })
		})
		c.pass(soon)
		c.wantBoundTo(map[string]int{"arm": 2})

		want := &Description{Name: "gang", MinMember: 2, Members: 3, Placed: 2, SameArchitecture: true, Architecture: "arm64"}
		if diff := cmp.Diff(want, c.plugin.Describe(&c.pods("gang")[0])); diff != "" {
			c.t.Errorf("description (-want +got):\n%s", diff)
		}
		c.addNodes("new", 1, harness.Arm)
		c.pass(soon)
		c.wantBoundTo(map[string]int{"arm": 2, "new": 1})
	})
}

func TestOtherGangsMaySpanArchitectures(t *testing.T) {
	inEachListing(t, func(c *cluster) {
		c.addNodes("amd", 1)
		c.addNodes("arm", 1, harness.Arm)
		c.addGang("gang", 2)
		c.pass(soon)
		c.wantBoundTo(map[string]int{"amd": 1, "arm": 1})
	})
}
