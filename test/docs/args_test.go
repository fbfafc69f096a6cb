package docs

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/pkg/coscheduling"
	"github.com/berth-scheduler/berth/pkg/plugin"
	"github.com/berth-scheduler/berth/pkg/schedconfig"
)

const configuration = "docs/configuration.md"

// fields lists the paths of a type's settings. Types from other modules, such
// as selectors and durations, count as one setting.
func fields(t reflect.Type, path string) []string {
	switch {
	case t.Kind() == reflect.Pointer:
		return fields(t.Elem(), path)
	case t.Kind() == reflect.Slice && isOwnStruct(t.Elem()):
		return fields(t.Elem(), path+"[]")
	case !isOwnStruct(t):
		return []string{strings.TrimPrefix(path, ".")}
	}
	var paths []string
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "-" || !field.IsExported() || field.Name == "TypeMeta":
		case name == "":
			paths = append(paths, fields(field.Type, path)...)
		default:
			paths = append(paths, fields(field.Type, path+"."+name)...)
		}
	}
	return paths
}

func isOwnStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && strings.HasPrefix(t.PkgPath(), "github.com/berth-scheduler/")
}

// defaults gives the value of each setting of defaulted args, nil if unset.
func defaults[Args any](t *testing.T, decode func(runtime.Object) (*Args, error)) map[string]any {
	t.Helper()
	args, err := decode(nil)
	if err != nil {
		t.Fatal(err)
	}
	var object map[string]any
	data, err := json.Marshal(args)
	if err := errors.Join(err, json.Unmarshal(data, &object)); err != nil {
		t.Fatal(err)
	}
	values := map[string]any{}
	for _, path := range fields(reflect.TypeOf(args), "") {
		if values[path], _, err = unstructured.NestedFieldNoCopy(object, strings.Split(path, ".")...); err != nil {
			t.Fatal(err)
		}
	}
	return values
}

func TestArgsReference(t *testing.T) {
	for kind, want := range map[string]map[string]any{
		"BerthArgs":        defaults(t, plugin.DecodeArgs),
		"CoschedulingArgs": defaults(t, coscheduling.DecodeArgs),
	} {
		documented := map[string]any{}
		for path, cells := range rows(section(t, configuration, kind)) {
			var value any
			if err := yaml.Unmarshal([]byte(strings.Trim(cells[0], " `")), &value); err != nil {
				t.Fatal(err)
			}
			documented[path] = value
		}
		if diff := cmp.Diff(want, documented); diff != "" {
			t.Errorf("%s: fields and defaults (-code +%s):\n%s", kind, configuration, diff)
		}
	}
}

func TestFullExampleShowsEveryField(t *testing.T) {
	example := read(t, "config/full-v1.yaml")
	for path := range defaults(t, plugin.DecodeArgs) {
		if name := path[strings.LastIndex(path, ".")+1:]; !strings.Contains(example, " "+name+":") {
			t.Errorf("config/full-v1.yaml lacks %s", path)
		}
	}
}

func TestSchedulerDefaults(t *testing.T) {
	loaded, err := schedconfig.Load("")
	if err != nil {
		t.Fatal(err)
	}
	cfg := loaded.Scheduler
	want := map[string]string{
		"profiles[].schedulerName":         cfg.Profiles[0].SchedulerName,
		"leaderElection.resourceName":      cfg.LeaderElection.ResourceName,
		"leaderElection.resourceNamespace": cfg.LeaderElection.ResourceNamespace,
		"leaderElection.retryPeriod":       cfg.LeaderElection.RetryPeriod.Duration.String(),
		"clientConnection.qps":             fmt.Sprint(cfg.ClientConnection.QPS),
		"clientConnection.burst":           fmt.Sprint(cfg.ClientConnection.Burst),
		"enableContentionProfiling":        fmt.Sprint(cfg.EnableContentionProfiling),
	}
	documented := map[string]string{}
	for path, cells := range rows(section(t, configuration, "Defaults that differ from kube-scheduler's")) {
		documented[path] = strings.Trim(cells[0], " `")
	}
	if diff := cmp.Diff(want, documented); diff != "" {
		t.Errorf("defaults (-code +%s):\n%s", configuration, diff)
	}
	if weight := fmt.Sprintf("Its Score has weight %d.", plugin.DefaultWeight); !strings.Contains(read(t, configuration), weight) {
		t.Errorf("%s does not say %q", configuration, weight)
	}
}
