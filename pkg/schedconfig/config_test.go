package schedconfig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
)

func header(version string) string {
	return "apiVersion: " + version + "\nkind: " + kind + "\n"
}

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	loaded, err := Parse(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func TestDefaults(t *testing.T) {
	summary := func(c *config.KubeSchedulerConfiguration) string {
		return fmt.Sprintf("%s %s/%s %g/%d contention=%t", c.Profiles[0].SchedulerName, c.LeaderElection.ResourceNamespace,
			c.LeaderElection.ResourceName, c.ClientConnection.QPS, c.ClientConnection.Burst, c.EnableContentionProfiling)
	}
	none, err := Load("")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := summary(none.Scheduler), "berth berth-system/berth 1000/2000 contention=false"; got != want || len(none.Notes) > 0 {
		t.Errorf("with no file: got %q and notes %q, want %q", got, none.Notes, want)
	}
	set := mustParse(t, header(versionV1beta3)+`
enableContentionProfiling: true
clientConnection: {qps: 70, burst: 80}
leaderElection: {resourceName: lease, resourceNamespace: ns}
profiles: [{schedulerName: batch}]`)
	if got, want := summary(set.Scheduler), "batch ns/lease 70/80 contention=true"; got != want {
		t.Errorf("with values set: got %q, want %q", got, want)
	}
}

func TestRefusalsNameTheField(t *testing.T) {
	v1, beta := header(versionV1), header(versionV1beta3)
	args := func(name, args string) string {
		return beta + fmt.Sprintf("profiles: [{pluginConfig: [{name: %s, args: %s}]}]", name, args)
	}
	const at = "profiles[0].pluginConfig[0].args"
	for name, tc := range map[string]struct{ text, want string }{
		"empty":             {"# nothing\n", "is empty"},
		"not a mapping":     {"- a", "expected a mapping"},
		"two documents":     {v1 + "---\n" + v1, "several documents"},
		"a ConfigMap":       {"apiVersion: v1\nkind: ConfigMap", "this is a ConfigMap"},
		"no kind":           {"apiVersion: " + versionV1, "must be " + kind},
		"v1beta1":           {header("kubescheduler.config.k8s.io/v1beta1"), "must be " + versionV1},
		"v1beta2":           {header(versionV1beta2), "change each apiVersion"},
		"too large":         {v1 + strings.Repeat("# padding\n", maxSize/10+1), "limit of 4Mi"},
		"a repeated key":    {v1 + "parallelism: 1\nparallelism: 2", `line 4: key "parallelism"`},
		"wrong case":        {v1 + "Parallelism: 1", "Parallelism: unknown field"},
		"a nested typo":     {v1 + "profiles: [{}, {plugins: {multipoint: {}}}]", "profiles[1].plugins.multipoint: unknown field"},
		"a wrong type":      {v1 + "profiles: [{plugins: {score: {enabled: [{name: Berth}, ImageLocality]}}}]", `score.enabled[1]: must be a mapping, not "ImageLocality"`},
		"a quoted number":   {v1 + `parallelism: "4"`, `parallelism: must be a number`},
		"a bad duration":    {v1 + "leaderElection: {leaseDuration: 15 seconds}", "leaderElection.leaseDuration: time:"},
		"an invalid value":  {v1 + "percentageOfNodesToScore: 101", "percentageOfNodesToScore: Invalid value: 101"},
		"a bad lease name":  {v1 + "leaderElection: {resourceName: My Lease}", "leaderElection.resourceName: Invalid value"},
		"unnamed profiles":  {v1 + "profiles: [{}, {}]", "profiles[1].schedulerName: Required"},
		"a v1 field":        {beta + "profiles: [{percentageOfNodesToScore: 5}]", "profiles[0].percentageOfNodesToScore: is not a v1beta3 field"},
		"an unknown plugin": {v1 + "profiles: [{plugins: {multiPoint: {enabled: [{name: QOSSort}]}}}]", `multiPoint.enabled[0].name: plugin "QOSSort" does not exist`},
		"args for a typo":   {args("berth", "{}"), `pluginConfig[0].name: plugin "berth" does not exist in Berth: write Berth`},
		"args of a list":    {args("Berth", "[]"), at + ": must be a mapping"},
		"args' kind":        {args("NodeAffinity", "{kind: BerthArgs}"), at + ".kind"},
		"args' version":     {args("NodeAffinity", "{apiVersion: "+versionV1beta2+"}"), at + ".apiVersion: v1beta2"},
		"args for none":     {args("NodePorts", "{a: 1}"), "NodePorts takes no args"},
		"upstream's field":  {args("NodeResourcesFit", "{scoringStrategy: {typ: x}}"), at + ".scoringStrategy.typ: unknown field"},
		"upstream's value":  {args("NodeResourcesFit", "{scoringStrategy: {type: Most}}"), at + ".scoringStrategy.type: Unsupported value"},
		"Berth's field":     {args("Berth", "{images: {unknowns: Any}}"), "images.unknowns"},
		"Berth's value":     {args("Berth", "{taints: {policy: Never}}"), "taints.policy"},
		"Coscheduling's":    {args("Coscheduling", "{permitWaitingTimeSeconds: -1}"), "permitWaitingTimeSeconds"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse(strings.NewReader(tc.text))
			wantError(t, err, tc.want)
		})
	}
}

