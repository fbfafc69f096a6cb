package e2e

import (
	"context"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/harness"
)

// wantRefusedStart wants berth to fail within 30 s, with the phrases in its last words.
func wantRefusedStart(t *testing.T, env *harness.Env, opts harness.SchedulerOptions, phrases ...string) {
	t.Helper()
	berth, err := env.LaunchBerth(opts)
	env.Must(err)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	state, err := berth.Wait(ctx)
	env.Must(err)
	message := logLine.ReplaceAllString(berth.Log(), "")
	if state.Success() || !harness.ContainsAll(message, phrases...) {
		t.Errorf("berth ended with %v and said %q, want a failure that names %q", state, message, phrases)
	}
}

// logLine matches klog's information and warnings, among which an error is easily missed.
var logLine = regexp.MustCompile(`(?m)^[IW]\d{4} .*\n`)

// wantPlatformRule wants a running Berth to bind a pod, and by its own rules.
func wantPlatformRule(t *testing.T, env *harness.Env, opts ...harness.PodOption) {
	t.Helper()
	env.Create(harness.Node("arm", harness.Arm))
	pod := env.Pod("amd64-only", append(opts, harness.Platforms("linux/amd64"))...)
	env.WaitPending(pod, "linux/amd64")
	env.Create(harness.Node("amd"))
	env.WantOn(pod, "amd")
}

func TestVersionNamesBerthAndKubernetes(t *testing.T) {
	t.Parallel()
	cmd, err := harness.BerthCommand(t.Context(), "--version")
	if err != nil {
		t.Fatal(err)
	}
	out, err := cmd.Output()
	if want := regexp.MustCompile(`(?is)berth \S+.*Kubernetes v1\.\d+\.\d+\b`); err != nil || !want.Match(out) {
		t.Errorf("berth --version printed %q (error: %v), want a match of %s", out, err, want)
	}
}

func TestEveryStockFlagIsTaken(t *testing.T) {
	t.Parallel()
	flagsOf := func(name, flag string) []string {
		path, err := harness.Binary(name)
		if err != nil {
			t.Fatal(err)
		}
		help, err := exec.CommandContext(t.Context(), path, flag).Output()
		if err != nil {
			t.Fatal(err)
		}
		var flags []string
		for _, match := range regexp.MustCompile(`(?m)^ {2,6}(?:-\w, )?(--[a-z0-9-]+)`).FindAllStringSubmatch(string(help), -1) {
			flags = append(flags, match[1])
		}
		return flags
	}
	stock, berth := flagsOf("kube-scheduler", "--help"), flagsOf("berth", "--help-scheduler")
	if !slices.Contains(stock, "--config") {
		t.Fatalf("kube-scheduler's flags were not found in its help: %q", stock)
	}
	if missing := sets.New(stock...).Delete(berth...); len(missing) > 0 {
		t.Errorf("berth lacks %q", sets.List(missing))
	}
}

func TestBadConfigurationStopsStartUp(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	header := func(version string) string {
		return "apiVersion: kubescheduler.config.k8s.io/" + version + "\nkind: KubeSchedulerConfiguration\n"
	}
	for name, tc := range map[string]struct {
		config string
		want   []string
	}{
		"unknown field":    {header("v1beta3") + "paralelism: 4", []string{"paralelism"}},
		"bad value":        {header("v1") + "percentageOfNodesToScore: 101", []string{"percentageOfNodesToScore"}},
		"unknown plugin":   {header("v1") + "profiles: [{plugins: {multiPoint: {enabled: [{name: Birth}]}}}]", []string{"Birth"}},
		"v1beta2":          {header("v1beta2"), []string{"apiVersion", "v1beta2"}},
		"unknown argument": {harness.BerthConfig("taints: {polcy: Require}"), []string{"taints.polcy"}},
		"bad argument":     {harness.BerthConfig("taints: {policy: Always}"), []string{"taints.policy", "Require"}},
		"bad platform":     {harness.BerthConfig("images: {rules: [{match: a/*, platforms: [linux/amd46]}]}"), []string{"images.rules[0].platforms", "amd46"}},
	} {
		t.Run(name, func(t *testing.T) {
			wantRefusedStart(t, env.Sub(t), harness.SchedulerOptions{Config: tc.config}, tc.want...)
		})
	}
}

// The newest release is what every other test runs on.
func TestOlderKubernetesNeedsNoFlag(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"1.34", "1.35", "1.36"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			env := harness.Dedicated(t, harness.Options{EmulatedVersion: version})
			env.StartBerth(harness.SchedulerOptions{})
			wantPlatformRule(t, env)

			protected := env.Pod("protected", harness.On("arm"), harness.CPU("4"), harness.DoNotDisrupt)
			env.WaitBound(env.Pod("neighbour", harness.Platforms("linux/arm64"), harness.CPU("4"), harness.Priority(10)))
			env.WantOn(env.Pod("preemptor", harness.Platforms("linux/arm64"), harness.CPU("4"), harness.Priority(100)), "arm")
			if env.Gone(protected) {
				t.Error("a protected pod was preempted")
			}
		})
	}
}

