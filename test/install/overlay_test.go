package install

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/test/harness"
)

// overlay is the part of a pod that the job.* and submitter.* values reach.
type overlay struct {
	Labels           map[string]string         `json:"labels,omitempty"`
	Annotations      map[string]string         `json:"annotations,omitempty"`
	NodeSelector     map[string]string         `json:"nodeSelector,omitempty"`
	Affinity         *v1.Affinity              `json:"affinity,omitempty"`
	Tolerations      []v1.Toleration           `json:"tolerations,omitempty"`
	ImagePullSecrets []v1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
}

func parseOverlay(t *testing.T, text string) (o overlay) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &o); err != nil {
		t.Fatal(err)
	}
	return o
}

// admit gives a pod of some kind the fields that o holds, and returns them as admitted.
func (o overlay) admit(t *testing.T, env *harness.Env, kind harness.PodOption) (overlay, error) {
	pod := harness.Pod("pod", harness.Stock, kind)
	spec := &pod.Spec
	for i := range pod.OwnerReferences {
		pod.OwnerReferences[i].Name = "train"
	}
	pod.Labels, pod.Annotations = o.Labels, o.Annotations
	spec.NodeSelector, spec.Affinity, spec.Tolerations, spec.ImagePullSecrets = o.NodeSelector, o.Affinity, o.Tolerations, o.ImagePullSecrets
	pod, err := Admit(t, env, pod)
	spec = &pod.Spec
	return overlay{pod.Labels, pod.Annotations, spec.NodeSelector, spec.Affinity, spec.Tolerations, spec.ImagePullSecrets}, err
}

const (
	notReady    = `{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: %d}`
	unreachable = `{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}`
	rayLabel    = `ray.io/originated-from-cr-name: train`
	protected   = `karpenter.sh/do-not-disrupt: "true"`
)

var defaultTolerations = fmt.Sprintf(notReady, 300) + ", " + unreachable

func term(expressions ...string) string {
	return `{matchExpressions: [` + strings.Join(expressions, ", ") + `]}`
}

func preferred(terms ...string) string {
	return `affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 5, preference: ` +
		strings.Join(terms, `}, {weight: 5, preference: `) + `}]}}`
}

func apart(terms string) string {
	return `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [` + terms + `]}}`
}

type overlayCase struct {
	name      string
	kind      harness.PodOption
	pod, want string
}