func TestNotes(t *testing.T) {
	for profile, want := range map[string][]string{
		"plugins: {multiPoint: {enabled: [{name: Berth}]}}":                      nil,
		"plugins: {multiPoint: {disabled: [{name: DynamicResources}]}}":          nil,
		"plugins: {multiPoint: {disabled: [{name: EBSLimits}]}}":                 nil,
		"plugins: {filter: {disabled: [{name: Berth}]}}":                         {"Filter is off"},
		"plugins: {multiPoint: {disabled: [{name: Berth}]}}":                     {"Filter is off"},
		"plugins: {multiPoint: {disabled: [{name: berth}]}}":                     {`disables "berth", which does not exist`},
		"plugins: {score: {disabled: [{name: '*'}]}}":                            {"Score is off"},
		"plugins: {filter: {disabled: [{name: '*'}], enabled: [{name: Berth}]}}": {"DynamicResources", "NodeDeclaredFeatures"},
		"plugins: {multiPoint: {disabled: [{name: '*'}]}}":                       {"Filter is off", "SchedulingGates", "DynamicResources", "NodeDeclaredFeatures"},
		"plugins: {filter: {enabled: [{name: EBSLimits}]}}":                      {"EBSLimits was removed from Kubernetes; NodeVolumeLimits"},
		"pluginConfig: [{name: GCEPDLimits}]":                                    {"GCEPDLimits was removed"},
		"schedulerName: default-scheduler":                                       {"kube-scheduler takes the same pods"},
	} {
		got := mustParse(t, header(versionV1beta3)+"profiles: [{"+profile+"}]").Notes
		if !slices.EqualFunc(got, want, strings.Contains) {
			t.Errorf("%s: got notes %q, want %q", profile, got, want)
		}
	}
}

func TestV1KeepsWhatTheFileSaysAndNoMore(t *testing.T) {
	got := mustParse(t, header(versionV1beta3)+`
leaderElection: {leaderElect: false}
profiles:
- plugins:
    bind: {}
    score: {enabled: [{name: SelectorSpread, weight: 4}]}
  pluginConfig:
  - name: InterPodAffinity
    args: {apiVersion: `+versionV1beta3+`, hardPodAffinityWeight: 0}`).V1
	want := `{"apiVersion":"` + versionV1 + `","kind":"` + kind + `","leaderElection":{"leaderElect":false},"profiles":[{"pluginConfig":` +
		`[{"name":"InterPodAffinity","args":{"apiVersion":"` + versionV1 + `","hardPodAffinityWeight":0}}],` +
		`"plugins":{"score":{"enabled":[{"name":"PodTopologySpread","weight":4}]}}}]}`
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("v1 form (-want +got):\n%s", diff)
	}
}

