package resolve

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/berth-scheduler/berth/pkg/platform"
)

func TestUnreadableImage(t *testing.T) {
	t.Parallel()
	const waits = `Blocked: image "secret": images.offline is set`
	x86, arm := newNode("x86", "amd64"), newNode("arm", "arm64")
	mixed := []*v1.Node{x86, arm}
	pod := func(changes ...func(*v1.Pod)) *v1.Pod { return newPod("p", "secret", changes...) }
	head := func(changes ...func(*v1.Pod)) []*v1.Pod {
		return []*v1.Pod{newPod("head", "secret", append([]func(*v1.Pod){readyOn("arm")}, changes...)...)}
	}
	daemon := func(p *v1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
	}
	critical := func(p *v1.Pod) { p.Spec.Priority = new(scheduling.SystemCriticalPriority) }
	tolerant := func(p *v1.Pod) { p.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}} }
	requires := func(key, value string) func(*v1.Pod) {
		return func(p *v1.Pod) {
			p.Spec.Affinity = requiring(&v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
				MatchExpressions: []v1.NodeSelectorRequirement{{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{value}}},
			}}})
		}
	}
	assume, scaledToZero := Config{Unknown: Assume, Assume: []string{amd64}}, Config{ClusterPlatforms: []string{arm64}}

	for name, tc := range map[string]struct {
		cfg     Config
		nodes   []*v1.Node
		running []*v1.Pod
		pod     *v1.Pod
		want    string
	}{
		"proof":                          {nodes: mixed, running: head(), pod: pod(), want: arm64},
		"proofs add up":                  {nodes: mixed, running: append(head(), newPod("w", "x", withInit("secret"), readyOn("x86"))), pod: pod(), want: both},
		"proof beats Assume":             {cfg: assume, nodes: mixed, running: head(), pod: pod(), want: arm64},
		"proof from another namespace":   {nodes: mixed, running: head(in("other")), pod: pod(), want: waits},
		"pod that is not Ready":          {nodes: mixed, running: head(func(p *v1.Pod) { p.Status.Conditions[0].Status = v1.ConditionFalse }), pod: pod(), want: waits},
		"Ready before a change of image": {nodes: mixed, running: head(func(p *v1.Pod) { p.Generation, p.Status.Conditions[0].ObservedGeneration = 2, 1 }), pod: pod(), want: waits},
		"emulated pod":                   {nodes: mixed, running: head(withRuntimeClass("qemu")), pod: pod(), want: waits},
		"proof of one image of two":      {nodes: mixed, running: head(), pod: pod(withInit("other")), want: `Blocked: image "other"`},
		"proof against the selector":     {nodes: mixed, running: head(), pod: pod(selecting("pool", "x86")), want: amd64},

		"one platform":          {nodes: []*v1.Node{x86, newNode("x86-2", "amd64")}, pod: pod(), want: amd64},
		"selector":              {nodes: mixed, pod: pod(selecting("pool", "arm")), want: arm64},
		"required affinity":     {nodes: mixed, pod: pod(requires("pool", "x86")), want: amd64},
		"taint":                 {nodes: []*v1.Node{x86, newNode("arm", "arm64", v1.LabelArchStable)}, pod: pod(), want: amd64},
		"tolerated taint":       {nodes: []*v1.Node{x86, newNode("arm", "arm64", v1.LabelArchStable)}, pod: pod(tolerant), want: waits},
		"passing taints":        {nodes: []*v1.Node{x86, newNode("arm", "arm64", v1.TaintNodeNotReady, "node.cilium.io/agent-not-ready")}, pod: pod(), want: waits},
		"no node":               {pod: pod(), want: waits},
		"only unlabelled nodes": {nodes: []*v1.Node{newNode("new", "")}, pod: pod(), want: "any"},
		"one unlabelled node":   {nodes: []*v1.Node{x86, newNode("new", "")}, pod: pod(), want: amd64},

		"pool at zero":                   {cfg: scaledToZero, nodes: []*v1.Node{x86}, pod: pod(), want: waits},
		"pool at zero is the only one":   {cfg: scaledToZero, pod: pod(), want: arm64},
		"pool at zero may have a label":  {cfg: scaledToZero, nodes: []*v1.Node{x86}, pod: pod(selecting("pool", "x86"), requires("pool", "x86")), want: waits},
		"pool at zero ruled out":         {cfg: scaledToZero, nodes: []*v1.Node{x86}, pod: pod(selecting(v1.LabelArchStable, "amd64")), want: amd64},
		"pool at zero ruled out by term": {cfg: scaledToZero, nodes: []*v1.Node{x86}, pod: pod(requires(v1.LabelArchStable, "amd64")), want: amd64},

		"Wait":                        {nodes: mixed, pod: pod(), want: waits},
		"Any":                         {cfg: Config{Unknown: Any}, nodes: mixed, pod: pod(), want: "any"},
		"Any keeps the other images":  {cfg: Config{Unknown: Any}, pod: pod(withInit("not-x86")), want: "linux/arm64,linux/s390x"},
		"Assume":                      {cfg: assume, nodes: mixed, pod: pod(), want: amd64},
		"only platform beats Assume":  {cfg: assume, nodes: []*v1.Node{arm}, pod: pod(), want: arm64},
		"Assume against other images": {cfg: assume, pod: pod(withInit("not-x86")), want: "Blocked: images.assume (linux/amd64)"},
		"DaemonSet":                   {cfg: assume, nodes: mixed, running: head(), pod: pod(daemon), want: "any"},
		"DaemonSet under Wait":        {nodes: mixed, pod: pod(daemon), want: "any"},
		"critical":                    {nodes: mixed, pod: pod(critical), want: "any"},
		"critical against Assume":     {cfg: assume, pod: pod(critical, withInit("not-x86")), want: "linux/arm64,linux/s390x"},
	} {
		t.Run(name, func(t *testing.T) {
			tc.cfg.Offline, tc.cfg.ExemptRuntimeClasses = true, []string{"qemu"}
			tc.cfg.Rules = []Rule{{Match: "not-x86", Platforms: []string{arm64, "linux/s390x"}}}
			w := newWorld(t, tc.cfg, public, tc.nodes...)
			for _, p := range tc.running {
				w.cluster.podChanged(nil, p)
			}
			w.want(tc.pod, tc.want)
		})
	}
}

