package install

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/test/harness"
)

type options = []harness.PodOption

// with merges YAML into a pod.
func with(text string) harness.PodOption {
	return func(pod *v1.Pod) {
		if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
			panic(err)
		}
	}
}

// required is a pod's or an overlay's affinity with the given required node selector terms.
func required(terms string) string {
	return `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [` + terms + `]}}}`
}

// in is an expression that selects one value of a label.
func in(key, value string) string {
	return fmt.Sprintf(`{key: %s, operator: In, values: [%s]}`, key, value)
}

// route is where a pod goes, and what holds it back.
type route struct {
	Scheduler string
	Gates     []string
}

func routeOf(pod *v1.Pod) route {
	r := route{Scheduler: pod.Spec.SchedulerName}
	for _, gate := range pod.Spec.SchedulingGates {
		r.Gates = append(r.Gates, gate.Name)
	}
	return r
}

func TestRouting(t *testing.T) {
	t.Parallel()
	jobs := harness.Dedicated(t, harness.Options{})
	Install(t, jobs, `
admission: {excludedNamespaces: [excluded]}
config: {profiles: [{schedulerName: berth}, {schedulerName: packed}]}`)
	jobs.Create(harness.Namespace("excluded"))
	for _, name := range []string{"kube-system", Namespace, "excluded"} {
		namespace := harness.Namespace(name)
		jobs.Update(namespace, func() { namespace.Labels["berth/schedule"] = "all" })
	}
	unlabelled, all := jobs.Sub(t), jobs.Sub(t)
	Route(t, all, "all")

	var (
		gated     = route{"berth", []string{harness.PlatformGate}}
		ungated   = route{Scheduler: "berth"}
		untouched = route{Scheduler: v1.DefaultSchedulerName}
		zoned     = with(`spec: {` + required(`{matchExpressions: [`+in("zone", "a")+`]}`) + `}`)
		replica   = harness.OwnedBy("apps/v1", "ReplicaSet", "web")
	)
	for name, test := range map[string]struct {
		namespace string
		pod       options
		want      route
	}{
		"Job pod":                  {jobs.Namespace, options{harness.OfJob}, gated},
		"Ray head":                 {jobs.Namespace, options{harness.RayHead}, gated},
		"Ray worker":               {jobs.Namespace, options{harness.RayHead, harness.Label("ray.io/node-type", "worker")}, gated},
		"another API's Job":        {jobs.Namespace, options{harness.OwnedBy("batch.volcano.sh/v1alpha1", "Job", "j")}, untouched},
		"replica under jobs":       {jobs.Namespace, options{replica}, untouched},
		"replica under all":        {all.Namespace, options{replica}, gated},
		"bare pod":                 {all.Namespace, nil, gated},
		"bare pod with affinity":   {all.Namespace, options{zoned}, ungated},
		"Job pod with affinity":    {jobs.Namespace, options{harness.OfJob, zoned}, gated},
		"DaemonSet pod":            {all.Namespace, options{harness.OwnedBy("apps/v1", "DaemonSet", "agent")}, ungated},
		"bound pod":                {all.Namespace, options{harness.On("node")}, untouched},
		"another scheduler's pod":  {all.Namespace, options{with(`spec: {schedulerName: other}`)}, route{Scheduler: "other"}},
		"gated already":            {all.Namespace, options{harness.Gated}, gated},
		"unlabelled namespace":     {unlabelled.Namespace, options{harness.OfJob}, untouched},
		"Berth by name":            {unlabelled.Namespace, options{with(`spec: {schedulerName: berth}`)}, gated},
		"second profile":           {all.Namespace, options{with(`spec: {schedulerName: packed}`)}, route{"packed", gated.Gates}},
		"kube-system":              {"kube-system", options{harness.OfJob}, untouched},
		"Berth's own namespace":    {Namespace, options{harness.OfJob}, untouched},
		"excluded namespace":       {"excluded", options{harness.OfJob}, untouched},
		"Kueue's gate stays first": {jobs.Namespace, options{harness.OfJob, with(`spec: {schedulingGates: [{name: kueue.x-k8s.io/admission}]}`)}, route{"berth", []string{"kueue.x-k8s.io/admission", harness.PlatformGate}}},
	} {
		t.Run(name, func(t *testing.T) {
			pod, err := Admit(t, jobs, harness.Pod("pod", append(options{harness.Stock, harness.In(test.namespace)}, test.pod...)...))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, routeOf(pod)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}

	t.Run("gate turned off", func(t *testing.T) {
		env := jobs.Sub(t)
		Install(t, env, `admission: {gate: false}`)
		env.Eventually("pods to be routed without a gate", func() error {
			pod, err := Admit(t, env, harness.Pod("pod", harness.Stock, harness.OfJob))
			if err == nil && !cmp.Equal(ungated, routeOf(pod)) {
				return fmt.Errorf("got %v", routeOf(pod))
			}
			return err
		})
	})
}

func TestApplyTwice(t *testing.T) {
	t.Parallel()
	cluster := harness.Dedicated(t, harness.Options{})
	Install(t, cluster, `job: {labels: {team: a}, nodeSelector: {pool: batch}, tolerations: [{operator: Exists}]}`)
	cluster.Create(harness.Node("node", harness.NodeLabel("pool", "batch")))
	StartReplica(t, cluster)

	const (
		containers = `containers: [{name: main, image: registry.invalid/app}]`
		amd64      = `annotations: {berth/platforms: linux/amd64}`
		template   = `template: {metadata: {labels: {app: a}, ` + amd64 + `}, spec: {restartPolicy: %s, ` + containers + `}}`
	)
	pod := func(name, spec string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: {%s, %s}}\n", name, amd64, containers, spec)
	}
	manifest := pod("plain", "") +
		pod("spelt-out", "schedulerName: default-scheduler") +
		pod("selective", "nodeSelector: {pool: batch}") +
		pod("affine", required(`{matchExpressions: [`+in("pool", "batch")+`]}`)) +
		fmt.Sprintf(`---
{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {`+template+`}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: a}}, `+template+`}}`, "Never", "Always")

	for _, serverSide := range []bool{false, true} {
		t.Run(fmt.Sprint("server-side=", serverSide), func(t *testing.T) {
			env := cluster.Sub(t)
			Route(t, env, "all")
			env.Must(Apply(t, env, manifest, serverSide))
			var pods v1.PodList
			env.Must(env.Objects.List(t.Context(), &pods, client.InNamespace(env.Namespace)))
			if len(pods.Items) != 4 {
				t.Fatalf("got %d pods, want 4", len(pods.Items))
			}
			for _, pod := range pods.Items {
				env.WantOn(&pod, "node")
			}
			env.Must(Apply(t, env, manifest, serverSide))
		})
	}
}
