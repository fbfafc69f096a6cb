package gate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeaffinity"

	"github.com/berth-scheduler/berth/pkg/platform"
	"github.com/berth-scheduler/berth/test/harness"
)

type terms = []v1.NodeSelectorTerm

func in(key string, values ...string) v1.NodeSelectorRequirement {
	return v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: values}
}

func notIn(key string, values ...string) v1.NodeSelectorRequirement {
	return v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpNotIn, Values: values}
}

func term(expressions ...v1.NodeSelectorRequirement) v1.NodeSelectorTerm {
	return v1.NodeSelectorTerm{MatchExpressions: expressions}
}

func requiring(required terms) harness.PodOption {
	return func(pod *v1.Pod) {
		if len(required) > 0 {
			pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: required}}}
		}
	}
}

func parse(t *testing.T, texts ...string) platform.Set {
	t.Helper()
	set, err := platform.ParseSet(texts...)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestNarrowed(t *testing.T) {
	linux, windows := in(v1.LabelOSStable, "linux"), in(v1.LabelOSStable, "windows")
	amd, arm, zone := in(v1.LabelArchStable, "amd64"), in(v1.LabelArchStable, "arm64"), in("zone", "a")
	tests := map[string]struct {
		platforms platform.Set
		own, want terms
	}{
		"any":                     {own: terms{term(zone)}},
		"no common platform":      {platforms: platform.NewSet()},
		"no affinity":             {platforms: parse(t, "linux/amd64"), want: terms{term(linux, amd)}},
		"a term for each system":  {platforms: parse(t, "linux/arm64,windows/amd64"), want: terms{term(linux, arm), term(windows, amd)}},
		"every term":              {platforms: parse(t, "linux/amd64"), own: terms{term(zone), term(arm)}, want: terms{term(zone, linux, amd), term(arm, linux, amd)}},
		"an empty term stays":     {platforms: parse(t, "linux/amd64"), own: terms{{}, term(zone)}, want: terms{{}, term(zone, linux, amd)}},
		"stated already":          {platforms: parse(t, "linux/amd64"), own: terms{term(amd, linux)}},
		"a term names its system": {platforms: parse(t, "linux/arm64,windows/amd64"), own: terms{term(linux)}, want: terms{term(linux, arm)}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			pod := harness.Pod("pod", requiring(tt.own))
			before := pod.DeepCopy()
			var got terms
			if required := narrowed(pod, tt.platforms); required != nil {
				got = required.NodeSelectorTerms
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(before, pod); diff != "" {
				t.Errorf("the informer's pod was changed:\n%s", diff)
			}
		})
	}
}

func some[T any](random *rand.Rand, choices []T, most int) []T {
	choices = slices.Clone(choices)
	random.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
	return choices[:1+random.IntN(most)]
}

func randomPod(random *rand.Rand) *v1.Pod {
	expressions := []v1.NodeSelectorRequirement{
		in("zone", "a"), notIn("zone", "a"), in(v1.LabelArchStable, "amd64", "s390x"), notIn(v1.LabelArchStable, "amd64"),
		in(v1.LabelOSStable, "linux"), notIn(v1.LabelOSStable, "linux"), {Key: v1.LabelOSStable, Operator: v1.NodeSelectorOpExists},
	}
	own := make(terms, random.IntN(4))
	for i := range own {
		switch random.IntN(8) {
		case 0: // an empty term
		case 1:
			own[i].MatchFields = []v1.NodeSelectorRequirement{notIn("metadata.name", "node-0")}
		default:
			own[i].MatchExpressions = some(random, expressions, 3)
		}
	}
	selectors := []map[string]string{nil, nil, {"zone": "b"}, {v1.LabelOSStable: "windows"}, {v1.LabelArchStable: "arm64"}}
	return harness.Pod("pod", requiring(own), func(pod *v1.Pod) { pod.Spec.NodeSelector = some(random, selectors, 1)[0] })
}

func everyKindOfNode() []*v1.Node {
	var nodes []*v1.Node
	for _, zone := range []string{"a", "b"} {
		add := func(opts ...harness.NodeOption) {
			nodes = append(nodes, harness.Node(fmt.Sprint("node-", len(nodes)), append(opts, harness.NodeLabel("zone", zone))...))
		}
		for _, arch := range []string{"amd64", "arm64", "arm", "s390x"} {
			add(harness.Platform("linux", arch))
		}
		for _, build := range []string{"10.0.17763", "10.0.20348", "10.0.26100"} {
			add(harness.Platform("windows", "amd64"), harness.NodeLabel(v1.LabelWindowsBuild, build))
		}
	}
	return nodes
}

// stockFilter is kube-scheduler's NodeAffinity plugin.
func stockFilter(t *testing.T) func(*v1.Pod, *v1.Node) bool {
	t.Helper()
	pl, err := nodeaffinity.New(t.Context(), &config.NodeAffinityArgs{}, nil, feature.Features{})
	if err != nil {
		t.Fatal(err)
	}
	return func(pod *v1.Pod, node *v1.Node) bool {
		info := framework.NewNodeInfo()
		info.SetNode(node)
		return pl.(fwk.FilterPlugin).Filter(t.Context(), framework.NewCycleState(), pod, info).IsSuccess()
	}
}

// onlyPaired reports whether a node has one platform's system and another's architecture, which
// a single term cannot tell from the platforms themselves.
func onlyPaired(set platform.Set, node platform.Platform) bool {
	return slices.Contains(set.Systems(), node.OS) && slices.Contains(set.Architectures(), node.Arch) &&
		!slices.Contains(set.OnSystem(node.OS).Architectures(), node.Arch)
}

func TestStockAcceptsExactlyTheNodesThatCanRunThePod(t *testing.T) {
	platforms := []string{"linux/amd64", "linux/arm64", "linux/arm/v7", "linux/s390x", "windows/amd64", "windows(10.0.17763)/amd64", "windows(10.0.20348)/amd64"}
	accepts, nodes, random := stockFilter(t), everyKindOfNode(), rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		pod, set := randomPod(random), parse(t, some(random, platforms, 3)...)
		lifted := pod.DeepCopy()
		if required := narrowed(pod, set); required != nil {
			requiring(required.NodeSelectorTerms)(lifted)
		}
		for _, node := range nodes {
			on := platform.OfNode(node)
			if requiredAffinity(pod) != nil && pod.Spec.NodeSelector[v1.LabelOSStable] == "" && accepts(pod, node) && onlyPaired(set, on) {
				continue // The documented limit: a pod's own terms cannot be split by system.
			}
			if got, want := accepts(lifted, node), accepts(pod, node) && set.Allows(on); got != want {
				t.Fatalf("stock accepts %v: %t, want %t\nplatforms: %v\nselector: %v\nbefore: %v\nafter: %v",
					node.Labels, got, want, set, pod.Spec.NodeSelector, requiredAffinity(pod), requiredAffinity(lifted))
			}
		}
	}
}
