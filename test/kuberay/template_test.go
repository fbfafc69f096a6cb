//go:build kuberay

package kuberay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/test/harness"
	"github.com/berth-scheduler/berth/test/install"
)

const (
	defaultResources = `requests: {cpu: 500m, memory: 200Mi}, limits: {cpu: "1", memory: 1Gi}`
	defaultSpec      = `spec: {restartPolicy: Never, containers: [{name: ray-job-submitter, image: head, resources: {` + defaultResources + `}}]}`
)

// step is one kubectl apply: the head's image, the submitterPodTemplate, and what should be stored.
type step struct{ head, template, want string }

func submitter(fields string) string {
	return `{spec: {containers: [{name: ray-job-submitter, ` + fields + `}]}}`
}

func completed(fields string) string {
	return `{spec: {restartPolicy: Never, containers: [{name: ray-job-submitter, ` + fields + `}]}}`
}

var templateTests = map[string][]step{
	"empty":      {{"head", `{}`, `{` + defaultSpec + `}`}},
	"annotation": {{"head", `{metadata: {annotations: {a: b}}}`, `{metadata: {annotations: {a: b}}, ` + defaultSpec + `}`}},
	"complete": {{"head", `{spec: {restartPolicy: OnFailure, containers: [{name: mine, image: mine}]}}`,
		`{spec: {restartPolicy: OnFailure, containers: [{name: mine, image: mine}]}}`}},
	"one-resource": {{"head", submitter(`resources: {requests: {cpu: 2}}`),
		completed(`image: head, resources: {requests: {cpu: 2, memory: 200Mi}, limits: {memory: 1Gi}}`)}},
	"claims": {{"head",
		`{spec: {resourceClaims: [{name: a, resourceClaimName: one}, {name: b, resourceClaimTemplateName: two}],
			containers: [{name: mine, resources: {claims: [{name: a}, {name: b, request: r}]}}, {name: side, image: side}]}}`,
		`{spec: {restartPolicy: Never, resourceClaims: [{name: a, resourceClaimName: one}, {name: b, resourceClaimTemplateName: two}],
			containers: [{name: mine, image: head, resources: {claims: [{name: a}, {name: b, request: r}], ` + defaultResources + `}}, {name: side, image: side}]}}`}},
	"follows-the-head": {
		{"old", `{spec: {}}`, completed(`image: old, resources: {` + defaultResources + `}`)},
		{"new", `{spec: {}}`, completed(`image: new, resources: {` + defaultResources + `}`)},
	},
	"own-image-later": {
		{"old", submitter(`resources: {` + defaultResources + `}`), completed(`image: old, resources: {` + defaultResources + `}`)},
		{"new", submitter(`image: mine, resources: {` + defaultResources + `}`), completed(`image: mine, resources: {` + defaultResources + `}`)},
	},
	"outgrows-the-limit": {
		{"head", `{}`, `{` + defaultSpec + `}`},
		{"head", submitter(`resources: {requests: {cpu: 2}}`), completed(`image: head, resources: {requests: {cpu: 2, memory: 200Mi}, limits: {memory: 1Gi}}`)},
	},
	"undercuts-the-request": {
		{"head", `{}`, `{` + defaultSpec + `}`},
		{"head", submitter(`resources: {limits: {memory: 100Mi}}`), completed(`image: head, resources: {requests: {cpu: 500m}, limits: {cpu: "1", memory: 100Mi}}`)},
	},
}

func TestPartialTemplates(t *testing.T) {
	t.Parallel()
	env := newCluster(t, "")
	for name, steps := range templateTests {
		for _, serverSide := range []bool{false, true} {
			name := fmt.Sprintf("%s-%t", name, serverSide)
			t.Run(name, func(t *testing.T) {
				for _, step := range steps {
					manifest := rayJob(name, step.head, "submitterPodTemplate: "+strings.ReplaceAll(step.template, "\n\t\t\t", " "))
					for range 2 {
						if err := install.Apply(t, env, manifest, serverSide); err != nil {
							t.Fatal(err)
						}
						wantTemplate(t, getRayJob(env, name), step.want)
					}
				}
			})
		}
	}
	t.Run("nameless container", func(t *testing.T) {
		env.Must(install.Apply(t, env, rayJob("nameless", "head", `submitterPodTemplate: {spec: {containers: [{resources: {}}]}}`), false))
		wantTemplate(t, getRayJob(env, "nameless"), `{`+defaultSpec+`}`)
	})
	t.Run("refusals", func(t *testing.T) { testRefusals(t, env) })
}

func wantTemplate(t *testing.T, rayJob *unstructured.Unstructured, text string) {
	t.Helper()
	want, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "\t", " ")))
	if err != nil {
		t.Fatal(err)
	}
	template, _, err := unstructured.NestedMap(rayJob.Object, "spec", "submitterPodTemplate")
	if err != nil {
		t.Fatal(err)
	}
	got, err := (&unstructured.Unstructured{Object: template}).MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), strings.TrimSpace(string(got))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// testRefusals wants a message for each template that would leave its RayJob hanging, but lets an old one be edited.
func testRefusals(t *testing.T, env *harness.Env) {
	for spec, message := range map[string]string{
		"clusterSelector: {ray.io/cluster: shared}\n  submitterPodTemplate: {}":       "set an image for container ray-job-submitter",
		`submitterPodTemplate: {spec: {containers: [{name: first}, {name: second}]}}`: "set an image for container second",
		`submitterPodTemplate: ` + submitter(`resources: {claims: [{name: gpu}]}`):    "add gpu to spec.submitterPodTemplate.spec.resourceClaims",
	} {
		env.Eventually("a refusal with "+message, func() error {
			object := install.Objects(t, rayJob("refused", "head", spec))[0]
			object.SetNamespace(env.Namespace)
			if err := env.Objects.Create(t.Context(), object, client.DryRunAll); !strings.Contains(fmt.Sprint(err), message) {
				return fmt.Errorf("got %s", fmt.Sprint(err))
			}
			return nil
		})
	}

	later := env.Sub(t)
	later.Must(install.Apply(t, later, rayJob("old", "head", `submitterPodTemplate: `+completed(`image: mine, resources: {claims: [{name: gpu}]}`)), false))
	install.Route(t, later, "jobs")
	old := getRayJob(later, "old")
	later.Update(old, func() { old.SetLabels(map[string]string{"edited": "yes"}) })
}