// overlayTests holds chart values, and what they make of pods. A want with no tolerations has the API server's two.
var overlayTests = []struct {
	values string
	cases  []overlayCase
}{{
	values: `
job: {labels: {team: batch, a/b: c}, annotations: {note: job}, nodeSelector: {pool: batch}, imagePullSecrets: [{name: shared}]}
submitter: {annotations: {note: submitter}, nodeSelector: {pool: small}, imagePullSecrets: [{name: ray}, {name: shared}]}`,
	cases: []overlayCase{
		{"Job pod", harness.OfJob, ``,
			`{labels: {team: batch, a/b: c}, annotations: {note: job}, nodeSelector: {pool: batch}, imagePullSecrets: [{name: shared}]}`},
		{"the pod wins", harness.OfJob,
			`{labels: {team: ""}, annotations: {note: mine}, nodeSelector: {pool: gpu}, imagePullSecrets: [{name: shared}, {name: mine}]}`,
			`{labels: {team: "", a/b: c}, annotations: {note: mine}, nodeSelector: {pool: gpu}, imagePullSecrets: [{name: shared}, {name: mine}]}`},
		{"the pod's affinity beats a selector", harness.OfJob, required(term(in("pool", "gpu"))),
			`{labels: {team: batch, a/b: c}, annotations: {note: job}, imagePullSecrets: [{name: shared}], ` + required(term(in("pool", "gpu"))) + `}`},
		{"Ray worker", harness.RayHead, `labels: {ray.io/node-type: worker}`,
			`{labels: {ray.io/node-type: worker, team: batch, a/b: c}, annotations: {note: job}, nodeSelector: {pool: batch}, imagePullSecrets: [{name: shared}]}`},
		{"submitter beats job", harness.Submitter, ``,
			`{labels: {team: batch, a/b: c, ` + rayLabel + `}, annotations: {note: submitter, ` + protected + `}, nodeSelector: {pool: small}, imagePullSecrets: [{name: ray}, {name: shared}]}`},
		{"not a job", with(`spec: {schedulerName: berth}`), ``, ``},
		{"not Berth's", func(pod *v1.Pod) { harness.Submitter(pod); pod.Spec.SchedulerName = "other" }, ``, ``},
	},
}, {
	values: `job: {tolerations: [{key: dedicated, value: batch}, {key: spot, operator: Exists, effect: NoExecute, tolerationSeconds: 9}, ` + fmt.Sprintf(notReady, 900) + `]}`,
	cases: []overlayCase{
		{"the server's default gives way", harness.OfJob, ``,
			`tolerations: [` + unreachable + `, {key: dedicated, value: batch}, {key: spot, operator: Exists, effect: NoExecute, tolerationSeconds: 9}, ` + fmt.Sprintf(notReady, 900) + `]`},
		{"no duplicates, and the pod's seconds stay", harness.OfJob,
			`tolerations: [{key: dedicated, operator: Equal, value: batch}, {key: spot, operator: Exists, effect: NoExecute}, ` + fmt.Sprintf(notReady, 10) + `]`,
			`tolerations: [{key: dedicated, operator: Equal, value: batch}, {key: spot, operator: Exists, effect: NoExecute}, ` + fmt.Sprintf(notReady, 10) + `, ` + unreachable + `]`},
		{"another value is another toleration", harness.OfJob, `tolerations: [{key: dedicated, value: ml}]`,
			`tolerations: [{key: dedicated, value: ml}, ` + unreachable + `, {key: dedicated, value: batch}, {key: spot, operator: Exists, effect: NoExecute, tolerationSeconds: 9}, ` + fmt.Sprintf(notReady, 900) + `]`},
	},
}, {
	values: `
job: {` + required(term(in("pool", "a"), in("disk", "ssd"))+", "+term(in("pool", "b"))) + `}
submitter: {nodeSelector: {pool: small}}`,
	cases: []overlayCase{
		{"required affinity", harness.OfJob, ``, required(term(in("pool", "a"), in("disk", "ssd")) + ", " + term(in("pool", "b")))},
		{"both must hold", harness.OfJob, required(term(in("zone", "z"))),
			required(term(in("zone", "z"), in("pool", "a"), in("disk", "ssd")) + ", " + term(in("zone", "z"), in("pool", "b")))},
		{"fields survive", harness.OfJob, required(`{matchFields: [` + in("metadata.name", "node") + `], matchExpressions: [` + in("disk", "hdd") + `]}`),
			required(`{matchFields: [` + in("metadata.name", "node") + `], matchExpressions: [` + in("disk", "hdd") + `, ` + in("pool", "a") + `]}, ` +
				`{matchFields: [` + in("metadata.name", "node") + `], matchExpressions: [` + in("disk", "hdd") + `, ` + in("pool", "b") + `]}`)},
		{"the pod's key wins", harness.OfJob, required(term(in("pool", "gpu"))), required(term(in("pool", "gpu")))},
		{"submitter's selector beats job's affinity", harness.Submitter, `annotations: {karpenter.sh/do-not-disrupt: "false"}`,
			`{labels: {` + rayLabel + `}, annotations: {karpenter.sh/do-not-disrupt: "false"}, nodeSelector: {pool: small}, affinity: {nodeAffinity: {}}}`},
	},
}, {
	values: `job: {` + preferred(term(in("pool", "a")), term(in("disk", "ssd"))) + `}`,
	cases: []overlayCase{
		{"preferences", harness.OfJob, ``, preferred(term(in("pool", "a")), term(in("disk", "ssd")))},
		{"the pod's preference wins", harness.OfJob, preferred(term(in("pool", "b"))), preferred(term(in("pool", "b")), term(in("disk", "ssd")))},
	},
}, {
	values: `
job: {` + apart(`{topologyKey: zone, namespaces: [], labelSelector: {matchLabels: {}}}, {topologyKey: host, labelSelector: {matchLabels: {app: db}}}`) + `}
submitter: {annotations: {karpenter.sh/do-not-disrupt: null}}`,
	cases: []overlayCase{
		{"pod terms, without duplicates", harness.OfJob, apart(`{topologyKey: host, labelSelector: {matchLabels: {app: db}}}`),
			apart(`{topologyKey: host, labelSelector: {matchLabels: {app: db}}}, {topologyKey: zone, labelSelector: {}}`)},
		{"protection turned off", harness.Submitter, ``,
			`{labels: {` + rayLabel + `}, ` + apart(`{topologyKey: zone, labelSelector: {}}, {topologyKey: host, labelSelector: {matchLabels: {app: db}}}`) + `}`},
	},
}}

