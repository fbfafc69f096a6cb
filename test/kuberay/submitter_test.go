//go:build kuberay

package kuberay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth-scheduler/berth/test/fakeregistry"
	"github.com/berth-scheduler/berth/test/harness"
	"github.com/berth-scheduler/berth/test/install"
)

// runKubeRay starts the chart's Berth, the Job controller and the operator, and returns an amd64-only image.
func runKubeRay(t *testing.T) (env *harness.Env, image string) {
	t.Helper()
	registry := fakeregistry.Start(fakeregistry.Options{})
	t.Cleanup(registry.Close)
	env = newCluster(t, fmt.Sprintf(`args: {images: {deadline: 1m, registries: [{host: %q, plainHTTP: true}]}}`, registry.Host()))
	install.StartReplica(t, env)
	env.StartControllers("job")
	startOperator(t, env)
	return env, registry.Push("ray:2", "linux/amd64")
}

func TestSubmittersLandOnUntaintedAmd64(t *testing.T) {
	t.Parallel()
	env, image := runKubeRay(t)
	// kube-scheduler's scoring would prefer the bigger, emptier nodes.
	env.Create(harness.All(harness.Nodes("amd64", 2))...)
	env.Create(harness.All(harness.Nodes("arm64", 4, harness.Arm, harness.Cores(64)))...)
	env.Create(harness.All(harness.Nodes("gpu", 2, harness.GPU, harness.Cores(64)))...)

	templates := map[string]string{
		"default":    ``,
		"annotation": `submitterPodTemplate: {metadata: {annotations: {note: mine}}}`,
		"label":      `submitterPodTemplate: {metadata: {labels: {team: mine}}}`,
		"toleration": `submitterPodTemplate: {spec: {tolerations: [{key: nvidia.com/gpu, operator: Exists}]}}`,
		"resources":  `submitterPodTemplate: {spec: {containers: [{name: mine, resources: {requests: {cpu: 1100m}}}]}}`,
	}
	applyAll := func() {
		for name, template := range templates {
			env.Must(install.Apply(t, env, rayJob(name+"-client", image, template), false))
			env.Must(install.Apply(t, env, rayJob(name+"-server", image, template), true))
		}
	}
	applyAll()
	for _, head := range startHeads(t, env, 2*len(templates)) {
		env.WantOn(head, "amd64")
	}
	for name := range templates {
		for _, side := range []string{"-client", "-server"} {
			pod := waitSubmitter(t, env, name+side)
			env.WantOn(pod, "amd64")
			if pod.Annotations[harness.DoNotDisruptAnnotation] != "true" {
				t.Errorf("%s is not protected from Karpenter", pod.Name)
			}
			if (name == "annotation") != (pod.Annotations["note"] == "mine") || (name == "label") != (pod.Labels["team"] == "mine") {
				t.Errorf("%s has annotations %v and labels %v", pod.Name, pod.Annotations, pod.Labels)
			}
		}
	}
	applyAll() // Again, now that the operator has written to them.

	t.Run("our defaults are KubeRay's", func(t *testing.T) {
		theirs, ours := getJob(env, "default-client").Spec.Template.Spec, getJob(env, "annotation-client").Spec.Template.Spec
		// These two name the RayJob.
		if diff := cmp.Diff(theirs, ours, cmpopts.IgnoreFields(v1.Container{}, "Args"), cmpopts.IgnoreFields(v1.EnvVar{}, "Value")); diff != "" {
			t.Errorf("(-KubeRay's +ours):\n%s", diff)
		}
	})
}

func TestSubmitterSurvivesPreemption(t *testing.T) {
	t.Parallel()
	env, image := runKubeRay(t)
	env.Create(harness.Node("heads"), harness.Node("small", harness.Cores(1), harness.NodeLabel("pool", "small")))
	manifest := rayJob("train", image, `submitterPodTemplate: {spec: {nodeSelector: {pool: small}, terminationGracePeriodSeconds: 0}}`)
	env.Must(install.Apply(t, env, strings.Replace(manifest, "containers:", "nodeSelector: {kubernetes.io/hostname: heads}\n          containers:", 1), false))
	startHeads(t, env, 1)
	submitter := waitSubmitter(t, env, "train")
	env.MarkReady(submitter)

	wantsTheNode := []harness.PodOption{harness.Priority(1000), harness.CPU("1"), harness.Selects("pool", "small")}
	urgent := env.Pod("urgent", wantsTheNode...)
	env.WaitPending(urgent, "Insufficient cpu")
	if env.Gone(submitter) {
		t.Fatal("Berth preempted the submitter")
	}
	env.Remove(urgent)

	// The default scheduler knows no protection. With one attempt in all, a single preemption that counted would fail the RayJob.
	job := getJob(env, "train")
	env.Update(job, func() { job.Spec.BackoffLimit = new(int32(0)) })
	env.StartStock(harness.SchedulerOptions{})
	preemptor := env.Pod("preemptor", append(wantsTheNode, harness.Stock, harness.In("kube-system"))...)
	env.WaitEvent(submitter, "Preempted")
	env.Must(env.PatchStatus(t.Context(), submitter, v1.PodStatus{Phase: v1.PodFailed}))
	env.WantOn(preemptor, "small")
	env.Remove(preemptor)

	if replacement := waitSubmitter(t, env, "train"); replacement.UID == submitter.UID {
		t.Error("the submitter was not replaced")
	}
	if failed := getJob(env, "train").Status.Failed; failed != 0 {
		t.Errorf("the Job counts %d failures", failed)
	}
	if status, _, err := unstructured.NestedString(getRayJob(env, "train").Object, "status", "jobDeploymentStatus"); status != "Running" {
		t.Errorf("the RayJob is %q (%v), want Running", status, err)
	}
}
