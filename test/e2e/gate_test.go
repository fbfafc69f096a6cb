package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/fakeregistry"
	"github.com/berth-scheduler/berth/test/harness"
)

const kueueGate = "kueue.x-k8s.io/admission"

func gatedByKueue(pod *v1.Pod) {
	pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, v1.PodSchedulingGate{Name: kueueGate})
}

// inEitherZone requires one of two zones, a term each, and prefers the first.
func inEitherZone(pod *v1.Pod) {
	zone := func(name string) v1.NodeSelectorTerm {
		return v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: v1.LabelTopologyZone, Operator: v1.NodeSelectorOpIn, Values: []string{name}}}}
	}
	pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution:  &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{zone("a"), zone("b")}},
		PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{Weight: 1, Preference: zone("a")}},
	}}
}

// waitUngated waits until Berth's gate is lifted, and reads the pod afresh.
func waitUngated(env *harness.Env, pod *v1.Pod) {
	env.Eventually("the gate of "+pod.Name+" to be lifted", func() error {
		if env.Get(pod); slices.Contains(gatesOf(pod), harness.PlatformGate) {
			return errors.New("it is still there")
		}
		return nil
	})
}

func gatesOf(pod *v1.Pod) (names []string) {
	for _, gate := range pod.Spec.SchedulingGates {
		names = append(names, gate.Name)
	}
	return names
}

// gateTerms gives the values of each required term, as in "linux amd64,arm64".
func gateTerms(pod *v1.Pod) (terms []string) {
	if pod.Spec.Affinity == nil {
		return nil
	}
	for _, term := range pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		var values []string
		for _, expression := range term.MatchExpressions {
			values = append(values, strings.Join(expression.Values, ","))
		}
		terms = append(terms, strings.Join(values, " "))
	}
	return terms
}

func TestGate(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	registry, silent := fakeregistry.Start(fakeregistry.Options{}), fakeregistry.Start(fakeregistry.Options{})
	t.Cleanup(registry.Close)
	t.Cleanup(silent.Close)
	silent.SetFault(fakeregistry.Hang)
	amd, arm := registry.Push("amd:1", "linux/amd64"), registry.Push("arm:1", "linux/arm64")
	mixed := registry.Push("mixed:1", "linux/arm64", "windows/amd64")

	env.Create(harness.Node("amd"), harness.Node("arm", harness.Arm), harness.Node("windows", harness.Platform("windows", "amd64")))
	early := env.Pod("early", harness.Gated, harness.Image(arm))
	berth := env.StartBerth(harness.SchedulerOptions{Config: harness.BerthConfig(fmt.Sprintf(
		`images: {unknown: Assume, assume: [linux/amd64], registries: [{host: %q, plainHTTP: true}, {host: %q, plainHTTP: true}]}`, registry.Host(), silent.Host()))})
	env.StartStock(harness.SchedulerOptions{})

	t.Run("a pod from before the start is placed", func(t *testing.T) { env.Sub(t).WantOn(early, "arm") })
	t.Run("writes only what was stated", func(t *testing.T) {
		env := env.Sub(t)
		want := map[*v1.Pod][]string{
			env.Pod("registry", harness.Gated, harness.Image(amd)):                                           {"linux amd64"},
			env.Pod("annotation", harness.Gated, harness.Platforms("linux/amd64,linux/arm64")):               {"linux amd64,arm64"},
			env.Pod("own-terms", harness.Gated, harness.Image(arm), inEitherZone):                            {"a linux arm64", "b linux arm64"},
			env.Pod("known-half", harness.Gated, harness.Image(silent.Ref("app:1")), harness.InitImage(amd)): {"linux amd64"},
			env.Pod("assumed-at-deadline", harness.Gated, harness.Image(silent.Ref("app:1"))):                nil,
			env.Pod("nothing-in-common", harness.Gated, harness.Image(amd), harness.InitImage(arm)):          nil,
			env.Pod("bad-annotation", harness.Gated, harness.Platforms("linux/amd46")):                       nil,
			env.Pod("any", harness.Gated): nil,
		}
		for pod, terms := range want {
			waitUngated(env, pod)
			if diff := cmp.Diff(terms, gateTerms(pod)); diff != "" {
				t.Errorf("%s (-want +got):\n%s", pod.Name, diff)
			}
		}
	})
	t.Run("leaves other gates and preferences", func(t *testing.T) {
		env := env.Sub(t)
		pod := env.Pod("queued", gatedByKueue, harness.Gated, harness.Image(amd), inEitherZone)
		waitUngated(env, pod)
		preferred := pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		if !slices.Equal(gatesOf(pod), []string{kueueGate}) || len(preferred) != 1 {
			t.Errorf("gates are %v and preferred terms %v", gatesOf(pod), preferred)
		}
	})
	t.Run("stock takes exactly the nodes that can run the image", func(t *testing.T) {
		stockTakesExactly(env.Sub(t), map[string][]string{amd: {"amd"}, arm: {"arm"}, mixed: {"arm", "windows"}})
	})
	t.Run("lifts where admission refuses the affinity", func(t *testing.T) {
		env := env.Sub(t)
		defer forbidAffinity(t, env)()
		pod := env.Pod("plain", harness.Gated, harness.Image(arm))
		env.WantOn(pod, "arm")
	})
	t.Run("counts", func(t *testing.T) {
		env.Sub(t).Eventually("the gate's metrics", func() error {
			metrics, err := berth.Metrics(t.Context())
			narrowed, unchanged := metrics.Sum("berth_gate_lifted_total", "result", "narrowed"), metrics.Sum("berth_gate_lifted_total", "result", "unchanged")
			if gated := metrics.Sum("berth_gated_pods"); err == nil && (narrowed != 15 || unchanged != 5 || gated != 0) {
				return fmt.Errorf("%v narrowed, %v unchanged, %v gated", narrowed, unchanged, gated)
			}
			return err
		})
	})
}

