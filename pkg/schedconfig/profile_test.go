package schedconfig

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	podgroupfake "sigs.k8s.io/scheduler-plugins/pkg/generated/clientset/versioned/fake"

	"github.com/berth-scheduler/berth/pkg/coscheduling"
	"github.com/berth-scheduler/berth/pkg/plugin"
)

// expansion lists the plugins at each point of a built profile, as "name" or "name=weight".
type expansion map[string][]string

// build has upstream build the scheduler, and gives its first profile.
func build(t *testing.T, loaded *Config) (expansion, error) {
	t.Helper()
	client := fake.NewSimpleClientset()
	sched, err := scheduler.New(t.Context(), client, scheduler.NewInformerFactory(client, 0, nil), nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(loaded.Scheduler.Profiles...),
		scheduler.WithFrameworkOutOfTreeRegistry(runtime.Registry{
			plugin.Name:       plugin.New,
			coscheduling.Name: coscheduling.Factory(podgroupfake.NewSimpleClientset()),
		}))
	if err != nil {
		return nil, err
	}
	var plugins configv1.Plugins
	if err := scheme.Scheme.Convert(sched.Profiles[loaded.Scheduler.Profiles[0].SchedulerName].ListPlugins(), &plugins, nil); err != nil {
		t.Fatal(err)
	}
	points := expansion{}
	for point, set := range Points(&plugins) {
		for _, enabled := range set.Enabled {
			points[point] = append(points[point], strings.TrimSuffix(fmt.Sprintf("%s=%d", enabled.Name, *enabled.Weight), "=0"))
		}
	}
	return points, nil
}

func mustBuild(t *testing.T, text string) expansion {
	t.Helper()
	points, err := build(t, mustParse(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return points
}

// only keeps the named plugins, in order.
func only(list []string, names ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(list), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(names, name)
	}), " ")
}

func TestMultiPoint(t *testing.T) {
	const taints = "TaintToleration"
	weighted := fmt.Sprintf("Berth=%d", plugin.DefaultWeight)
	bothFilter, bothScore := taints+" Berth", taints+"=3 "+weighted
	for name, tc := range map[string]struct{ plugins, filter, score string }{
		"on by default":            {"", bothFilter, bothScore},
		"listed without a weight":  {"multiPoint: {enabled: [{name: Berth}]}", bothFilter, bothScore},
		"reweighted":               {"multiPoint: {enabled: [{name: Berth, weight: 77}, {name: TaintToleration}]}", bothFilter, taints + "=1 Berth=77"},
		"reweighted at score":      {"multiPoint: {enabled: [{name: Berth, weight: 77}]}, score: {enabled: [{name: Berth, weight: 5}]}", bothFilter, "Berth=5 " + taints + "=3"},
		"at score with no weight":  {"score: {enabled: [{name: Berth}]}", bothFilter, weighted + " " + taints + "=3"},
		"disabled":                 {"multiPoint: {disabled: [{name: Berth}]}", taints, taints + "=3"},
		"disabled at one point":    {"filter: {disabled: [{name: Berth}]}", taints, bothScore},
		"a star at one point":      {"score: {disabled: [{name: '*'}]}", bothFilter, ""},
		"enabled beside a star":    {"score: {disabled: [{name: '*'}], enabled: [{name: Berth}]}", bothFilter, weighted},
		"enabled at one point":     {"multiPoint: {disabled: [{name: Berth}]}, filter: {enabled: [{name: Berth}]}", bothFilter, taints + "=3"},
		"reordered at one point":   {"filter: {enabled: [{name: Berth}]}", "Berth " + taints, bothScore},
		"a star under multiPoint":  {"multiPoint: {disabled: [{name: '*'}], enabled: [{name: PrioritySort}, {name: DefaultBinder}]}", "", ""},
		"reordered beside a star":  {"multiPoint: {disabled: [{name: '*'}], enabled: [{name: PrioritySort}, {name: Berth}, {name: TaintToleration}, {name: DefaultBinder}]}", "Berth " + taints, weighted + " " + taints + "=1"},
		"another moved to the end": {"multiPoint: {disabled: [{name: TaintToleration}], enabled: [{name: TaintToleration, weight: 3}]}", "Berth " + taints, weighted + " " + taints + "=3"},
	} {
		for _, version := range []string{versionV1, versionV1beta3} {
			t.Run(name, func(t *testing.T) {
				points := mustBuild(t, header(version)+"profiles: [{plugins: {"+tc.plugins+"}}]")
				got := []string{only(points["filter"], taints, plugin.Name), only(points["score"], taints, plugin.Name)}
				if diff := cmp.Diff([]string{tc.filter, tc.score}, got); diff != "" {
					t.Errorf("%s: filter and score (-want +got):\n%s", version, diff)
				}
			})
		}
	}
}

