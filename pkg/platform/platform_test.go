package platform

import (
	"math/rand/v2"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

func mustSet(t *testing.T, text string) Set {
	t.Helper()
	set, err := ParseSet(text)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestParseSet(t *testing.T) {
	for text, want := range map[string]string{
		"linux/amd64":                      "linux/amd64",
		" linux/arm64 , linux/amd64,\r\n":  "linux/amd64,linux/arm64",
		"linux/arm64 linux/amd64":          "linux/amd64,linux/arm64",
		"Linux/X86_64,linux/amd64/v1":      "linux/amd64",
		"linux/aarch64,linux/arm64/v8":     "linux/arm64",
		"linux/arm":                        "linux/arm/v7",
		"windows(10.0.20348.2340)/amd64":   "windows(10.0.20348)/amd64",
		"Any":                              "any",
		"":                                 "error: no platform",
		"amd64":                            "error: is not os/architecture",
		"any,linux/amd64":                  "error: is not os/architecture",
		"linux/amd46":                      "error: is not a known platform",
		"wasip1/wasm":                      "error: is not a known platform",
		"linux/amd64/\x1b[2J":              `error: \x1b`,
		"linux/amd64/v1/extra,linux/arm64": "error: is not os/architecture",
	} {
		set, err := ParseSet(text)
		if phrase, wantErr := strings.CutPrefix(want, "error: "); wantErr {
			if err == nil || !strings.Contains(err.Error(), phrase) {
				t.Errorf("ParseSet(%q) error = %v, want one with %q", text, err, phrase)
			}
		} else if err != nil || set.String() != want {
			t.Errorf("ParseSet(%q) = %s, %v, want %s", text, set, err, want)
		}
	}
}

func TestAllows(t *testing.T) {
	for _, tc := range []struct {
		set  string
		node Platform
		want bool
	}{
		{"any", Platform{}, true},
		{"linux/amd64", Platform{}, false},
		{"linux/amd64", Platform{OS: "linux", Arch: "arm64"}, false},
		{"linux/amd64", Platform{OS: "windows", Arch: "amd64"}, false},
		{"linux/386", Platform{OS: "linux", Arch: "amd64"}, false},
		{"linux/arm/v7", Platform{OS: "linux", Arch: "arm64"}, false},
		{"linux/arm/v6", Platform{OS: "linux", Arch: "arm"}, true},
		{"windows/amd64", Platform{OS: "windows", Arch: "amd64", Build: "10.0.17763"}, true},
		{"windows(10.0.17763)/amd64", Platform{OS: "windows", Arch: "amd64", Build: "10.0.20348"}, false},
		{"windows(10.0.20348)/amd64", Platform{OS: "windows", Arch: "amd64", Build: "10.0.26100"}, true},
		{"windows(10.0.26100)/amd64", Platform{OS: "windows", Arch: "amd64", Build: "10.0.20348"}, false},
	} {
		if got := mustSet(t, tc.set).Allows(tc.node); got != tc.want {
			t.Errorf("%s allows %s = %t, want %t", tc.set, tc.node, got, tc.want)
		}
	}
}

func TestOfNodeFallsBackToStatus(t *testing.T) {
	node := &v1.Node{Labels: map[string]string{v1.LabelArchStable: "arm64"}}
	node.Status.NodeInfo = v1.NodeSystemInfo{OperatingSystem: "linux", Architecture: "amd64"}
	if got := OfNode(node).String(); got != "linux/arm64" {
		t.Errorf("OfNode = %s, want linux/arm64", got)
	}
}

var hosts = []Platform{
	{OS: "linux", Arch: "amd64"}, {OS: "linux", Arch: "arm64"}, {OS: "linux", Arch: "arm"},
	{OS: "windows", Arch: "amd64", Build: "10.0.17763"}, {OS: "windows", Arch: "amd64", Build: "10.0.20348"},
	{OS: "windows", Arch: "amd64", Build: "10.0.26100"},
}

func randomSet(random *rand.Rand) Set {
	images := append([]Platform{{OS: "windows", Arch: "amd64"}, {OS: "linux", Arch: "arm", Variant: "v6"}}, hosts...)
	random.Shuffle(len(images), func(i, j int) { images[i], images[j] = images[j], images[i] })
	if size := random.IntN(6); size < 5 {
		return NewSet(images[:size]...)
	}
	return Set{}
}

func TestIntersectionAllowsWhatBothAllow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		a, b := randomSet(random), randomSet(random)
		for _, host := range hosts {
			if got, want := a.Intersect(b).Allows(host), a.Allows(host) && b.Allows(host); got != want {
				t.Fatalf("(%s ∩ %s) allows %s = %t, want %t", a, b, host, got, want)
			}
		}
	}
}

func TestRequirementsOfOneSystemAreExact(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 500 {
		whole := randomSet(random)
		for _, os := range whole.Systems() {
			set := whole.OnSystem(os)
			selector, err := nodeaffinity.NewNodeSelector(&v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: set.Requirements()}}})
			if err != nil {
				t.Fatal(err)
			}
			for _, host := range hosts {
				labels := map[string]string{v1.LabelOSStable: host.OS, v1.LabelArchStable: host.Arch, v1.LabelWindowsBuild: host.Build}
				if got := selector.Match(&v1.Node{Labels: labels}); got != set.Allows(host) {
					t.Fatalf("the requirements of %s match %s = %t", set, host, got)
				}
			}
		}
	}
}

func FuzzParseSet(f *testing.F) {
	for _, seed := range []string{"any", "linux/amd64, linux/arm/v7", "windows(10.0.17763.1)/amd64", "linux/arm64/8", "(/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := ParseSet(text)
		if err != nil {
			return
		}
		if again, err := ParseSet(set.String()); err != nil || !again.Equal(set) || set.IsEmpty() {
			t.Errorf("%q gives %s, which reads back as %s, %v", text, set, again, err)
		}
	})
}