// wantOverlay polls, since the API server takes a moment to load a changed policy.
func wantOverlay(t *testing.T, env *harness.Env, kind harness.PodOption, pod, want overlay) {
	t.Helper()
	if want.Tolerations == nil {
		want.Tolerations = parseOverlay(t, `tolerations: [`+defaultTolerations+`]`).Tolerations
	}
	err := harness.Poll(t.Context(), "the overlay", func() error {
		got, err := pod.admit(t, env, kind)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err == nil && diff != "" {
			return fmt.Errorf("(-want +got):\n%s", diff)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestOverlays(t *testing.T) {
	t.Parallel()
	env := harness.Dedicated(t, harness.Options{})
	for _, test := range overlayTests {
		Install(t, env, test.values)
		for _, c := range test.cases {
			t.Run(c.name, func(t *testing.T) { wantOverlay(t, env, c.kind, parseOverlay(t, c.pod), parseOverlay(t, c.want)) })
		}
	}
	t.Run("empty maps and lists", func(t *testing.T) { testEmptyFields(t, env.Sub(t)) })
	t.Run("text stays text", func(t *testing.T) { testTextStaysText(t, env.Sub(t)) })
	t.Run("required affinity is a conjunction", func(t *testing.T) { testConjunction(t, env.Sub(t)) })
}

// testEmptyFields sends what Go's types would leave out, and charts often write.
func testEmptyFields(t *testing.T, env *harness.Env) {
	text := `{labels: {a: b}, annotations: {a: b}, nodeSelector: {a: b}, imagePullSecrets: [{name: a}], ` + preferred(term(in("a", "b"))) + `}`
	Install(t, env, `job: `+text)
	wantOverlay(t, env, harness.OfJob, overlay{}, parseOverlay(t, text))
	pod := Objects(t, `
apiVersion: v1
kind: Pod
metadata: {name: pod, labels: {}, annotations: {}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: j, uid: u, controller: true}]}
spec:
  containers: [{name: main, image: app, env: []}]
  nodeSelector: {}
  imagePullSecrets: []
  schedulingGates: []
  affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: []}}`)[0]
	env.Create(pod)
	if pod.GetLabels()["a"] != "b" {
		t.Errorf("got labels %v", pod.GetLabels())
	}
}

func testTextStaysText(t *testing.T, env *harness.Env) {
	pieces := []string{
		`"`, `'`, `\`, `\n`, "\n", "\r\n", "\t", "\n---\n", `'''`, `"""`, `") + object.metadata.name + ("`, "{{ .Release.Name }}",
		"<no value>", "# ", ": ", "%s", "${x}", "~1", "\x00", "\a", "\u2028", "é", "😀", " ", "true", "null", "010",
	}
	texts := map[string]string{"empty": "", "all": strings.Join(pieces, "")}
	random := rand.New(rand.NewPCG(1, 1))
	for i, piece := range pieces {
		texts[fmt.Sprint("example.com/one-", i)] = piece
		for range 6 {
			texts[fmt.Sprint("mix-", i)] += pieces[random.IntN(len(pieces))]
		}
	}
	values, err := json.Marshal(map[string]overlay{"job": {Annotations: texts}})
	env.Must(err)
	Install(t, env, string(values))
	wantOverlay(t, env, harness.OfJob, overlay{}, overlay{Annotations: texts})
}

// testConjunction gives pods random terms on keys of their own, and wants a node to suit the
// admitted pod exactly when it suits both the pod and the overlay.
func testConjunction(t *testing.T, env *harness.Env) {
	text := required(term(in("a", "v")) + ", " + term(in("b", "v"), `{key: c, operator: DoesNotExist}`))
	values := parseOverlay(t, text)
	Install(t, env, `job: {`+text+`}`)
	wantOverlay(t, env, harness.OfJob, overlay{}, values)

	random := rand.New(rand.NewPCG(2, 2))
	for range 25 {
		terms := make([]string, 1+random.IntN(3))
		for i := range terms {
			expressions := make([]string, random.IntN(3))
			for j := range expressions {
				expressions[j] = fmt.Sprintf(`{key: %c, operator: %s, values: [v]}`, 'd'+random.IntN(3), []string{"In", "NotIn"}[random.IntN(2)])
			}
			terms[i] = term(expressions...)
		}
		pod := parseOverlay(t, required(strings.Join(terms, ", ")))
		got, err := pod.admit(t, env, harness.OfJob)
		env.Must(err)
		for bits := range 1 << 6 {
			if want := pod.suits(bits) && values.suits(bits); got.suits(bits) != want {
				t.Fatalf("terms %v became %v, which should give %t on node %06b", terms, got.Affinity, want, bits)
			}
		}
	}
}

// suits reports whether the affinity allows a node that has label a if bit 0 is set, b for bit 1, and so on.
func (o overlay) suits(bits int) bool {
	node := &v1.Node{Labels: map[string]string{}}
	for i, key := range "abcdef" {
		if bits&(1<<i) != 0 {
			node.Labels[string(key)] = "v"
		}
	}
	matches, _ := nodeaffinity.NewRequiredNodeAffinity(nil, o.Affinity).Match(node) // The API server has validated the terms.
	return matches
}
