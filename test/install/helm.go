// Package install tests what is in manifests/ and the Dockerfile against a real API
// server. Its own files install the chart with Helm, and stand in for the kubelet and
// kubectl, for its tests and those of test/kuberay.
package install

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth-scheduler/berth/pkg/document"
	"github.com/berth-scheduler/berth/test/harness"
)

// The release that the tests and manifests/install.yaml make.
const (
	ReleaseName = "berth"
	Namespace   = "berth-system"
)

// Manifests is the path of a file or directory under manifests/.
func Manifests(elements ...string) string {
	return filepath.Join(harness.Root(), "manifests", filepath.Join(elements...))
}

// Helm runs helm, away from the developer's own settings and cluster, and returns its output.
func Helm(t testing.TB, stdin string, args ...string) (string, error) {
	t.Helper()
	program, err := harness.Binary("helm")
	if err != nil {
		return "", err
	}
	// Reading the chart here keeps `go test` from replaying a pass after it has changed.
	if err := os.CopyFS(t.TempDir(), os.DirFS(Manifests())); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + os.DevNull}
	cmd.Stdin = bytes.NewBufferString(stdin)
	return output(cmd)
}

// Template renders the chart with values, given as YAML, and no cluster.
func Template(t testing.TB, values string, flags ...string) (string, error) {
	t.Helper()
	return Helm(t, values, slices.Concat([]string{"template", ReleaseName, Manifests("chart"), "-n", Namespace, "-f", "-"}, flags)...)
}

// Upgrade installs or upgrades the release with values, given as YAML.
func Upgrade(t testing.TB, env *harness.Env, values string) (notes string, err error) {
	t.Helper()
	return Helm(t, values, "upgrade", "--install", "--reset-values", ReleaseName, Manifests("chart"),
		"-n", Namespace, "--create-namespace", "-f", "-", "--kubeconfig", env.Kubeconfig)
}

// Install is Upgrade that must succeed. It labels the test's namespace berth/schedule=jobs,
// and returns once the policies route its pods.
func Install(t testing.TB, env *harness.Env, values string) {
	t.Helper()
	_, err := Upgrade(t, env, values)
	env.Must(err)
	Route(t, env, "jobs")
}

// Route labels the test's namespace berth/schedule=mode, and waits until that takes effect.
func Route(t testing.TB, env *harness.Env, mode string) {
	t.Helper()
	namespace := harness.Namespace(env.Namespace)
	env.Update(namespace, func() { namespace.Labels["berth/schedule"] = mode })
	env.Eventually("Job pods to be routed", func() error {
		pod, err := Admit(t, env, harness.Pod("probe", harness.Stock, harness.OfJob))
		if err == nil && pod.Spec.SchedulerName != "berth" {
			return fmt.Errorf("they go to %s", pod.Spec.SchedulerName)
		}
		return err
	})
}

// Objects decodes a stream of YAML documents.
func Objects(t testing.TB, text string) (objects []*unstructured.Unstructured) {
	t.Helper()
	for doc, err := range document.Read(bytes.NewBufferString(text), int64(len(text))) {
		object := &unstructured.Unstructured{}
		if err == nil {
			err = object.UnmarshalJSON(doc.JSON)
		}
		if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, object)
	}
	return objects
}

// ModuleDir downloads a Go module, as the module in dir selects it, and returns its directory.
func ModuleDir(t testing.TB, dir, module string) string {
	t.Helper()
	out, err := output(exec.CommandContext(t.Context(), "go", "-C", dir, "mod", "download", "-json", module))
	var download struct{ Dir string }
	if err == nil {
		err = json.Unmarshal([]byte(out), &download)
	}
	if err != nil {
		t.Fatal(err)
	}
	return download.Dir
}

// output runs cmd. An error holds all that it printed.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", filepath.Base(cmd.Path), err, stdout, &stderr)
	}
	return string(stdout), nil
}
