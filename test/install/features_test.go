package install

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/test/fakeregistry"
	"github.com/berth-scheduler/berth/test/harness"
)

// privateRegistry serves TLS with a certificate of its own, and wants a password.
func privateRegistry(t *testing.T, password string) *fakeregistry.Registry {
	registry := fakeregistry.Start(fakeregistry.Options{Auth: fakeregistry.Bearer, Username: "user", Password: password, TLS: true})
	t.Cleanup(registry.Close)
	return registry
}

func pullSecret(namespace string, registry *fakeregistry.Registry) *v1.Secret {
	return &v1.Secret{
		Namespace: namespace, Name: "pull",
		Type: v1.SecretTypeDockerConfigJson,
		Data: map[string][]byte{v1.DockerConfigJsonKey: registry.DockerConfig()},
	}
}

// providerValues is the credentialProviders value for a program that knows one registry's password.
func providerValues(t *testing.T, host, password string) string {
	const api = "credentialprovider.kubelet.k8s.io/v1"
	dir := t.TempDir()
	program := fmt.Sprintf(`#!/bin/sh
cat >/dev/null
echo '{"apiVersion": %q, "kind": "CredentialProviderResponse", "cacheKeyType": "Registry", "auth": {%q: {"username": "user", "password": "'$PASSWORD'"}}}'
`, api, host)
	if err := os.WriteFile(filepath.Join(dir, "provider"), []byte(program), 0o700); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf(`{volume: {hostPath: {path: %q}}, providers: [{name: provider, apiVersion: %s, matchImages: [%q], `+
		`defaultCacheDuration: 1h, env: [{name: PASSWORD, value: %s}]}]}`, dir, api, host, password)
}

func TestEveryFeatureOnTheChartsAccount(t *testing.T) {
	t.Parallel()
	env := harness.Dedicated(t, harness.Options{PodGroups: true, CRDs: monitoringCRDs(t)})
	bySecret, byConfig, byProvider := privateRegistry(t, "one"), privateRegistry(t, "two"), privateRegistry(t, "three")
	ca := string(bySecret.CertificatePEM())
	Install(t, env, fmt.Sprintf(`
args: {images: {deadline: 1m}}
registryCAs: {%q: %q, %q: %[2]q, %[4]q: %[2]q}
pullSecrets: {namespaces: [%[5]s]}
job: {imagePullSecrets: [{name: pull}]}
dockerConfigSecret: pull
credentialProviders: %s
coscheduling: {enabled: true}
serviceMonitor: {enabled: true}
alerts: {enabled: true}
dashboard: {enabled: true}`,
		bySecret.Host(), ca, byConfig.Host(), byProvider.Host(), env.Namespace, providerValues(t, byProvider.Host(), "three")))
	env.Create(pullSecret(env.Namespace, bySecret), pullSecret(Namespace, byConfig))
	env.Create(harness.Node("amd64", harness.Cores(64)), harness.Node("arm64", harness.Arm))
	berth := StartReplica(t, env)

	for name, registry := range map[string]*fakeregistry.Registry{"secret": bySecret, "config": byConfig, "provider": byProvider} {
		pod := env.Pod(name, harness.Stock, harness.OfJob, harness.Image(registry.Push("app:1", "linux/arm64")))
		env.WantOn(pod, "arm64")
		if env.Get(pod); !strings.Contains(pod.Spec.Affinity.String(), "arm64") {
			t.Errorf("%s: the gate wrote %v", name, pod.Spec.Affinity)
		}
	}
	outside := env.Sub(t)
	outside.Create(pullSecret(outside.Namespace, bySecret))
	outside.WaitPending(outside.Pod("unreadable", harness.Image(bySecret.Ref("app:1")), with(`spec: {imagePullSecrets: [{name: pull}]}`)), "secret")
	env.WaitEvent(env.Pod("misspelt", harness.Annotation(harness.DoNotDisruptAnnotation, "True")), "Warning", "do-not-disrupt")
	preempt(t, env)
	bindGang(env)
	bindVolume(env)

	wantMetricsExported(t, env, berth)
	for line := range strings.Lines(berth.Log()) {
		if strings.Contains(line, "is forbidden") && !strings.Contains(line, outside.Namespace) {
			t.Errorf("Berth lacks a right: %s", line)
		}
	}
}

func preempt(t *testing.T, env *harness.Env) {
	env.Create(harness.Node("small", harness.Cores(2), harness.Taint("small", v1.TaintEffectNoSchedule), harness.NodeLabel("pool", "small")))
	spared := env.Pod("spared", harness.On("small"), harness.CPU("1"), harness.DoNotDisrupt)
	victim := env.Pod("victim", harness.On("small"), harness.CPU("1"))
	env.WantOn(env.Pod("urgent", harness.Priority(100), harness.CPU("1"), harness.Tolerates("small"), harness.Selects("pool", "small")), "small")
	if env.Gone(spared) || !env.Gone(victim) {
		t.Error("the wrong pod was preempted")
	}
}

func bindGang(env *harness.Env) {
	group := &v1alpha1.PodGroup{Name: "gang", Spec: v1alpha1.PodGroupSpec{MinMember: 2}}
	members := harness.Pods("member", 2, harness.Label(v1alpha1.PodGroupLabel, group.Name))
	env.Create(group, members[0], members[1])
	for _, member := range members {
		env.WaitBound(member)
		env.MarkReady(member)
	}
	env.Eventually("the PodGroup's status", func() error {
		if env.Get(group); group.Status.Phase != v1alpha1.PodGroupRunning {
			return fmt.Errorf("it is %q", group.Status.Phase)
		}
		return nil
	})
}

// bindVolume waits until Berth has asked for a claim to be provisioned, which needs the volume scheduler's role.
func bindVolume(env *harness.Env) {
	claim := &v1.PersistentVolumeClaim{
		Name: "data",
		Spec: v1.PersistentVolumeClaimSpec{
			StorageClassName: new("late"),
			AccessModes:      []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce},
			Resources:        v1.VolumeResourceRequirements{Requests: v1.ResourceList{v1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}
	env.Create(&storagev1.StorageClass{
		Name: "late", Provisioner: "example.com/disk", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}, claim)
	env.Pod("stateful", with(`spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}`))
	env.Eventually("the claim to get a node", func() error {
		if env.Get(claim); claim.Annotations["volume.kubernetes.io/selected-node"] == "" {
			return fmt.Errorf("its annotations are %v", claim.Annotations)
		}
		return nil
	})
}
