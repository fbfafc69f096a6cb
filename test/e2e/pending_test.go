package e2e

import (
	"context"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/test/fakeregistry"
	"github.com/berth-scheduler/berth/test/harness"
)

// wantWoken wants a Pending pod bound within seconds. The limit leaves room for the
// scheduler's longest backoff, 10 s, on a busy machine.
func wantWoken(t *testing.T, env *harness.Env, pod *v1.Pod, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	node, err := env.Cluster.WaitBound(ctx, pod)
	env.Must(err)
	if node != want {
		t.Errorf("pod %s went to %s, want %s", pod.Name, node, want)
	}
}

// wantExplained wants the phrases in a pod's status and in its event, which `kubectl describe` shows.
func wantExplained(t *testing.T, env *harness.Env, pod *v1.Pod, phrases ...string) {
	t.Helper()
	env.WaitPending(pod, phrases...)
	env.WaitEvent(pod, append(phrases, "Warning")...)
}

func TestPodThatLacksThePlatformStartsOnceMended(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		mend func(env *harness.Env, pod *v1.Pod, multiArch string)
		want string
	}{
		"node added": {func(env *harness.Env, _ *v1.Pod, _ string) { env.Create(harness.Node("amd")) }, "amd"},
		"node relabelled": {func(env *harness.Env, _ *v1.Pod, _ string) {
			node := harness.Node("arm")
			env.Update(node, func() { node.Labels[v1.LabelArchStable] = "amd64" })
		}, "arm"},
		"pod annotated": {func(env *harness.Env, pod *v1.Pod, _ string) {
			env.Update(pod, func() { harness.Platforms("linux/arm64")(pod) })
		}, "arm"},
		"image replaced": {func(env *harness.Env, pod *v1.Pod, multiArch string) {
			env.Update(pod, func() { pod.Spec.InitContainers[0].Image = multiArch })
		}, "arm"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, registry := harness.Shared(t), publicRegistry(t)
			env.Create(harness.Node("arm", harness.Arm))
			env.StartBerth(reaching(registry, ""))

			culprit := registry.Push("setup:1", "linux/amd64")
			pod := env.Pod("pod", harness.Image(registry.Push("app:1", "linux/amd64", "linux/arm64")), harness.InitImage(culprit))
			wantExplained(t, env, pod, culprit, "linux/arm64")
			tc.mend(env, pod, registry.Push("setup:2", "linux/amd64", "linux/arm64"))
			wantWoken(t, env, pod, tc.want)
		})
	}
}

func TestPodWhosePlatformIsFullStartsWhenRoomIsMade(t *testing.T) {
	t.Parallel()
	env, registry := harness.Shared(t), publicRegistry(t)
	env.Create(harness.Node("amd"), harness.Node("arm", harness.Arm))
	filler := env.Pod("filler", fillsNode, harness.On("amd"))
	env.StartBerth(reaching(registry, ""))

	image := registry.Push("app:1", "linux/amd64")
	pod := env.Pod("pod", harness.Image(image))
	// An autoscaler sees room on the Arm node, so the owner is told what makes it see otherwise.
	wantExplained(t, env, pod, image, "Insufficient cpu", v1.LabelArchStable)
	env.Remove(filler)
	wantWoken(t, env, pod, "amd")
}

func TestPodWithNoCommonPlatformStartsOnceMended(t *testing.T) {
	t.Parallel()
	env, registry := harness.Shared(t), publicRegistry(t)
	env.Create(harness.Node("amd"), harness.Node("arm", harness.Arm))
	env.StartBerth(reaching(registry, ""))

	amd, arm := registry.Push("amd:1", "linux/amd64"), registry.Push("arm:1", "linux/arm64")
	pod := env.Pod("pod", harness.Image(amd), harness.InitImage(arm))
	wantExplained(t, env, pod, amd, arm)
	env.Update(pod, func() { pod.Spec.Containers[0].Image = arm })
	wantWoken(t, env, pod, "arm")
}