func corpusFile(t *testing.T, number string) string {
	t.Helper()
	corpus := os.Getenv("BERTH_CORPUS")
	if corpus == "" {
		t.Skip("BERTH_CORPUS is not set")
	}
	paths, err := filepath.Glob(filepath.Join(corpus, "configs", number+"-*.yaml"))
	if err != nil || len(paths) != 1 {
		t.Fatalf("got files %v and error %v, want one file", paths, err)
	}
	text, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestCorpus(t *testing.T) {
	for number, refusal := range map[string]string{
		"01": "", "03": "", "04": "", "10": "", "11": "", "12": "",
		"02": "leaderElection.lockObjectName: unknown field",
		"05": `resourceLock value must be "leases"`,
		"06": `"TargetLoadPacking" does not exist`,
		"07": `"QOSSort" does not exist`,
		"08": "change each apiVersion",
		"09": "change each apiVersion",
	} {
		t.Run(number, func(t *testing.T) {
			text := corpusFile(t, number)
			if refusal != "" {
				_, err := Parse(strings.NewReader(text))
				wantError(t, err, refusal)
			}
			if advised := strings.ReplaceAll(text, versionV1beta2, versionV1beta3); refusal == "" || advised != text {
				checkRoundTrip(t, mustParse(t, advised))
			}
		})
	}
	for old, current := range map[string]string{"03": "12", "08": "10"} {
		got := mustParse(t, strings.ReplaceAll(corpusFile(t, old), versionV1beta2, versionV1beta3))
		if diff := cmp.Diff(mustParse(t, corpusFile(t, current)), got); diff != "" {
			t.Errorf("%s differs from its v1 twin (-want +got):\n%s", old, diff)
		}
	}
}

// checkRoundTrip checks that the v1 form is a file with the same meaning.
func checkRoundTrip(t *testing.T, loaded *Config) {
	t.Helper()
	again, err := Parse(bytes.NewReader(loaded.V1))
	if err != nil {
		t.Fatalf("the v1 form %s: %v", loaded.V1, err)
	}
	if diff := cmp.Diff(loaded.Scheduler, again.Scheduler, sameArgs, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("the v1 form means something else (-file +v1):\n%s", diff)
	}
}

// sameArgs compares undecoded args whatever their spacing and escapes.
var sameArgs = cmp.Transformer("args", func(args *runtime.Unknown) (value any) {
	_ = json.Unmarshal(args.Raw, &value) // Parse has decoded them already
	return value
})

func TestExamples(t *testing.T) {
	for _, name := range []string{"minimal", "full"} {
		var loaded []*Config
		for _, version := range []string{"v1", "v1beta3"} {
			example, err := Load(filepath.Join("..", "..", "config", name+"-"+version+".yaml"))
			if err != nil {
				t.Fatal(err)
			}
			if len(example.Notes) > 0 {
				t.Errorf("%s-%s has notes: %q", name, version, example.Notes)
			}
			checkRoundTrip(t, example)
			loaded = append(loaded, example)
		}
		if diff := cmp.Diff(loaded[0].Scheduler, loaded[1].Scheduler); diff != "" {
			t.Errorf("%s differs by version (-v1 +v1beta3):\n%s", name, diff)
		}
	}
}

func FuzzParse(f *testing.F) {
	examples, _ := filepath.Glob(filepath.Join("..", "..", "config", "*.yaml")) // the pattern is valid
	for _, path := range examples {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Add(header(versionV1beta3) + "profiles: [{plugins: {filter: {enabled: [{name: EBSLimits}]}}, pluginConfig: [{name: Berth}]}]")
	f.Fuzz(func(t *testing.T, text string) {
		if loaded, err := Parse(strings.NewReader(text)); err == nil {
			checkRoundTrip(t, loaded)
		}
	})
}
