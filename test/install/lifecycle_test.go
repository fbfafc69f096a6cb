package install

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/test/harness"
)

func TestInstallUpgradeUninstall(t *testing.T) {
	t.Parallel()
	env := harness.Dedicated(t, harness.Options{})
	env.Create(harness.Node("amd64", harness.Cores(64)), harness.Node("arm64", harness.Arm))
	job := func(name string) *v1.Pod {
		return env.Pod(name, harness.Stock, harness.OfJob, harness.Platforms("linux/amd64,linux/arm64"))
	}

	Install(t, env, "")
	wantPodAdmitted(t, env)
	leader := StartReplica(t, env)
	env.WantOn(job("installed"), "amd64")
	env.Get(&coordinationv1.Lease{Namespace: Namespace, Name: "berth"})

	// An upgrade restarts the pods if, and only if, their configuration changes.
	installed := Deployment(env).Generation
	Install(t, env, `job: {labels: {team: a}}`)
	if Deployment(env).Generation != installed {
		t.Error("a new overlay restarts Berth")
	}
	Install(t, env, `args: {preferredArchitectures: [arm64]}`)
	if Deployment(env).Generation == installed {
		t.Error("a new configuration does not restart Berth")
	}
	successor := StartReplica(t, env)
	env.Must(leader.Signal(syscall.SIGTERM))
	_, err := leader.Wait(t.Context())
	env.Must(err)
	env.WantOn(job("upgraded"), "arm64")

	successor.Kill()
	stranded := job("stranded")
	uninstall(t, env)
	if env.Get(stranded); len(stranded.Spec.SchedulingGates) > 0 {
		t.Errorf("a pod still has gates %v", stranded.Spec.SchedulingGates)
	}
}

// uninstall follows docs/install.md, and wants nothing of the release to remain.
func uninstall(t *testing.T, env *harness.Env) {
	manifest, err := Helm(t, "", "get", "manifest", ReleaseName, "-n", Namespace, "--kubeconfig", env.Kubeconfig)
	env.Must(err)
	_, err = Upgrade(t, env, `admission: {enabled: false}`)
	env.Must(err)
	env.Eventually("routing to end", func() error {
		pod, err := Admit(t, env, harness.Pod("pod", harness.Stock, harness.OfJob))
		if err == nil && !cmp.Equal(routeOf(pod), route{Scheduler: v1.DefaultSchedulerName}) {
			return fmt.Errorf("pods go to %v", routeOf(pod))
		}
		return err
	})
	ungate, err := harness.BerthCommand(t.Context(), "ungate", "--kubeconfig", env.Kubeconfig)
	env.Must(err)
	_, err = output(ungate)
	env.Must(err)
	_, err = Helm(t, "", "uninstall", ReleaseName, "-n", Namespace, "--kubeconfig", env.Kubeconfig)
	env.Must(err)
	for _, object := range Objects(t, manifest) {
		if !env.Gone(object) {
			t.Errorf("%s %s remains", object.GetKind(), object.GetName())
		}
	}
}

func TestClusterWithoutAdmissionPolicies(t *testing.T) {
	t.Parallel()
	env := harness.Dedicated(t, harness.Options{EmulatedVersion: "1.34"})
	for _, values := range []string{`admission: {enabled: true}`, `job: {nodeSelector: {pool: batch}}`} {
		if _, err := Upgrade(t, env, values); !strings.Contains(fmt.Sprint(err), "does not serve") {
			t.Errorf("%s: got %v, want a refusal", values, err)
		}
	}
	notes, err := Upgrade(t, env, "")
	env.Must(err)
	if !strings.Contains(notes, "set schedulerName in each pod template") {
		t.Errorf("the notes do not say what to do:\n%s", notes)
	}
	StartReplica(t, env)
	env.Create(harness.Node("amd64"), harness.Node("arm64", harness.Arm))
	env.WantOn(env.Pod("pod", harness.Gated, harness.Platforms("linux/arm64")), "arm64")
}

// can asks whether a ServiceAccount of the release may do something.
func can(t *testing.T, env *harness.Env, account string, spec authorizationv1.SubjectAccessReviewSpec) bool {
	t.Helper()
	spec.User = "system:serviceaccount:" + Namespace + ":" + account
	review := &authorizationv1.SubjectAccessReview{Spec: spec}
	env.Must(env.Objects.Create(t.Context(), review))
	return review.Status.Allowed
}

func TestRightsFollowTheValues(t *testing.T) {
	t.Parallel()
	env := harness.Dedicated(t, harness.Options{})
	env.Create(harness.Namespace("team"))
	rights := map[string]authorizationv1.ResourceAttributes{
		"team's secrets":   {Verb: "get", Resource: "secrets", Namespace: "team"},
		"other secrets":    {Verb: "get", Resource: "secrets", Namespace: "kube-system"},
		"list secrets":     {Verb: "list", Resource: "secrets", Namespace: "team"},
		"PodGroups":        {Verb: "watch", Group: "scheduling.x-k8s.io", Resource: "podgroups"},
		"create pods":      {Verb: "create", Resource: "pods", Namespace: "team"},
		"patch nodes":      {Verb: "patch", Resource: "nodes"},
		"another's lease":  {Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: Namespace, Name: "other"},
		"a lease of yours": {Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: "team", Name: "mine"},
	}
	for values, want := range map[string]map[string]bool{
		``:                                  {"team's secrets": true, "other secrets": true},
		`pullSecrets: {namespaces: [team]}`: {"team's secrets": true},
		`{pullSecrets: {read: false}, coscheduling: {enabled: true}, config: {leaderElection: {resourceNamespace: team, resourceName: mine}}}`: {
			"PodGroups": true, "a lease of yours": true,
		},
	} {
		Install(t, env, values)
		env.Eventually("the rights for "+values, func() error {
			for name, right := range rights {
				if can(t, env, ReleaseName, authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: &right}) != want[name] {
					return fmt.Errorf("%s should be %t", name, want[name])
				}
			}
			return nil
		})
	}
}
