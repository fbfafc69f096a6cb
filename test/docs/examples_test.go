package docs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/pkg/document"
	"github.com/berth-scheduler/berth/pkg/plugin"
	"github.com/berth-scheduler/berth/pkg/schedconfig"
)

// An example is checked as far as its keys say what it is: a configuration or
// a part of one, or an object of a built-in kind or a PodGroup. Any other must
// at least be YAML.
func TestYAMLExamples(t *testing.T) {
	kinds := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(kinds), v1alpha1.AddToScheme(kinds)); err != nil {
		t.Fatal(err)
	}
	objects := serializer.NewCodecFactory(kinds, serializer.EnableStrict).UniversalDeserializer()
	for _, page := range pages(t) {
		for _, block := range fence.FindAllStringSubmatch(read(t, page), -1) {
			if block[2] != "yaml" {
				continue
			}
			for doc, err := range document.Read(strings.NewReader(block[3]), 1<<20) {
				if err == nil {
					err = checkExample(doc.JSON, objects)
				}
				if err != nil {
					t.Errorf("%s: %v, in:\n%s", page, err, block[3])
				}
			}
		}
	}
}

func checkExample(example []byte, objects runtime.Decoder) error {
	const head = `{"apiVersion":"kubescheduler.config.k8s.io/v1","kind":"KubeSchedulerConfiguration",`
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(example, &keys); err != nil {
		return fmt.Errorf("show it under its key: %w", err)
	}
	var file []byte
	switch {
	case string(keys["kind"]) == `"KubeSchedulerConfiguration"`:
		file = example
	case keys["profiles"] != nil:
		file = fmt.Appendf(nil, `%s%s`, head, example[1:])
	case keys["plugins"] != nil || keys["pluginConfig"] != nil:
		file = fmt.Appendf(nil, `%s"profiles":[%s]}`, head, example)
	case areBerthArgs(keys):
		file = fmt.Appendf(nil, `%s"profiles":[{"pluginConfig":[{"name":"Berth","args":%s}]}]}`, head, example)
	case keys["kind"] != nil && keys["apiVersion"] != nil:
		if _, _, err := objects.Decode(example, nil, nil); !runtime.IsNotRegisteredError(err) {
			return err
		}
		return nil
	default:
		return nil
	}
	_, err := schedconfig.Parse(bytes.NewReader(file))
	return err
}

func areBerthArgs(keys map[string]json.RawMessage) bool {
	return slices.ContainsFunc(fields(reflect.TypeFor[plugin.Args](), ""), func(path string) bool {
		top, _, _ := strings.Cut(path, ".")
		return keys[top] != nil
	})
}
