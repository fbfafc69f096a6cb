//go:build kuberay

// Package kuberay tests the chart and Berth with the real KubeRay operator. Run it with `make test-kuberay`.
package kuberay

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/harness"
	"github.com/berth-scheduler/berth/test/install"
)

// newCluster starts a control plane with KubeRay's definitions, and installs the chart with values.
func newCluster(t *testing.T, values string) *harness.Env {
	t.Helper()
	source := install.ModuleDir(t, "operator", "github.com/ray-project/kuberay/ray-operator")
	env := harness.Dedicated(t, harness.Options{CRDs: []string{filepath.Join(source, "config", "crd", "bases")}})
	install.Install(t, env, values)
	env.Eventually("partial templates to be admitted", func() error {
		probe := install.Objects(t, rayJob("probe", "image", `submitterPodTemplate: {spec: {}}`))[0]
		probe.SetNamespace(env.Namespace)
		return env.Objects.Create(t.Context(), probe, client.DryRunAll)
	})
	return env
}

// startOperator runs KubeRay. A proxy on loopback answers for every Ray dashboard that its job is running.
func startOperator(t *testing.T, env *harness.Env) {
	t.Helper()
	build := exec.CommandContext(t.Context(), "go", "-C", "operator", "tool", "-n", "ray-operator")
	build.Stderr = t.Output()
	program, err := build.Output()
	env.Must(err)

	dashboards := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"status": "RUNNING"}`) // The operator asks again.
	}))
	t.Cleanup(dashboards.Close)
	operator, err := env.Run(strings.TrimSpace(string(program)),
		[]string{"--enable-leader-election=false", "--metrics-addr=0", "--health-probe-bind-address=0", "--reconcile-concurrency=4"},
		[]string{"KUBECONFIG=" + env.Kubeconfig, "HTTP_PROXY=" + dashboards.URL})
	env.Must(err)
	t.Cleanup(operator.Kill)
}

// rayJob is the manifest of a RayJob with only a head, and further fields of its spec.
func rayJob(name, image, spec string) string {
	return fmt.Sprintf(`apiVersion: ray.io/v1
kind: RayJob
metadata: {name: %s}
spec:
  entrypoint: python train.py
  rayClusterSpec:
    headGroupSpec:
      template:
        spec:
          containers:
          - {name: head, image: %q, resources: {requests: {cpu: 100m}}}
  %s
`, name, image, spec)
}

func getRayJob(env *harness.Env, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("ray.io/v1")
	object.SetKind("RayJob")
	object.SetNamespace(env.Namespace)
	object.SetName(name)
	env.Get(object)
	return object
}

// waitPods waits until count pods with a label are bound, and returns them.
func waitPods(t *testing.T, env *harness.Env, key, value string, count int) (bound []*v1.Pod) {
	t.Helper()
	env.Eventually(fmt.Sprintf("%d bound pods with %s=%s", count, key, value), func() error {
		var pods v1.PodList
		if err := env.Objects.List(t.Context(), &pods, client.InNamespace(env.Namespace), client.MatchingLabels{key: value}); err != nil {
			return err
		}
		bound = nil
		for _, pod := range pods.Items {
			if pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil {
				bound = append(bound, &pod)
			}
		}
		if len(bound) != count {
			return fmt.Errorf("%d of %d are bound", len(bound), len(pods.Items))
		}
		return nil
	})
	return bound
}

// startHeads stands in for the kubelets of count Ray heads, after which the operator makes their submitters.
func startHeads(t *testing.T, env *harness.Env, count int) []*v1.Pod {
	t.Helper()
	heads := waitPods(t, env, "ray.io/node-type", "head", count)
	for _, head := range heads {
		env.MarkReady(head)
	}
	return heads
}

// waitSubmitter returns a RayJob's submitter pod, found by the label that the chart adds.
func waitSubmitter(t *testing.T, env *harness.Env, name string) *v1.Pod {
	t.Helper()
	return waitPods(t, env, "ray.io/originated-from-cr-name", name, 1)[0]
}

func getJob(env *harness.Env, name string) *batchv1.Job {
	job := &batchv1.Job{Namespace: env.Namespace, Name: name}
	env.Get(job)
	return job
}
