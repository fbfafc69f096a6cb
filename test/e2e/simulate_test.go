package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gangv1 "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/test/demo/scenario"
	"github.com/berth-scheduler/berth/test/fakeregistry"
	"github.com/berth-scheduler/berth/test/harness"
)

// simulation is the documented JSON, spelt out so that a change to it fails here.
type simulation struct {
	APIVersion string `json:"apiVersion"`
	Pods       []struct {
		Name   string `json:"name"`
		Node   string `json:"node"`
		Reason string `json:"reason"`
		Status string `json:"status"`
	} `json:"pods"`
	Preempted []struct {
		Name string `json:"name"`
	} `json:"preempted"`
	Configuration string   `json:"configuration"`
	Notes         []string `json:"notes"`
}

// runOnSnapshot runs a berth command with objects as its standard input, and wants an exit code.
func runOnSnapshot(t *testing.T, env *harness.Env, wantCode int, objects []client.Object, args ...string) string {
	t.Helper()
	var stdin, stdout, stderr bytes.Buffer
	for _, object := range objects {
		kind, err := env.Objects.GroupVersionKindFor(object)
		env.Must(err)
		manifest := object.DeepCopyObject()
		manifest.GetObjectKind().SetGroupVersionKind(kind)
		env.Must(json.NewEncoder(&stdin).Encode(manifest))
	}
	cmd, err := harness.BerthCommand(t.Context(), args...)
	env.Must(err)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+env.Kubeconfig)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = &stdin, &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantCode || wantCode < 2 && stderr.Len() > 0 {
		t.Fatalf("berth %v: %v, want exit code %d and a silent standard error\n%s%s", args, err, wantCode, &stdout, &stderr)
	}
	return stdout.String() + stderr.String()
}

func simulateOnSnapshot(t *testing.T, env *harness.Env, wantCode int, objects []client.Object, args ...string) (result simulation) {
	t.Helper()
	args = append([]string{"simulate", "--kubeconfig", env.Kubeconfig, "-n", env.Namespace, "-o", "json"}, args...)
	if len(objects) > 0 {
		args = append(args, "-f", "-")
	}
	env.Must(json.Unmarshal([]byte(runOnSnapshot(t, env, wantCode, objects, args...)), &result))
	if result.APIVersion != "berth/v1" {
		t.Fatalf("the output's version is %q", result.APIVersion)
	}
	return result
}

// outcome lists the placed pods as "pod@node", and the Pending ones as "pod@".
func (s simulation) outcome() string {
	var words []string
	for _, pod := range s.Pods {
		if pod.Status != "Bound" {
			words = append(words, pod.Name+"@"+pod.Node)
		}
	}
	return strings.Join(words, " ")
}

// Each of the demo's workloads is simulated on a snapshot, and then created. The nodes of a pool
// are alike and live ties are random, so pools are compared.
func TestSimulateAgreesWithTheLiveScheduler(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	registry := fakeregistry.Start(fakeregistry.Options{})
	defer registry.Close()
	config, err := env.WriteFile("config.yaml", []byte(scenario.Config(registry)))
	env.Must(err)
	env.StartBerth(harness.SchedulerOptions{Config: scenario.Config(registry)})
	env.StartControllers("job")
	for _, object := range scenario.Cluster() {
		env.Must(client.IgnoreAlreadyExists(env.Cluster.Create(t.Context(), object)))
	}
	pool := func(node string) string { return strings.TrimRight(node, "0123456789") }
	var running []v1.Pod
	var evictions []string
	for _, workload := range scenario.Workloads(registry, "berth") {
		result := simulateOnSnapshot(t, env, 0, workload.Objects, "--config", config)
		var foretold, happened []string
		for _, pod := range result.Pods {
			if pod.Status == "Placed" {
				foretold = append(foretold, pool(pod.Node))
			}
		}
		for _, victim := range result.Preempted {
			foretold, evictions = append(foretold, "evicts "+victim.Name), append(evictions, victim.Name)
		}

		env.Create(workload.Objects...)
		var pods v1.PodList
		env.Eventually(workload.Name+" to be bound", func() error {
			env.Must(env.Objects.List(t.Context(), &pods, client.MatchingLabels{scenario.WorkloadLabel: workload.Name}))
			if pods.Items = slices.DeleteFunc(pods.Items, func(pod v1.Pod) bool { return pod.Spec.NodeName == "" }); len(pods.Items) < workload.Pods {
				return fmt.Errorf("%d of %d pods are", len(pods.Items), workload.Pods)
			}
			return nil
		})
		for _, pod := range pods.Items {
			happened = append(happened, pool(pod.Spec.NodeName))
		}
		for _, pod := range running {
			if env.Gone(&pod) {
				happened = append(happened, "evicts "+pod.Name)
			}
		}
		running = append(running, pods.Items...)
		if diff := cmp.Diff(slices.Sorted(slices.Values(happened)), slices.Sorted(slices.Values(foretold))); diff != "" {
			t.Fatalf("%s (-live +simulated):\n%s", workload.Name, diff)
		}
	}
	if !slices.Equal(evictions, []string{"notebook"}) {
		t.Errorf("evicted %q, want just the demo's unprotected notebook", evictions)
	}
}

