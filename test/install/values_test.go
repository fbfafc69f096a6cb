package install

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/plugin"
	"github.com/berth-scheduler/berth/pkg/schedconfig"
	"github.com/berth-scheduler/berth/test/harness"
)

func TestWrongValuesAreRefused(t *testing.T) {
	t.Parallel()
	for values, phrase := range map[string]string{
		`replicas: 3`:                                                     "replicas",
		`job: {nodeSelecter: {a: b}}`:                                     "nodeSelecter",
		`job: {nodeSelector: {gpu: true}}`:                                "/job/nodeSelector/gpu",
		`job: {labels: {a: two words}}`:                                   "/job/labels/a",
		`job: {annotations: {"a'b": c}}`:                                  "invalid propertyName",
		`job: {tolerations: [{key: a, operator: Exists, value: b}]}`:      "/job/tolerations/0/value",
		`job: {tolerations: [{value: b}]}`:                                "key",
		`submitter: {tolerations: [{key: a, tolerationSeconds: 5}]}`:      "effect",
		`job: {` + required(term(`{key: a, operator: In}`)) + `}`:         "values",
		`job: {` + required(``) + `}`:                                     "nodeSelectorTerms",
		`job: {affinity: {nodeAffinity: {requiredDuringScheduling: {}}}}`: "requiredDuringScheduling",
		`args: {images: {unknowns: Any}}`:                                 "unknowns",
		`registryCAs: {registry.example: ./ca.pem}`:                       "BEGIN CERTIFICATE",
		`config: scheduler.yaml`:                                          "--set-file config=FILE",
		`config: ""`:                                                      "config must be one KubeSchedulerConfiguration",
		`config: "kind: KubeSchedulerConfiguration\n---\nkind: Pod"`:      "[KubeSchedulerConfiguration Pod]",
		`config: {leaderElection: {leaderElect: false}}`:                  "replicaCount=1",
		`config: {profiles: [{schedulerName: other}]}`:                    `set schedulerName to one of ["other"]`,
		`{args: {taints: {policy: Require}}, config: {profiles: [{pluginConfig: [{name: Berth, args: {taints: {}}}]}]}}`: "keep one of the two",
	} {
		if _, err := Template(t, values); !strings.Contains(fmt.Sprint(err), phrase) {
			t.Errorf("%s: got %v, want an error with %q", values, err, phrase)
		}
	}
}

func TestPolicyVersionFollowsTheCluster(t *testing.T) {
	t.Parallel()
	const api = "admissionregistration.k8s.io/"
	for name, test := range map[string]struct{ flags, want string }{
		"no cluster":              {"--kube-version=1.36.0", api + "v1"},
		"no cluster, 1.35":        {"--kube-version=1.35.0", ""},
		"beta on":                 {"--kube-version=1.34.0 -a v1/Pod -a " + api + "v1beta1/MutatingAdmissionPolicy", api + "v1beta1"},
		"new, but does not serve": {"--kube-version=1.37.0 -a v1/Pod", ""},
		"turned off":              {"--kube-version=1.37.0 --set admission.enabled=false", ""},
	} {
		rendered, err := Template(t, "", strings.Fields(test.flags)...)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if policy := find(Objects(t, rendered), "MutatingAdmissionPolicy"); policy != nil {
			got = policy.GetAPIVersion()
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func find(objects []*unstructured.Unstructured, kind string) *unstructured.Unstructured {
	if i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind }); i >= 0 {
		return objects[i]
	}
	return nil
}

// renderConfig gives the chart a configuration file, and loads what it makes of it as Berth would.
func renderConfig(t *testing.T, file, schedulerName string) (*schedconfig.Config, string) {
	t.Helper()
	rendered, err := Template(t, "replicaCount: 1", "--set-file=config="+file, "--set=schedulerName="+schedulerName)
	if err != nil {
		t.Fatal(err)
	}
	text, _, err := unstructured.NestedString(find(Objects(t, rendered), "ConfigMap").Object, "data", "config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	config, err := schedconfig.Parse(strings.NewReader(text))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return config, rendered
}

func TestConfigurationFilesSurviveTheChart(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(harness.Root(), "config", "*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d example configurations: %v", len(files), err)
	}
	if corpus := os.Getenv("BERTH_CORPUS"); corpus != "" {
		more, _ := filepath.Glob(filepath.Join(corpus, "configs", "*-v1*.yaml")) // The pattern is well formed.
		files = append(files, slices.DeleteFunc(more, func(file string) bool { return strings.Contains(file, "v1beta2") })...)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := schedconfig.Load(file)
			if err != nil {
				t.Skipf("Berth does not take it: %v", err)
			}
			got, rendered := renderConfig(t, file, want.Scheduler.Profiles[0].SchedulerName)
			if diff := cmp.Diff(want.Scheduler, got.Scheduler); diff != "" {
				t.Errorf("(-file +chart):\n%s", diff)
			}
			if gangs := strings.Contains(rendered, "name: Coscheduling"); gangs != strings.Contains(rendered, "podgroups/status") {
				t.Errorf("Coscheduling is enabled: %t, but its rights say otherwise", gangs)
			}
		})
	}
}

// schema is as much of JSON Schema as names fields.
type schema struct {
	Ref         string `json:"$ref"`
	Properties  map[string]schema
	Items       *schema
	Definitions map[string]schema
}

func (s schema) fields(root schema, path string, found sets.Set[string]) {
	if name, ok := strings.CutPrefix(s.Ref, "#/definitions/"); ok {
		s = root.Definitions[name]
	}
	if s.Items != nil {
		s.Items.fields(root, path, found)
	}
	for name, property := range s.Properties {
		property.fields(root, path+"."+name, found.Insert(path+"."+name))
	}
}

func jsonFields(of reflect.Type, path string, found sets.Set[string]) {
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct || of.Implements(reflect.TypeFor[json.Marshaler]()) {
		return
	}
	for field := range of.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name {
		case "-":
		case "":
			jsonFields(field.Type, path, found)
		default:
			jsonFields(field.Type, path+"."+name, found.Insert(path+"."+name))
		}
	}
}

func TestSchemaHasEveryFieldOfBerthArgs(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile(Manifests("chart", "values.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	var root schema
	if err := json.Unmarshal(data, &root); err != nil {
		t.Fatal(err)
	}
	want, got := sets.New[string](), sets.New("args.apiVersion", "args.kind")
	jsonFields(reflect.TypeFor[plugin.Args](), "args", want)
	root.Properties["args"].fields(root, "args", got)
	if diff := cmp.Diff(sets.List(want), sets.List(got)); diff != "" {
		t.Errorf("(-BerthArgs +values.schema.json):\n%s", diff)
	}
}
