package input

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	v1 "k8s.io/api/core/v1"
)

const (
	podA  = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: {containers: [{name: c, image: app, resources: {limits: {cpu: 2}}}]}\n"
	nodeN = "apiVersion: v1\nkind: Node\nmetadata: {name: n1, namespace: stray}\n"
)

func refs(s *Set) []string {
	var names []string
	for _, object := range s.Objects {
		names = append(names, object.String())
	}
	return names
}

func TestReadForms(t *testing.T) {
	const clean = podA + "---\n" + nodeN
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	const pod, node = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}`, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n1"}}`
	for name, text := range map[string]string{
		"documents":            clean,
		"CRLF and BOM":         "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"a hash like a number": strings.Replace(clean, "name: a", "name: a, labels: {commit: '12e45678'}", 1),
		"UTF-16":               utf16,
		"helm template":        "---\n# Source: a.yaml\n" + podA + "---\n# Source: empty.yaml\n---\n" + nodeN + "---\n",
		"List":                 `{"apiVersion":"v1","kind":"List","items":[` + pod + "," + node + "]}",
		"List within a List":   `{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"List","items":[` + pod + "]}," + node + "]}",
		"JSON stream":          pod + "\n" + node,
		"array":                "[" + pod + "," + node + "]",
		"typed and empty":      `{"apiVersion":"v1","kind":"PodList","items":[{"metadata":{"name":"a"}}]} {"apiVersion":"v1","kind":"List","items":null}` + node,
		"anchors and merging":  "kind: List\nitems:\n- &base {apiVersion: v1, kind: Pod, metadata: {name: a}}\n- {<<: *base, kind: Node, metadata: {name: n1}}\n",
	} {
		t.Run(name, func(t *testing.T) {
			var s Set
			if err := s.Read("f", strings.NewReader(text), "team"); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff([]string{"Pod team/a", "Node n1"}, refs(&s)); diff != "" || len(s.Notes) > 0 {
				t.Errorf("notes %q; objects (-want +got):\n%s", s.Notes, diff)
			}
		})
	}
}

func TestReadFaults(t *testing.T) {
	for text, want := range map[string]string{
		podA + "---\nreplicaCount: 3\n":                                                "f: document 2: not a Kubernetes object: it needs both apiVersion and kind",
		"NAME READY\nweb 1/1\n":                                                        "f: document 1: not a Kubernetes object",
		podA + "---\na: [\n":                                                           "f: document 2: ",
		"apiVersion: v1\nkind: Pod\n":                                                  "f: document 1: Pod has no metadata.name",
		"apiVersion: v1\nkind: List\nitems: [3]\n":                                     "f: document 1, item 1: not a Kubernetes object",
		"apiVersion: v1\nkind: List\nitems: {}\n":                                      "items must be a list",
		"apiVersion: batch/v1beta1\nkind: CronJob\n":                                   "use apiVersion batch/v1",
		"apiVersion: v1\nkind: Deployment\n":                                           "use apiVersion apps/v1",
		strings.Replace(podA, "cpu: 2", "cpu: two", 1):                                 "Pod a: quantities must match",
		strings.Replace(podA, "name: a", "name: a, annotations: {k: on}", 1):           "metadata.annotations: got bool, want string: put the value in quotes",
		strings.Replace(podA, "cpu: 2", "cpu: '1e-2000000000'", 1):                     "if 1e-2000000000 is a quantity, it is out of range",
		`{"apiVersion":"v1","kind":"Node","status":{"capacity":{"cpu":1e2000000000}}}`: "out of range",
		"apiVersion: batch/v1\nkind: job\n":                                            `there is no kind "job": write Job`,
		"[[[[[[]]]]]]":                                                                 "nested more than 4 deep",
	} {
		var s Set
		if err := s.Read("f", strings.NewReader(text), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("reading %q: got %v, want %q", text, err, want)
		}
	}
}

func TestReadDefaultsSkipsAndNotes(t *testing.T) {
	var s Set
	text := strings.Join([]string{
		strings.Replace(podA, "spec: {", "spec: {nodeselector: {a: b}, ", 1), podA,
		"apiVersion: v1\nkind: ConfigMap\n", "apiVersion: v1\nkind: ConfigMap\n", "apiVersion: batch.volcano.sh/v1alpha1\nkind: Job\n",
		"apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\n",
		"apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: run-}\n", "apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: run-}\n",
	}, "---\n")
	if err := s.Read("f", strings.NewReader(text), ""); err != nil {
		t.Fatal(err)
	}
	want := Set{
		Skipped: map[string]int{"ConfigMap": 2, "Job": 1, "PodDisruptionBudget": 1},
		Notes: []string{
			`f: document 1: Pod a: unknown field "spec.nodeselector" is ignored; check its spelling and indentation.`,
			"Pod default/a is given twice: f: document 2 replaces f: document 1.",
			"f: document 6: PodDisruptionBudget is not read as policy/v1beta1: use apiVersion policy/v1.",
		},
	}
	if diff := cmp.Diff(want.Skipped, s.Skipped) + cmp.Diff(want.Notes, s.Notes) +
		cmp.Diff([]string{"Pod default/a", "Job default/run-0", "Job default/run-1"}, refs(&s)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := All[*v1.Pod](&s)[0].Spec.Containers[0].Resources.Requests.Cpu().String(); got != "2" {
		t.Errorf("the request is %s, want the limit, 2", got)
	}
}

func TestReadFiles(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"b.YML": podA, "README.md": "text", "off.yaml": "# disabled\n", "sub/a.yaml": nodeN, ".git/x.json": "[", "empty/x.txt": "", "huge/x.bin": ""} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	huge := filepath.Join(dir, "huge", "x.bin")
	if err := os.Truncate(huge, MaxFileSize+1); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		files   Files
		want    []string
		wantErr string
	}{
		"directory":     {files: Files{Paths: []string{dir}}, want: []string{"Pod default/a"}},
		"recursive":     {files: Files{Paths: []string{dir}, Recursive: true}, want: []string{"Pod default/a", "Node n1"}},
		"stdin":         {files: Files{Paths: []string{"-", dir}, Stdin: strings.NewReader(nodeN)}, want: []string{"Node n1", "Pod default/a"}},
		"no manifests":  {files: Files{Paths: []string{filepath.Join(dir, "empty")}}, wantErr: "add -R"},
		"empty file":    {files: Files{Paths: []string{dir, filepath.Join(dir, "off.yaml")}}, want: []string{"Pod default/a"}, wantErr: "off.yaml is empty"},
		"empty stdin":   {files: Files{Paths: []string{"-", dir}, Stdin: strings.NewReader("")}, wantErr: "standard input is empty"},
		"no such file":  {files: Files{Paths: []string{filepath.Join(dir, "gone.yaml")}}, wantErr: "gone.yaml: no such file"},
		"past the size": {files: Files{Paths: []string{huge}}, wantErr: "x.bin is larger than the limit of 2 GiB"},
	} {
		t.Run(name, func(t *testing.T) {
			var s Set
			err := s.ReadFiles(test.files)
			if (err != nil) != (test.wantErr != "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
				t.Fatalf("got error %v, want %q", err, test.wantErr)
			}
			if diff := cmp.Diff(test.want, refs(&s)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
