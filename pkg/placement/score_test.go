package placement

import (
	"math/rand/v2"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

func cores(used, of int64, pins int) Load {
	return Load{Pins: pins, milliCPU: 1000 * used, maxMilliCPU: 1000 * of, maxMemory: 1}
}

func TestWhoPacks(t *testing.T) {
	once := func(p *v1.Pod) { p.Spec.RestartPolicy = v1.RestartPolicyNever }
	for name, tc := range map[string]struct {
		pod  *v1.Pod
		want bool
	}{
		"pinning job":         {newPod(job, undisturbed), true},
		"pinning, runs once":  {newPod(undisturbed, once), true},
		"job that pins none":  {newPod(job), false},
		"replica":             {newPod(replica, undisturbed), false},
		"serving":             {newPod(job, undisturbed, annotated(servingAnnotation, "true")), false},
		"RayService's worker": {newPod(undisturbed, labelled(rayNodeTypeLabel, "worker"), labelled(rayServeLabel, "true")), false},
		"asks for spreading":  {newPod(job, undisturbed, spreading(v1.DoNotSchedule)), false},
	} {
		if got := (&Rules{}).Pod(tc.pod, now).Packs; got != tc.want {
			t.Errorf("%s: packs = %t", name, got)
		}
	}
}

func TestPackingOrder(t *testing.T) {
	pod := (&Rules{}).Pod(newPod(job, undisturbed, requesting(v1.ResourceCPU, "1")), now)
	for name, tc := range map[string]struct{ better, worse Load }{
		"busy before empty":                 {cores(12, 16, 0), cores(2, 16, 0)},
		"pinned before a busier free node":  {cores(9, 16, 2), cores(13, 16, 0)},
		"not a huge node for its one pin":   {cores(8, 16, 0), cores(1, 96, 1)},
		"not an underused node for its pin": {cores(8, 16, 0), cores(2, 16, 1)},
		"room to share before a tight gap":  {cores(12, 16, 0), cores(15, 16, 0)},
		"small before large, when empty":    {cores(0, 4, 0), cores(0, 64, 0)},
	} {
		if better, worse := pod.Score(newNode(), tc.better), pod.Score(newNode(), tc.worse); better <= worse {
			t.Errorf("%s: scores %d and %d", name, better, worse)
		}
	}
}

func TestThePodsOwnPreferenceWins(t *testing.T) {
	rules := &Rules{PreferredArchitectures: []string{"arm64"}}
	arm := newNode(withLabel(v1.LabelArchStable, "arm64"))
	if pod := rules.Pod(newPod(job), now); pod.Score(arm, Load{}) <= pod.Score(newNode(), Load{}) {
		t.Error("the preferred architecture scores no higher")
	}
	pod := rules.Pod(newPod(job, undisturbed, preferring(v1.LabelArchStable, v1.NodeSelectorOpIn, "amd64")), now)
	if got := pod.Score(arm, cores(15, 16, 5)); got != 0 {
		t.Errorf("a node that the pod does not prefer scores %d, want 0", got)
	}
}

func TestScoresAreInRangeAndKeepTiersApart(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	rules := &Rules{PreferredArchitectures: []string{"amd64", "arm64"}}
	nodes := []*Node{newNode(), newNode(spot), newNode(withTaint(gpu)), newNode(withTaint(gpu), spot)}
	load := func() Load { return cores(random.Int64N(20), 1+random.Int64N(16), random.IntN(3)) }
	packing := rules.Pod(newPod(job, undisturbed, blanket, requesting(v1.ResourceCPU, "2")), now)
	soft := rules.Pod(newPod(job, undisturbed, blanket, spreading(v1.ScheduleAnyway)), now)
	for range 2000 {
		i := random.IntN(len(nodes) - 1)
		for _, pod := range []*Pod{packing, soft} {
			better, worse, within := pod.ScoreAcrossTiers(nodes[i], load()), pod.ScoreAcrossTiers(nodes[i+1], load()), pod.Score(nodes[i], load())
			if better <= worse || better > 100 || worse < 0 || within < 0 || within > 100 {
				t.Fatalf("tier %d scores %d (%d within it), and the next %d", i+1, better, within, worse)
			}
		}
	}
}

func TestLoadOf(t *testing.T) {
	oneCore := requesting(v1.ResourceCPU, "1")
	info := framework.NewNodeInfo(
		newPod(oneCore), newPod(oneCore, undisturbed),
		newPod(annotated(DoNotDisrupt, "2h"), startedAgo(time.Hour)), newPod(annotated(DoNotDisrupt, "1m"), startedAgo(2*time.Minute)),
	)
	info.SetNode(newNode(offering(v1.ResourceCPU, "8")).Object)
	if got := LoadOf(info, now); got.Pins != 2 || got.IdleCores() != 6 || !got.Until.Equal(now.Add(time.Hour)) {
		t.Errorf("load = %+v, want 2 pins, 6 idle cores and an expiry in an hour", got)
	}
}
