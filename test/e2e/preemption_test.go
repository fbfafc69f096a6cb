package e2e

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/test/harness"
)

// fillsNode asks for all of a default node.
var fillsNode = harness.CPU("8")

func doNotDisruptFor(value string) harness.PodOption {
	return harness.Annotation(harness.DoNotDisruptAnnotation, value)
}

// startedAgo reports a pod as running since some time.
func startedAgo(t *testing.T, env *harness.Env, pod *v1.Pod, age time.Duration) {
	t.Helper()
	env.Must(env.PatchStatus(t.Context(), pod, v1.PodStatus{Phase: v1.PodRunning, StartTime: &metav1.Time{Time: time.Now().Add(-age)}}))
}

// Each case has two full nodes. The claimant has the lower priority, so stock would evict it.
func TestPreemptionSparesOnlyProtectedPods(t *testing.T) {
	t.Parallel()
	const (
		spark   = "protection: {podSelectors: [{matchLabels: {spark-role: driver}}]}"
		trusted = "protection: {namespaceSelector: {matchLabels: {trusted: 'yes'}}}"
	)
	critical := func(pod *v1.Pod) { pod.Spec.PriorityClassName, pod.Spec.Priority = "system-cluster-critical", nil }
	for name, tc := range map[string]struct {
		claimant, preemptor podOptions
		args                string
		namespaceLabels     map[string]string
		wantSpared          bool
	}{
		"no claim":                {},
		"do-not-disrupt":          {claimant: podOptions{harness.DoNotDisrupt}, wantSpared: true},
		"duration that runs":      {claimant: podOptions{doNotDisruptFor("2h")}, wantSpared: true},
		"duration that ran out":   {claimant: podOptions{doNotDisruptFor("30m")}},
		"value Karpenter skips":   {claimant: podOptions{doNotDisruptFor("True")}},
		"serving":                 {claimant: podOptions{harness.Annotation(harness.ServingAnnotation, "true")}, wantSpared: true},
		"submitter":               {claimant: podOptions{harness.Submitter}, wantSpared: true},
		"submitter that opts out": {claimant: podOptions{harness.Submitter, doNotDisruptFor("false")}},
		"Ray head":                {claimant: podOptions{harness.RayHead}, wantSpared: true},
		"plain Job":               {claimant: podOptions{harness.OfJob}},
		"negative priority":       {claimant: podOptions{harness.DoNotDisrupt, harness.Priority(-10)}},
		"pod selector":            {claimant: podOptions{harness.Label("spark-role", "driver")}, args: spark, wantSpared: true},
		"outside pod selector":    {claimant: podOptions{harness.Label("spark-role", "executor")}, args: spark},
		"trusted namespace":       {claimant: podOptions{harness.DoNotDisrupt}, args: trusted, namespaceLabels: map[string]string{"trusted": "yes"}, wantSpared: true},
		"other namespace":         {claimant: podOptions{harness.DoNotDisrupt}, args: trusted},
		"critical preemptor":      {claimant: podOptions{harness.DoNotDisrupt}, preemptor: podOptions{critical}},
		"at overridePriority":     {claimant: podOptions{harness.DoNotDisrupt}, args: "protection: {overridePriority: 100}"},
		"below overridePriority":  {claimant: podOptions{harness.DoNotDisrupt}, args: "protection: {overridePriority: 101}", wantSpared: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.Shared(t)
			namespace := harness.Namespace(env.Namespace)
			env.Update(namespace, func() { namespace.Labels = tc.namespaceLabels })
			env.Create(harness.Node("claimed"), harness.Node("other"))
			claimant := env.Pod("claimant", append(tc.claimant, fillsNode, harness.On("claimed"))...)
			startedAgo(t, env, claimant, time.Hour)
			other := env.Pod("other", fillsNode, harness.On("other"), harness.Priority(10))
			env.StartBerth(withArgs(tc.args))

			node := env.WaitBound(env.Pod("preemptor", append(podOptions{fillsNode, harness.Priority(100)}, tc.preemptor...)...))
			if env.Gone(claimant) == tc.wantSpared || env.Gone(other) != tc.wantSpared {
				t.Errorf("the preemptor took node %s; claimant evicted: %t, other evicted: %t; want claimant spared: %t",
					node, env.Gone(claimant), env.Gone(other), tc.wantSpared)
			}
		})
	}
}

func TestPreemptionTakesTheNeighbourOfAProtectedPod(t *testing.T) {
	t.Parallel()
	for name, plugins := range map[string]string{
		"default profile":          "{}",
		"preemption listed itself": "{multiPoint: {disabled: [{name: DefaultPreemption}]}, postFilter: {enabled: [{name: DefaultPreemption}]}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.Shared(t)
			env.Create(harness.Node("node"))
			protected := env.Pod("protected", harness.On("node"), harness.CPU("4"), harness.DoNotDisrupt)
			neighbour := env.Pod("neighbour", harness.On("node"), harness.CPU("4"), harness.Priority(10))
			env.StartBerth(harness.SchedulerOptions{Config: harness.BerthConfig("") + "  plugins: " + plugins})

			env.WantOn(env.Pod("preemptor", harness.CPU("4"), harness.Priority(100)), "node")
			if env.Gone(protected) || !env.Gone(neighbour) {
				t.Errorf("protected evicted: %t, neighbour evicted: %t; want only the neighbour", env.Gone(protected), env.Gone(neighbour))
			}
		})
	}
}