// stockTakesExactly offers kube-scheduler each image on each node, and wants it bound only where it runs.
func stockTakesExactly(env *harness.Env, runsOn map[string][]string) {
	n := 0
	for image, nodes := range runsOn {
		for _, node := range []string{"amd", "arm", "windows"} {
			n++
			pod := env.Pod(fmt.Sprint("pod-", n), harness.Gated, harness.Stock, harness.Image(image), harness.Selects(v1.LabelHostname, node))
			if slices.Contains(nodes, node) {
				env.WantOn(pod, node)
			} else {
				env.WaitPending(pod, "3 node(s) didn't match Pod's node affinity/selector")
			}
		}
	}
}

// forbidAffinity makes the API server refuse pods with an affinity in the test's namespace.
func forbidAffinity(t *testing.T, env *harness.Env) (undo func()) {
	name := metav1.ObjectMeta{Name: env.Namespace}
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{v1.LabelMetadataName: env.Namespace}},
			ResourceRules: []admissionv1.NamedRuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				APIGroups:  []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"},
			}},
		},
		Validations: []admissionv1.Validation{{Expression: "!has(object.spec.affinity)"}},
	}}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: policy.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	env.Must(env.Cluster.Create(t.Context(), policy, binding))
	env.Eventually("the policy to take effect", func() error {
		if env.Objects.Create(t.Context(), harness.Pod("probe", harness.In(env.Namespace), inEitherZone), client.DryRunAll) == nil {
			return errors.New("a pod with an affinity is accepted")
		}
		return nil
	})
	return func() {
		env.Remove(binding)
		env.Remove(policy)
	}
}

func TestUngate(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	first := env.Pod("first", harness.Gated, harness.Platforms("linux/amd64"))
	second := env.Sub(t).Pod("second", gatedByKueue, harness.Gated)
	env.Pod("queued", gatedByKueue)
	nobody, err := env.KubeconfigFor("nobody")
	env.Must(err)

	both, none := []string{kueueGate, harness.PlatformGate}, []string(nil)
	steps := []struct {
		args  []string
		exit  int
		says  []string
		gates [2][]string
	}{
		{[]string{"--kubeconfig", nobody}, 2, []string{`cannot list resource "pods"`}, [2][]string{both[1:], both}},
		{[]string{"--dry-run"}, 0, []string{"/first would be ungated", "/second would be ungated"}, [2][]string{both[1:], both}},
		{[]string{"-n", first.Namespace}, 0, []string{"/first ungated"}, [2][]string{none, both}},
		{nil, 0, []string{"/second ungated"}, [2][]string{none, both[:1]}},
		{nil, 0, []string{"No pod has the gate"}, [2][]string{none, both[:1]}},
	}
	for _, step := range steps {
		cmd, err := harness.BerthCommand(t.Context(), append([]string{"ungate", "--kubeconfig", env.Kubeconfig}, step.args...)...)
		env.Must(err)
		output, _ := cmd.CombinedOutput()
		if exit := cmd.ProcessState.ExitCode(); exit != step.exit || !harness.ContainsAll(string(output), step.says...) {
			t.Fatalf("ungate %v exits %d with:\n%s\nwant %d and %q", step.args, exit, output, step.exit, step.says)
		}
		env.Get(first)
		env.Get(second)
		if diff := cmp.Diff(step.gates, [2][]string{gatesOf(first), gatesOf(second)}); diff != "" || first.Spec.Affinity != nil {
			t.Fatalf("after ungate %v, the affinity is %v and the gates (-want +got):\n%s", step.args, first.Spec.Affinity, diff)
		}
	}
}
