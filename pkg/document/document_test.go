package document

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

const testLimit = 8 << 20

func readAll(text string) ([]string, error) {
	var documents []string
	for doc, err := range Read(strings.NewReader(text), testLimit) {
		if err != nil {
			return documents, err
		}
		if doc.Number != len(documents)+1 {
			return nil, fmt.Errorf("document %d has the number %d", len(documents)+1, doc.Number)
		}
		documents = append(documents, string(doc.JSON))
	}
	return documents, nil
}

func TestRead(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a: 1\r\n---\r\nb: 2\r\n")
	if err != nil {
		t.Fatal(err)
	}
	two := []string{`{"a":1}`, `{"b":2}`}
	for name, tc := range map[string]struct {
		text string
		want []string
	}{
		"nothing":              {"", nil},
		"only comments":        {"# a\n---\n# b\n", nil},
		"two documents":        {"a: 1\n---\nb: 2", two},
		"empty documents":      {"---\n---\na: 1\n--- # next\n# none\n---\nb: 2\n---\n", two},
		"end markers":          {"a: 1\n...\n---\nb: 2\n...\n", two},
		"directives":           {"%YAML 1.1\n---\na: 1\n...\n%YAML 1.1\n---\nb: 2\n", two},
		"CRLF and a BOM":       {"\uFEFFa: 1\r\n---\r\nb: 2\r\n", two},
		"CR":                   {"a: 1\r---\rb: 2\r", two},
		"UTF-16":               {utf16, two},
		"files joined by cat":  {"\uFEFFa: 1\n---\n\uFEFFb: 2\n", two},
		"a Latin-1 comment":    {"a: 1 # caf\xe9\n---\nb: 2", two},
		"a JSON stream":        {"{\"a\":1}\n{\"b\":2}\n", two},
		"JSON between dashes":  {"---\n{\"a\":1}\n---\n{\"b\":2}", two},
		"JSON with a comment":  {"{\"a\": 1,} # one\n---\n{\"b\": 2} # two", two},
		"flow style":           {"{a: 1}\n--- {b: 2}", two},
		"JSON with tabs":       {"{\n\t\"a\": \"\\/\"\n}", []string{"{\n\t\"a\": \"\\/\"\n}"}},
		"dashes in a value":    {"a: |\n  ---\n  x\n---b: 1", []string{`{"---b":1,"a":"---\nx\n"}`}},
		"scalars as kubectl's": {"a: yes\nb: 0644\nc: 2024-01-02\n80: x", []string{`{"80":"x","a":true,"b":420,"c":"2024-01-02"}`}},
		"an overridden merge":  {"a: &a {p: 1, q: 1}\nb:\n  <<: *a\n  q: 2", []string{`{"a":{"p":1,"q":1},"b":{"p":1,"q":2}}`}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := readAll(tc.text)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("documents (-want +got):\n%s", diff)
			}
		})
	}
}

func TestReadNamesTheFault(t *testing.T) {
	list := podList(4000)
	lines := strings.Count(list, "\n")
	for name, tc := range map[string]struct{ text, want string }{
		"a repeated key":           {"a: 1\n---\nb: 1\nb: 2\n", `document 2: line 4: key "b" already set`},
		"a repeat beside a merge":  {"a: &a {p: 1}\nb:\n  <<: *a\n  q: 1\n  q: 2", `document 1: line 5: key "q" already set`},
		"a repeat in quotes":       {"80: a\n'80': b", "with and without quotes"},
		"a repeated JSON key":      {"a: 1\n---\n{\"b\": {\"c\": 1,\n\"c\": 2}}", `document 2: line 4: key "c" is repeated`},
		"a tab":                    {"a: 1\n---\nb:\n\tc: 1", "line 4 is indented with a tab"},
		"a no-break space":         {"a:\u00a01\nb: 2", "line 1 has a no-break space"},
		"a Markdown fence":         {"```yaml\na: 1\n```", "line 1 is a Markdown fence"},
		"text after a document":    {"  a: 1\nb: 2", "did not find expected <document start>"},
		"a broken JSON stream":     {"{}\n{}\n{\"a\"", "document 3: not valid JSON: line 3"},
		"an unrendered template":   {"a: {{ .Values.a }}", "document 1: yaml: invalid map key"},
		"a fault in a long list":   {strings.Replace(list, "kind: List\n", "- {a: 1, a: 2}\n", 1), fmt.Sprintf(`line %d: key "a"`, lines-2)},
		"a long list's second key": {list + "items: []\n", fmt.Sprintf(`line %d: key "items"`, lines+1)},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := readAll(tc.text); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want an error with %q", err, tc.want)
			}
		})
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, "# more\n"), nil }