func TestPodWithMistypedPlatformsStartsOnceMended(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	env.Create(harness.Node("amd"))
	env.StartBerth(harness.SchedulerOptions{})

	pod := env.Pod("pod", harness.Platforms("linux/amd46"))
	wantExplained(t, env, pod, harness.PlatformsAnnotation, "amd46")
	env.Update(pod, func() { harness.Platforms("linux/amd64")(pod) })
	wantWoken(t, env, pod, "amd")
}

func TestPodWithUnreadableImageStartsOnceMended(t *testing.T) {
	t.Parallel()
	for name, mend := range map[string]func(*harness.Env, *fakeregistry.Registry, *v1.Pod){
		"registry recovers": func(_ *harness.Env, registry *fakeregistry.Registry, _ *v1.Pod) {
			registry.SetFault(fakeregistry.Healthy)
		},
		"pod annotated": func(env *harness.Env, _ *fakeregistry.Registry, pod *v1.Pod) {
			env.Update(pod, func() { harness.Platforms("linux/amd64")(pod) })
		},
		"another pod proves it": func(env *harness.Env, _ *fakeregistry.Registry, pod *v1.Pod) {
			env.MarkReady(env.Pod("proof", harness.Image(pod.Spec.Containers[0].Image), harness.On("amd")))
		},
		"one platform is left": func(env *harness.Env, _ *fakeregistry.Registry, _ *v1.Pod) { env.Remove(harness.Node("arm")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, registry := harness.Shared(t), publicRegistry(t)
			env.Create(harness.Node("amd"), harness.Node("arm", harness.Arm, harness.Cores(64)))
			env.StartBerth(reaching(registry, ""))
			registry.SetFault(fakeregistry.Unavailable)

			image := registry.Push("app:1", "linux/amd64")
			pod := env.Pod("pod", harness.Image(image), harness.CPU("2"))
			wantExplained(t, env, pod, image, harness.PlatformsAnnotation)
			mend(env, registry, pod)
			wantWoken(t, env, pod, "amd")
		})
	}
}

func TestJobRefusedByANodeStartsOnceMended(t *testing.T) {
	t.Parallel()
	const departing, reserved = "drained", "Require"
	clean := func(env *harness.Env, node *v1.Node, _ *v1.Pod) {
		env.Update(node, func() { node.Spec = v1.NodeSpec{} })
	}
	add := func(env *harness.Env, _ *v1.Node, _ *v1.Pod) { env.Create(harness.Node("new")) }
	for name, tc := range map[string]struct {
		mark              harness.NodeOption
		mend              func(*harness.Env, *v1.Node, *v1.Pod)
		wantMessage, want string
	}{
		"uncordoned":          {harness.Cordoned, clean, departing, "marked"},
		"drain called off":    {harness.Draining, clean, departing, "marked"},
		"replacement arrives": {harness.Draining, add, departing, "new"},
		"taint named": {harness.Draining, func(env *harness.Env, _ *v1.Node, pod *v1.Pod) {
			env.Update(pod, func() { harness.Tolerates(harness.DrainingTaint)(pod) })
		}, departing, "marked"},
		"reserving taint lifted":  {harness.Taint("team", v1.TaintEffectNoSchedule), clean, reserved, "marked"},
		"unreserved node arrives": {harness.GPU, add, reserved, "new"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.Shared(t)
			node := harness.Node("marked", tc.mark)
			env.Create(node)
			env.StartBerth(withArgs("taints: {policy: Require}"))

			pod := env.Pod("pod", harness.OfJob, harness.Tolerates(""))
			wantExplained(t, env, pod, tc.wantMessage)
			tc.mend(env, node, pod)
			wantWoken(t, env, pod, tc.want)
		})
	}
}

func TestPodRefusedAsProtectedStartsOnceUnprotected(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	env.Create(harness.Node("draining", harness.Draining))
	env.StartBerth(harness.SchedulerOptions{})

	pod := env.Pod("pod", harness.DoNotDisrupt, harness.Tolerates(""))
	wantExplained(t, env, pod, "drained")
	env.Update(pod, func() { delete(pod.Annotations, harness.DoNotDisruptAnnotation) })
	wantWoken(t, env, pod, "draining")
}