func TestMissingAPIStopsStartUp(t *testing.T) {
	t.Parallel()
	env := harness.Dedicated(t, harness.Options{})
	t.Run("PodGroups", func(t *testing.T) {
		config := harness.BerthConfig("") + "  plugins: {multiPoint: {enabled: [{name: Coscheduling}]}}"
		wantRefusedStart(t, env.Sub(t), harness.SchedulerOptions{Config: config}, "podgroups")
	})
	t.Run("built in", func(t *testing.T) {
		env := harness.Dedicated(t, harness.Options{APIServerFlags: map[string]string{"runtime-config": "policy/v1=false"}})
		wantRefusedStart(t, env, harness.SchedulerOptions{}, "poddisruptionbudgets")
	})
}

// userWithout returns the kubeconfig of a user who may do all that a scheduler could
// need, except for one verb on one resource.
func userWithout(env *harness.Env, verb, resource string) string {
	_, lists, err := env.Client.Discovery().ServerGroupsAndResources()
	env.Must(err)
	name := metav1.ObjectMeta{Name: env.Namespace}
	role := &rbacv1.ClusterRole{ObjectMeta: name}
	for _, list := range lists {
		for _, served := range list.APIResources {
			verbs := []string{"get", "list", "watch", "create", "update", "patch", "delete"}
			if served.Name == resource {
				verbs = slices.DeleteFunc(verbs, func(v string) bool { return v == verb })
			}
			role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{served.Name}, Verbs: verbs})
		}
	}
	env.Create(role, &rbacv1.ClusterRoleBinding{
		ObjectMeta: name,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role.Name}},
	})
	kubeconfig, err := env.KubeconfigFor(role.Name)
	env.Must(err)
	return kubeconfig
}

func TestMissingRightStopsStartUp(t *testing.T) {
	t.Parallel()
	env := harness.Dedicated(t, harness.Options{})
	env.Create(harness.Namespace("berth-system"))
	for _, right := range []string{
		"watch pods", "watch csistoragecapacities", "watch resourceslices",
		"create pods/binding", "patch pods/status", "delete pods", "update leases",
	} {
		t.Run(right, func(t *testing.T) {
			env := env.Sub(t)
			verb, resource, _ := strings.Cut(right, " ")
			wantRefusedStart(t, env, harness.SchedulerOptions{Kubeconfig: userWithout(env, verb, resource), LeaderElect: true}, verb, resource)
		})
	}
	t.Run("none missing", func(t *testing.T) {
		env := env.Sub(t)
		env.StartBerth(harness.SchedulerOptions{Kubeconfig: userWithout(env, "", ""), LeaderElect: true})
		wantPlatformRule(t, env)
	})
}

func TestLeaderHandsOverOnSIGTERM(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	env.Must(client.IgnoreAlreadyExists(env.Objects.Create(t.Context(), harness.Namespace("berth-system"))))
	env.Create(harness.Node("node"))
	// The lease outlasts the test, so the standby can only have been handed it.
	opts := harness.SchedulerOptions{LeaderElect: true, Flags: []string{"--leader-elect-lease-duration=10m"}}
	leader := env.StartBerth(opts)
	env.WaitBound(env.Pod("before"))
	env.Get(&coordinationv1.Lease{Namespace: "berth-system", Name: "berth"})
	env.StartBerth(opts)

	signalled := time.Now()
	env.Must(leader.Signal(syscall.SIGTERM))
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	state, err := leader.Wait(ctx)
	env.Must(err)
	if !state.Success() {
		t.Errorf("the leader ended with %v, want success", state)
	}
	wantWoken(t, env, env.Pod("after"), "node")
	t.Logf("the standby bound a pod %v after the signal", time.Since(signalled))
}

func TestDefaultProfileLeavesOtherPodsAlone(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	env.Create(harness.Node("node"))
	env.StartBerth(harness.SchedulerOptions{})

	other := env.Pod("other", harness.Stock)
	env.WaitBound(env.Pod("ours"))
	if env.Get(other); other.Spec.NodeName != "" {
		t.Error("Berth bound a pod of the default scheduler")
	}
}

func TestAsTheOnlyScheduler(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	env.StartBerth(harness.SchedulerOptions{Config: `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles: [{schedulerName: default-scheduler}, {schedulerName: berth}]`})
	wantPlatformRule(t, env, harness.Stock)

	// Protection now holds against the default scheduler's pods too.
	arm := harness.Platforms("linux/arm64")
	protected := env.Pod("protected", fillsNode, arm, harness.DoNotDisrupt)
	env.WaitBound(protected)
	preemptor := env.Pod("preemptor", harness.Stock, fillsNode, arm, harness.Priority(100))
	env.WaitEvent(preemptor, "FailedScheduling", "do-not-disrupt")
	env.Update(protected, func() { delete(protected.Annotations, harness.DoNotDisruptAnnotation) })
	wantWoken(t, env, preemptor, "arm")
}