func TestSimulateAndExplainOnASnapshot(t *testing.T) {
	t.Parallel()
	env := harness.Dedicated(t, harness.Options{PodGroups: true})
	registry := fakeregistry.Start(fakeregistry.Options{Auth: fakeregistry.Basic, Username: "user", Password: "word"})
	defer registry.Close()
	ran := installConfigWithAProvider(env, registry)
	env.Create(harness.Node("amd"), harness.Node("arm", harness.Arm, harness.Cores(4)), harness.Node("gpu", harness.GPU), &v1.Secret{
		Name: "login", Type: v1.SecretTypeDockerConfigJson, Data: map[string][]byte{v1.DockerConfigJsonKey: registry.DockerConfig()},
	})
	private := harness.Pod("private", harness.Image(registry.Push("app:1", "linux/arm64")), harness.CPU("3"))
	private.Spec.ImagePullSecrets = []v1.LocalObjectReference{{Name: "login"}}

	t.Run("the installed configuration and pull secrets are used, and no program is run", func(t *testing.T) {
		result := simulateOnSnapshot(t, env, 0, []client.Object{private})
		if result.outcome() != "private@arm" || result.Configuration != "ConfigMap berth-system/berth" || !strings.Contains(fmt.Sprint(result.Notes), "credentialProviders") {
			t.Errorf("got %+v", result)
		}
		if _, err := os.Stat(ran); err == nil {
			t.Error("the cluster's configuration ran a program on this machine")
		}
	})

	t.Run("a manifest is applied over its workload", func(t *testing.T) {
		labels := map[string]string{"app": "web"}
		template := harness.Pod("", harness.Label("app", "web"), harness.Platforms("linux/arm64"))
		template.Spec.RestartPolicy, template.Spec.ServiceAccountName = v1.RestartPolicyAlways, "default"
		web := &appsv1.Deployment{Name: "web", Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: v1.PodTemplateSpec{ObjectMeta: template.ObjectMeta, Spec: template.Spec},
		}}
		env.Create(web.DeepCopy())
		env.Pod("web-abc-x", harness.On("arm"), harness.Label("pod-template-hash", "abc"), harness.OwnedBy("apps/v1", "ReplicaSet", "web-abc"))
		web.Spec.Replicas = new(int32(2))
		scaled := simulateOnSnapshot(t, env, 0, []client.Object{web}).outcome()
		web.Spec.Template.Annotations[harness.PlatformsAnnotation] = "linux/amd64"
		rolled := simulateOnSnapshot(t, env, 0, []client.Object{web}).outcome()
		if scaled != "web-1@arm" || rolled != "web-0@amd web-1@amd" {
			t.Errorf("got %q when scaled and %q when changed", scaled, rolled)
		}
	})

	t.Run("a live gang", func(t *testing.T) {
		env.Create(&gangv1.PodGroup{Name: "pair", Spec: gangv1.PodGroupSpec{MinMember: 2}})
		env.Create(harness.All(harness.Pods("pair", 2, harness.CPU("5"), harness.Label(gangv1.PodGroupLabel, "pair")))...)
		if got := simulateOnSnapshot(t, env, 1, nil).outcome(); got != "pair-0@ pair-1@" {
			t.Errorf("got %q, want both members Pending", got)
		}
	})

	t.Run("explain", func(t *testing.T) {
		env.Pod("safe", harness.On("amd"), harness.CPU("6"), harness.DoNotDisrupt)
		env.Pod("urgent", harness.CPU("6"), harness.Priority(100))
		text := runOnSnapshot(t, env, 1, nil, "explain", "urgent", "-n", env.Namespace)
		if !harness.ContainsAll(text, "urgent is Pending", "untolerated taint nvidia.com/gpu", "Nodes: amd, arm", "safe on amd is protected", "ConfigMap berth-system/berth") {
			t.Errorf("got:\n%s", text)
		}
		if text := runOnSnapshot(t, env, 0, nil, "explain", "safe", "-n", env.Namespace); !strings.Contains(text, "runs on amd. Placed afresh, it would go to amd") {
			t.Errorf("got:\n%s", text)
		}
	})

	t.Run("pod names complete", func(t *testing.T) {
		cmd, err := harness.BerthCommand(t.Context(), "__complete", "explain", "--kubeconfig", env.Kubeconfig, "-n", env.Namespace, "pa")
		env.Must(err)
		if out, err := cmd.Output(); err != nil || !strings.HasPrefix(string(out), "pair-0\npair-1\n:") {
			t.Errorf("got %q, %v", out, err)
		}
	})

	t.Run("the right to list nodes and pods is enough", func(t *testing.T) {
		kubeconfig, err := env.KubeconfigFor("reader")
		env.Must(err)
		if text := runOnSnapshot(t, env, 2, nil, "simulate", "--offline", "--kubeconfig", kubeconfig); !harness.ContainsAll(text, "listing the cluster's", "forbidden") {
			t.Errorf("with no rights, got:\n%s", text)
		}
		grantReader(env, kubeconfig)
		text := runOnSnapshot(t, env, 1, nil, "simulate", "--offline", "--kubeconfig", kubeconfig)
		if !harness.ContainsAll(text, "on 3 nodes", "lacks what you may not list", "persistentvolumeclaims", "podgroups", "may not read Berth's ConfigMap") {
			t.Errorf("got:\n%s", text)
		}
	})
}