func TestReadStopsAtTheLimit(t *testing.T) {
	aliases := "a: &a " + strings.Repeat("x", 500) + "\nb: [*a, *a]\n---\n"
	for name, r := range map[string]io.Reader{"text": endless{}, "aliases": strings.NewReader(strings.Repeat(aliases, 3))} {
		var last error
		for _, last = range Read(r, 2048) {
			continue
		}
		if !errors.Is(last, ErrTooLarge) || !strings.Contains(last.Error(), "2Ki") {
			t.Errorf("%s: got %v, want the limit", name, last)
		}
	}
}

// podList looks like the output of "kubectl get pods -o yaml".
func podList(pods int) string {
	random := rand.New(rand.NewPCG(1, 2))
	notes := []string{"plain", "|\n        - not an item\n\n        items:", "'a\n        b'", `"é\t"`}
	var b strings.Builder
	b.WriteString("apiVersion: v1\nitems:\n")
	for i := range pods {
		fmt.Fprintf(&b, `- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      note: %s
    name: pod-%d
    namespace: default
# a comment
  spec:
    containers:
    - image: registry.example/app:%d
      name: main
      resources:
        requests:
          cpu: 100m
          memory: 1Gi
    priority: 0
`, notes[random.IntN(len(notes))], i, random.Int())
	}
	b.WriteString("kind: List\nmetadata:\n  resourceVersion: \"\"\n")
	return b.String()
}

func TestLongListsReadAsTheyDoWhole(t *testing.T) {
	list := podList(4000)
	items, _, _ := strings.Cut(strings.TrimPrefix(list, "apiVersion: v1\nitems:\n"), "kind: List")
	for name, tc := range map[string]struct {
		text    string
		batched bool
	}{
		"kubectl":                  {list, true},
		"CRLF":                     {strings.ReplaceAll(list, "\n", "\r\n"), true},
		"indented, first and last": {"items:\n  " + strings.ReplaceAll(items, "\n", "\n  "), true},
		"an alias across batches":  {"items:\n- &a {b: 1}\n" + items + "- *a\n", false},
	} {
		t.Run(name, func(t *testing.T) {
			want, err := yaml.YAMLToJSON([]byte(tc.text))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := readAll(tc.text); err != nil || len(got) != 1 || got[0] != string(want) {
				t.Errorf("got %d documents and error %v, which differ from the list parsed whole", len(got), err)
			}
			if _, batched := fromLongList(section{text: []byte(tc.text)}, newBudget(testLimit)); batched != tc.batched {
				t.Errorf("read in batches: %v, want %v", batched, tc.batched)
			}
		})
	}
}

func FuzzRead(f *testing.F) {
	f.Add("a: &a {p: 1}\nb:\n  <<: *a\n  p: 2\n---\n{\"a\": [1]} {}")
	f.Add(podList(1))
	f.Fuzz(func(t *testing.T, text string) {
		documents, _ := readAll(text) // a refusal is fine
		for _, doc := range documents {
			if !jsontext.Value(doc).IsValid(jsontext.AllowDuplicateNames(true)) {
				t.Errorf("%q is not JSON", doc)
			}
		}
	})
}

func BenchmarkReadList(b *testing.B) {
	asYAML := podList(50_000)
	asJSON, err := yaml.YAMLToJSON([]byte(asYAML))
	if err != nil {
		b.Fatal(err)
	}
	for name, text := range map[string]string{"yaml": asYAML, "json": string(asJSON)} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				for _, err := range Read(strings.NewReader(text), 1<<30) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
