package e2e

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/test/fakeregistry"
	"github.com/berth-scheduler/berth/test/harness"
)

const imagesPassword = "correct-horse-battery"

func startImageRegistry(t *testing.T, options fakeregistry.Options) *fakeregistry.Registry {
	registry := fakeregistry.Start(options)
	t.Cleanup(registry.Close)
	return registry
}

// imagesArgs is the BerthArgs of a scheduler that may call only these registries, with further image settings.
func imagesArgs(settings string, registries ...*fakeregistry.Registry) string {
	var hosts []string
	for _, registry := range registries {
		hosts = append(hosts, fmt.Sprintf("{host: %q, plainHTTP: true}", registry.Host()))
	}
	return fmt.Sprintf("images: {allowedHosts: [%q], registries: [%s], %s}", registries[0].Host(), strings.Join(hosts, ", "), settings)
}

// imagesCluster has a small Arm node and a large amd64 one, which a pod that may run anywhere prefers.
func imagesCluster(t *testing.T) *harness.Env {
	env := harness.Shared(t)
	env.Create(harness.Node("arm", harness.Arm, harness.Cores(2)), harness.Node("x86", harness.Cores(64)))
	return env
}

func imagesSecret(name string, config []byte) *v1.Secret {
	return &v1.Secret{
		Name: name,
		Type: v1.SecretTypeDockerConfigJson, Data: map[string][]byte{v1.DockerConfigJsonKey: config},
	}
}

func withPullSecrets(names ...string) harness.PodOption {
	return func(pod *v1.Pod) {
		for _, name := range names {
			pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, v1.LocalObjectReference{Name: name})
		}
	}
}

func TestImagesBehindCredentials(t *testing.T) {
	t.Parallel()
	env := imagesCluster(t)
	registry := startImageRegistry(t, fakeregistry.Options{Auth: fakeregistry.Bearer, Username: "user", Password: imagesPassword})
	berth := env.StartBerth(harness.SchedulerOptions{Config: harness.BerthConfig(imagesArgs("", registry)), Flags: []string{"-v=8"}})
	ref := registry.Push("private:v1", "linux/arm64")
	image := harness.Image(ref)
	stale := imagesSecret("stale", fakeregistry.DockerConfig(registry.Host(), "user", "old-"+imagesPassword))
	env.Create(stale, imagesSecret("good", registry.DockerConfig()))

	env.WantOn(env.Pod("several", image, withPullSecrets("missing", "stale", "good")), "arm")

	late := env.Pod("late", image, withPullSecrets("late"))
	mended := env.Pod("mended", image, withPullSecrets("stale"))
	env.WaitEvent(late, "FailedScheduling", ref, "denied access", `pull secret "late" does not exist`, harness.PlatformsAnnotation)
	env.WaitPending(mended, "denied access")
	other := env.Sub(t)
	other.WaitPending(other.Pod("other-tenant", image, withPullSecrets("good")), "denied access")

	env.Create(imagesSecret("late", registry.DockerConfig()))
	env.Update(stale, func() { stale.Data[v1.DockerConfigJsonKey] = registry.DockerConfig() })
	env.WantOn(late, "arm")
	env.WantOn(mended, "arm")

	t.Run("berth platforms", func(t *testing.T) {
		config, err := env.WriteFile("berth.yaml", []byte(harness.BerthConfig(imagesArgs("", registry))))
		env.Must(err)
		cmd, err := harness.BerthCommand(t.Context(), "platforms", ref,
			"--config", config, "--kubeconfig", env.Kubeconfig, "-n", env.Namespace, "--pull-secret", "good")
		env.Must(err)
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "linux/arm64") {
			t.Errorf("got %s, %v", out, err)
		}
	})

	events, err := env.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{})
	env.Must(err)
	metrics, err := berth.Get(t.Context(), "/metrics")
	env.Must(err)
	if strings.Contains(berth.Log(), "/secrets/") {
		t.Error("reads of secrets are logged, and with them their content in hexadecimal")
	}
	encoded := strings.Split(string(registry.DockerConfig()), `"`)[7]
	for place, text := range map[string]string{"events": events.String(), "log": berth.Log(), "metrics": string(metrics)} {
		for _, secret := range []string{imagesPassword, encoded, fakeregistry.Token, fakeregistry.Marker} {
			if strings.Contains(text, secret) {
				t.Errorf("%q is in the %s", secret, place)
			}
		}
	}
}