func TestRemovedPluginsMapToSuccessors(t *testing.T) {
	for plugins, want := range map[string]string{
		"multiPoint: {enabled: [{name: EBSLimits}, {name: GCEPDLimits}, {name: SelectorSpread}]}":                   "NodeVolumeLimits; PodTopologySpread=2",
		"multiPoint: {disabled: [{name: EBSLimits}, {name: SelectorSpread}]}":                                       "NodeVolumeLimits; PodTopologySpread=2",
		"multiPoint: {enabled: [{name: SelectorSpread, weight: 9}]}":                                                "NodeVolumeLimits; PodTopologySpread=9",
		"filter: {disabled: [{name: '*'}], enabled: [{name: CinderLimits}, {name: AzureDiskLimits}]}":               "NodeVolumeLimits; PodTopologySpread=2",
		"score: {disabled: [{name: '*'}], enabled: [{name: SelectorSpread}, {name: PodTopologySpread, weight: 4}]}": "NodeVolumeLimits; PodTopologySpread=4",
	} {
		points := mustBuild(t, header(versionV1beta3)+"profiles: [{plugins: {"+plugins+"}}]")
		if got := only(points["filter"], "NodeVolumeLimits") + "; " + only(points["score"], "PodTopologySpread"); got != want {
			t.Errorf("%s: got %q, want %q", plugins, got, want)
		}
	}
}

func TestCoschedulingLeavesOneQueueSort(t *testing.T) {
	const on = "plugins: {multiPoint: {enabled: [{name: Coscheduling}]}}"
	for profiles, want := range map[string]string{
		"{" + on + "}": "Coscheduling",
		"{schedulerName: a, " + on + "}, {schedulerName: b, " + on + "}":                                                                            "Coscheduling",
		"{schedulerName: a, " + on + "}, {schedulerName: b}":                                                                                        "PrioritySort",
		"{schedulerName: a, " + on + ", pluginConfig: [{name: Coscheduling, args: {permitWaitingTimeSeconds: 5}}]}, {schedulerName: b, " + on + "}": "PrioritySort",
	} {
		points := mustBuild(t, header(versionV1)+"profiles: ["+profiles+"]")
		got := [][]string{points["queueSort"], points["permit"]}
		if diff := cmp.Diff([][]string{{want}, {"Coscheduling"}}, got); diff != "" {
			t.Errorf("%s: queueSort and permit (-want +got):\n%s", profiles, diff)
		}
	}
}

func TestCorpusProfilesBuild(t *testing.T) {
	for _, number := range []string{"01", "03", "04", "08", "09", "10", "11", "12"} {
		points := mustBuild(t, strings.ReplaceAll(corpusFile(t, number), versionV1beta2, versionV1beta3))
		if !slices.Contains(points["filter"], plugin.Name) {
			t.Errorf("%s: Berth is not among the filters %v", number, points["filter"])
		}
	}
}

// A default plugin of upstream's is the model: on any profile, Berth runs
// wherever that one would, and a note appears exactly when its Filter does not.
func TestBerthFollowsTheRulesOfADefaultPlugin(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 60 {
		set := func(always string) string {
			return fmt.Sprintf("{enabled: [%s%s], disabled: [%s]}", always, pick("", "", "{name: X}"), pick("", "", "{name: X}", "{name: '*'}"))
		}
		text := header(versionV1beta3) + fmt.Sprintf("profiles: [{plugins: {multiPoint: %s, filter: %s, score: %s}}]",
			set("{name: PrioritySort}, {name: DefaultBinder}, "), set(""), set(""))
		ours := strings.ReplaceAll(text, "X", plugin.Name)
		got, model := mustBuild(t, ours), mustBuild(t, strings.ReplaceAll(text, "X", "TaintToleration"))
		for _, point := range []string{"filter", "score"} {
			if (only(got[point], plugin.Name) == "") != (only(model[point], "TaintToleration") == "") {
				t.Errorf("%s\n%s has %v, and the model %v", ours, point, got[point], model[point])
			}
		}
		noted := strings.Contains(strings.Join(mustParse(t, ours).Notes, ""), "Filter is off")
		if noted == slices.Contains(got["filter"], plugin.Name) {
			t.Errorf("%s\nnoted that the Filter is off: %t, with filters %v", ours, noted, got["filter"])
		}
	}
}