// TestProofsFollowAnyOrderOfEvents compares the running counts with a count from scratch.
func TestProofsFollowAnyOrderOfEvents(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	c := newCluster(nil, func(*v1.Pod) bool { return false }, func(proofKey) {})
	pods, nodes := map[string]*v1.Pod{}, map[string]*v1.Node{}
	for range 5000 {
		name, present := fmt.Sprint(random.IntN(4)), random.IntN(3) > 0
		if random.IntN(2) == 0 {
			replace(pods, name, present, newPod(name, fmt.Sprint(random.IntN(2)), readyOn(fmt.Sprint(random.IntN(4)))), c.podChanged)
		} else {
			replace(nodes, name, present, newNode(name, []string{"amd64", "arm64", ""}[random.IntN(3)]), c.nodeChanged)
		}
		var proven []platform.Platform
		for _, p := range pods {
			if n := nodes[p.Spec.NodeName]; n != nil && platform.OfNode(n).Arch != "" && p.Spec.Containers[0].Image == "0" {
				proven = append(proven, platform.OfNode(n))
			}
		}
		var want platform.Set
		if len(proven) > 0 {
			want = platform.NewSet(proven...)
		}
		if got := c.proofOf(proofKey{namespace, "0"}); !got.Equal(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	for _, name := range slices.Collect(maps.Keys(nodes)) {
		replace(nodes, name, false, nil, c.nodeChanged)
	}
	for _, name := range slices.Collect(maps.Keys(pods)) {
		replace(pods, name, false, nil, c.podChanged)
	}
	if left := len(c.nodes) + len(c.platformOf) + len(c.running) + len(c.proofs); left > 0 {
		t.Errorf("%d records outlive their objects", left)
	}
}

func replace[T any](objects map[string]*T, name string, present bool, next *T, changed func(before, after *T)) {
	before := objects[name]
	if present {
		objects[name] = next
		changed(before, next)
	} else if before != nil {
		delete(objects, name)
		changed(before, nil)
	}
}