func TestPreemptionFreesOnlyNodesOfThePodsPlatform(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	env.Create(harness.Node("amd"), harness.Node("arm", harness.Arm))
	env.Pod("on-amd", fillsNode, harness.On("amd"), harness.Priority(10))
	cheaper := env.Pod("on-arm", fillsNode, harness.On("arm"))
	env.StartBerth(harness.SchedulerOptions{})

	env.WantOn(env.Pod("preemptor", fillsNode, harness.Priority(100), harness.Platforms("linux/amd64")), "amd")
	if env.Gone(cheaper) {
		t.Error("a pod was evicted from a node that the preemptor cannot run on")
	}
}

func TestEndOfProtectionWakesThePreemptor(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		claim       harness.PodOption
		args        string
		wantMessage string
		end         func(*harness.Env, *v1.Pod)
	}{
		"annotation removed": {harness.DoNotDisrupt, "", "do-not-disrupt", func(env *harness.Env, pod *v1.Pod) {
			env.Update(pod, func() { delete(pod.Annotations, harness.DoNotDisruptAnnotation) })
		}},
		"serving ended": {harness.Annotation(harness.ServingAnnotation, "true"), "", "pod-group-serving", func(env *harness.Env, pod *v1.Pod) {
			env.Update(pod, func() { pod.Annotations[harness.ServingAnnotation] = "false" })
		}},
		"submitter opts out": {harness.Submitter, "", "submitter", func(env *harness.Env, pod *v1.Pod) {
			env.Update(pod, func() { doNotDisruptFor("false")(pod) })
		}},
		"label removed": {harness.Label("role", "driver"), "protection: {podSelectors: [{matchLabels: {role: driver}}]}", "podSelectors",
			func(env *harness.Env, pod *v1.Pod) { env.Update(pod, func() { pod.Labels = nil }) }},
		"namespace loses its right": {harness.DoNotDisrupt, "protection: {namespaceSelector: {matchExpressions: [{key: barred, operator: DoesNotExist}]}}", "do-not-disrupt",
			func(env *harness.Env, _ *v1.Pod) {
				namespace := harness.Namespace(env.Namespace)
				env.Update(namespace, func() { namespace.Labels["barred"] = "yes" })
			}},
		// The clock starts with the pod, and then nothing but time passes.
		"duration runs out": {doNotDisruptFor("3s"), "", "do-not-disrupt", func(env *harness.Env, pod *v1.Pod) { env.MarkReady(pod) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.Shared(t)
			env.Create(harness.Node("node"))
			victim := env.Pod("victim", fillsNode, harness.On("node"), tc.claim)
			env.StartBerth(withArgs(tc.args))

			preemptor := env.Pod("preemptor", fillsNode, harness.Priority(100))
			env.WaitEvent(preemptor, "FailedScheduling", tc.wantMessage)
			if env.Gone(victim) {
				t.Fatal("the victim was evicted while protected")
			}
			tc.end(env, victim)
			wantWoken(t, env, preemptor, "node")
		})
	}
}

func TestProtectionLastsItsWholeDuration(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	env.Create(harness.Node("node"))
	env.StartBerth(harness.SchedulerOptions{})
	victim := env.Pod("victim", fillsNode, doNotDisruptFor("4s"))
	env.WaitBound(victim)
	env.MarkReady(victim)
	env.Get(victim)

	wantWoken(t, env, env.Pod("preemptor", fillsNode, harness.Priority(100)), "node")
	if age := time.Since(victim.Status.StartTime.Time); age < 4*time.Second {
		t.Errorf("the victim was evicted after %v of its 4s", age)
	}
}

func TestMistypedDoNotDisruptIsWarnedOf(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	env.Create(harness.Node("node"))
	env.StartBerth(harness.SchedulerOptions{})

	valid := env.Pod("valid", doNotDisruptFor("1h30m"))
	env.WaitEvent(valid, "Scheduled")
	for name, value := range map[string]string{"capital": "True", "days": "1d"} {
		pod := env.Pod(name, doNotDisruptFor(value))
		env.WaitEvent(pod, "Warning", harness.DoNotDisruptAnnotation, "true", "duration")
		env.WantOn(pod, "node")
	}
	events, err := env.Events(t.Context(), valid)
	env.Must(err)
	for _, event := range events {
		if event.Type == v1.EventTypeWarning {
			t.Errorf("a valid duration drew a warning: %s", event.Message)
		}
	}
}
