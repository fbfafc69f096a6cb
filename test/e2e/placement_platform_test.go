package e2e

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/test/fakeregistry"
	"github.com/berth-scheduler/berth/test/harness"
)

// podOptions shortens the tables.
type podOptions = []harness.PodOption

// publicRegistry is a registry that lasts as long as the test.
func publicRegistry(t *testing.T) *fakeregistry.Registry {
	registry := fakeregistry.Start(fakeregistry.Options{})
	t.Cleanup(registry.Close)
	return registry
}

// reaching configures Berth to reach a registry. more holds further fields of `images`.
func reaching(registry *fakeregistry.Registry, more string) harness.SchedulerOptions {
	args := fmt.Sprintf("images: {registries: [{host: %q, plainHTTP: true}], %s}", registry.Host(), more)
	return harness.SchedulerOptions{Config: harness.BerthConfig(args)}
}

func TestPlatformDecidesTheNode(t *testing.T) {
	t.Parallel()
	env, registry := harness.Shared(t), publicRegistry(t)
	// Left to itself, the scheduler takes the emptiest node: windows, then arm.
	env.Create(harness.Node("amd"), harness.Node("arm", harness.Arm, harness.Cores(64)),
		harness.Node("windows", harness.Platform("windows", "amd64"), harness.Cores(1000)))
	env.StartBerth(reaching(registry, fmt.Sprintf("rules: [{match: %q, platforms: [linux/amd64]}]", registry.Ref("legacy/*"))))

	both, arm := registry.Push("both:1", "linux/amd64", "linux/arm64"), registry.Push("arm:1", "linux/arm64")
	amd, legacy := registry.Push("amd:1", "linux/amd64"), registry.Push("legacy/app:1", "linux/arm64")
	digest := registry.PutManifest("pinned", fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": [
		{"mediaType": "application/vnd.oci.image.manifest.v1+json", "size": 2, "digest": %q, "platform": {"os": "linux", "architecture": "amd64"}}]}`,
		fakeregistry.Digest([]byte("{}"))))
	sidecar := func(pod *v1.Pod) {
		pod.Spec.Containers = append(pod.Spec.Containers, v1.Container{Name: "side", Image: amd})
	}

	for name, tc := range map[string]struct {
		pod  podOptions
		want string
	}{
		"index of both":            {podOptions{harness.Image(both)}, "arm"},
		"index without arm64":      {podOptions{harness.Image(registry.Push("index:1", "linux/amd64", "linux/s390x"))}, "amd"},
		"single manifest":          {podOptions{harness.Image(amd)}, "amd"},
		"single arm64 manifest":    {podOptions{harness.Image(arm)}, "arm"},
		"32-bit arm is not arm64":  {podOptions{harness.Image(registry.Push("v7:1", "linux/amd64", "linux/arm/v7"))}, "amd"},
		"digest":                   {podOptions{harness.Image(registry.Ref("pinned@" + digest))}, "amd"},
		"digest beats its tag":     {podOptions{harness.Image(registry.Push("pinned:1", "linux/arm64") + "@" + digest)}, "amd"},
		"init container":           {podOptions{harness.Image(both), harness.InitImage(amd)}, "amd"},
		"second container":         {podOptions{harness.Image(both), sidecar}, "amd"},
		"annotation over registry": {podOptions{harness.Image(arm), harness.Platforms("linux/amd64")}, "amd"},
		"annotation any":           {podOptions{harness.Image(amd), harness.Platforms("any")}, "windows"},
		"rule over registry":       {podOptions{harness.Image(legacy)}, "amd"},
		"annotation over rule":     {podOptions{harness.Image(legacy), harness.Platforms("linux/arm64")}, "arm"},
	} {
		t.Run(name, func(t *testing.T) {
			env := env.Sub(t)
			pod := env.Pod("pod", append(tc.pod, harness.CPU("1"))...)
			env.WantOn(pod, tc.want)
			env.Remove(pod)
		})
	}
}

func TestStatedPlatformsAskNoRegistry(t *testing.T) {
	t.Parallel()
	env, registry := harness.Shared(t), publicRegistry(t)
	env.Create(harness.Node("amd"), harness.Node("arm", harness.Arm, harness.Cores(64)))
	env.StartBerth(reaching(registry, fmt.Sprintf("rules: [{match: %q, platforms: [linux/amd64]}]", registry.Ref("legacy/*"))))

	env.WantOn(env.Pod("by-rule", harness.Image(registry.Ref("legacy/app:1"))), "amd")
	env.WantOn(env.Pod("annotated", harness.Image(registry.Ref("app:1")), harness.Platforms("linux/amd64")), "amd")
	if requests := registry.Counts().Total; requests > 0 {
		t.Errorf("the registry had %d requests, want none", requests)
	}
}

func TestHardSpreadIgnoresZonesOfOtherPlatforms(t *testing.T) {
	t.Parallel()
	env, registry := harness.Shared(t), publicRegistry(t)
	env.Create(harness.Node("amd-a", harness.Zone("a"), harness.Cores(64)), harness.Node("amd-b", harness.Zone("b")),
		harness.Node("arm-c", harness.Zone("c"), harness.Arm), harness.Node("arm-d", harness.Zone("d"), harness.Arm))
	env.StartBerth(reaching(registry, ""))

	pods := harness.Pods("web", 6, harness.Image(registry.Push("web:1", "linux/amd64")), spreadsOverZones(v1.DoNotSchedule))
	env.Create(harness.All(pods)...)
	if diff := cmp.Diff(map[string]int{"amd-a": 3, "amd-b": 3}, podsPerNode(env, pods)); diff != "" {
		t.Errorf("pods on each node (-want +got):\n%s", diff)
	}
}

func spreadsOverZones(when v1.UnsatisfiableConstraintAction) harness.PodOption {
	return func(pod *v1.Pod) {
		pod.Labels["spread"] = "zones"
		pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: when,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"spread": "zones"}},
		}}
	}
}

// podsPerNode waits until all the pods are bound.
func podsPerNode(env *harness.Env, pods []*v1.Pod) map[string]int {
	counts := map[string]int{}
	for _, pod := range pods {
		counts[env.WaitBound(pod)]++
	}
	return counts
}