func TestImagesOnFailingRegistries(t *testing.T) {
	t.Parallel()
	env := imagesCluster(t)
	healthy, hanging, down := startImageRegistry(t, fakeregistry.Options{}), startImageRegistry(t, fakeregistry.Options{}), startImageRegistry(t, fakeregistry.Options{})
	berth := env.StartBerth(harness.SchedulerOptions{Config: harness.BerthConfig(imagesArgs("deadline: 1s, recheck: 1s", healthy, hanging, down))})
	known := harness.Image(down.Push("known:v1", "linux/arm64"))
	env.WantOn(env.Pod("before", known), "arm")
	hanging.SetFault(fakeregistry.Hang)
	down.SetFault(fakeregistry.Unavailable)

	held := env.Pod("held", harness.Image(hanging.Push("app:v1", "linux/arm64")))
	refused := env.Pod("refused", harness.Image(down.Push("app:v1", "linux/arm64")))
	env.WantOn(env.Pod("unaffected", harness.Image(healthy.Push("app:v1", "linux/arm64"))), "arm")
	env.WaitPending(held, hanging.Ref("app:v1"), "has not answered in time")
	env.WaitPending(refused, down.Ref("app:v1"), "the registry is unavailable")
	env.Eventually("the metrics show the outage", func() error {
		m, err := berth.Metrics(t.Context())
		if blocked := m.Sum("berth_image_waiting_pods", "state", "blocked"); err == nil &&
			(blocked != 2 || m.Sum("berth_image_lookup_failures_total", "class", "unavailable") < 3) {
			return fmt.Errorf("%v pods are blocked, or too few lookups have failed", blocked)
		}
		return err
	})
	env.WantOn(env.Pod("during", known), "arm")

	hanging.SetFault(fakeregistry.Healthy)
	down.SetFault(fakeregistry.Healthy)
	env.WantOn(held, "arm")
	env.WantOn(refused, "arm")
}

func TestImagesAsTheyChange(t *testing.T) {
	t.Parallel()
	env := imagesCluster(t)
	registry := startImageRegistry(t, fakeregistry.Options{})
	env.StartBerth(harness.SchedulerOptions{Config: harness.BerthConfig(imagesArgs("", registry))})

	t.Run("a push to the tag starts the pod", func(t *testing.T) {
		env := env.Sub(t)
		pod := env.Pod("p", harness.Image(registry.Push("app:v1", "linux/s390x")))
		env.WaitPending(pod, registry.Ref("app:v1"), "linux/s390x")
		registry.Push("app:v1", "linux/s390x", "linux/arm64")
		env.WantOn(pod, "arm")
	})

	t.Run("a Ray head proves its submitter", func(t *testing.T) {
		env := env.Sub(t)
		image := harness.Image(registry.Ref("ray:only-on-nodes"))
		head := env.Pod("head", image, harness.RayHead, harness.Selects(v1.LabelArchStable, "arm64"))
		env.WantOn(head, "arm")
		submitter := env.Pod("submitter", image, harness.Submitter)
		env.WaitPending(submitter, "no such image")
		env.MarkReady(head)
		env.WantOn(submitter, "arm")
	})

	t.Run("Windows builds", func(t *testing.T) {
		env := env.Sub(t)
		windows := harness.Platform("windows", "amd64")
		env.Create(
			harness.Node("ltsc2019", windows, harness.NodeLabel(v1.LabelWindowsBuild, "10.0.17763")),
			harness.Node("ltsc2025", windows, harness.NodeLabel(v1.LabelWindowsBuild, "10.0.26100")),
		)
		env.WantOn(env.Pod("old", harness.Image(registry.PushIndex("win:2019", "windows/amd64:10.0.17763.5122"))), "ltsc2019")
		env.WantOn(env.Pod("new", harness.Image(registry.PushIndex("win:2022", "windows/amd64:10.0.20348.2113"))), "ltsc2025")
	})
}

func TestImagesPolicies(t *testing.T) {
	t.Parallel()
	env := imagesCluster(t)
	registry := startImageRegistry(t, fakeregistry.Options{})
	config := "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nprofiles:\n"
	for profile, settings := range map[string]string{"wait": "", "any": "unknown: Any", "assume": "unknown: Assume, assume: [linux/arm64]"} {
		config += fmt.Sprintf("- {schedulerName: %s, pluginConfig: [{name: Berth, args: {%s}}]}\n", profile, imagesArgs(settings, registry))
	}
	env.StartBerth(harness.SchedulerOptions{Config: config})
	under := func(profile string) *v1.Pod {
		return env.Pod(profile, harness.Image(registry.Ref("missing:v1")), harness.CPU("1"), func(pod *v1.Pod) { pod.Spec.SchedulerName = profile })
	}

	env.WantOn(under("any"), "x86")
	env.WantOn(under("assume"), "arm")
	waiting := under("wait")
	env.WaitPending(waiting, registry.Ref("missing:v1"), "no such image", harness.PlatformsAnnotation)
	env.Update(waiting, func() { metav1.SetMetaDataAnnotation(&waiting.ObjectMeta, harness.PlatformsAnnotation, "linux/arm64") })
	env.WantOn(waiting, "arm")
}