// installConfigWithAProvider stores a configuration as the chart does. It names a credential
// provider that exists here, and returns the file which that would create.
func installConfigWithAProvider(env *harness.Env, registry *fakeregistry.Registry) string {
	ran := filepath.Join(env.Dir, "provider-ran")
	env.Must(os.WriteFile(filepath.Join(env.Dir, "provider"), []byte("#!/bin/sh\n: > '"+ran+"'\n"), 0o700))
	providers, err := env.WriteFile("providers.yaml", fmt.Appendf(nil, `{apiVersion: kubelet.config.k8s.io/v1, kind: CredentialProviderConfig, providers:
  [{name: provider, matchImages: [%q], defaultCacheDuration: 1m, apiVersion: credentialprovider.kubelet.k8s.io/v1}]}`, registry.Host()))
	env.Must(err)
	config := fmt.Sprintf(`{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{
  plugins: {multiPoint: {enabled: [{name: Coscheduling}]}}, pluginConfig: [{name: Berth, args: {images: {
    registries: [{host: %q, plainHTTP: true}], credentialProviders: {configFile: %q, binDir: %q}}}}]}]}`, registry.Host(), providers, env.Dir)
	env.Must(client.IgnoreAlreadyExists(env.Cluster.Create(context.Background(), harness.Namespace("berth-system"))))
	env.Create(&v1.ConfigMap{
		Namespace: "berth-system", Name: "berth", Labels: map[string]string{"app.kubernetes.io/name": "berth"},
		Data: map[string]string{"config.yaml": config},
	})
	return ran
}

// grantReader lets the user "reader" list nodes and pods, and waits until that holds.
func grantReader(env *harness.Env, kubeconfig string) {
	name := metav1.ObjectMeta{Name: "reader"}
	env.Create(
		&rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"nodes", "pods"}, Verbs: []string{"list"}}}},
		&rbacv1.ClusterRoleBinding{ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "reader"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "reader"}}},
	)
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	env.Must(err)
	env.Eventually("the role to take effect", func() error {
		_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().List(context.Background(), metav1.ListOptions{})
		return err
	})
}
