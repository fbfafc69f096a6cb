package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/test/fakeregistry"
	"github.com/berth-scheduler/berth/test/harness"
)

const gangConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: berth
  plugins:
    multiPoint:
      enabled: [{name: Coscheduling}]
`

func inGang(name string) harness.PodOption { return harness.Label(v1alpha1.PodGroupLabel, name) }

func gangGroup(name string, minMember int) *v1alpha1.PodGroup {
	return &v1alpha1.PodGroup{Name: name, Spec: v1alpha1.PodGroupSpec{MinMember: int32(minMember)}}
}

func sameArchitectureGroup(name string, minMember int) *v1alpha1.PodGroup {
	group := gangGroup(name, minMember)
	group.Annotations = map[string]string{"berth/same-architecture": "true"}
	return group
}

// createGang creates a PodGroup and its minMember pods, of one CPU each.
func createGang(env *harness.Env, group *v1alpha1.PodGroup, opts ...harness.PodOption) []*v1.Pod {
	pods := harness.Pods(group.Name, int(group.Spec.MinMember), append([]harness.PodOption{inGang(group.Name), harness.CPU("1")}, opts...)...)
	env.Create(group)
	env.Create(harness.All(pods)...)
	return pods
}

func wantGangOn(env *harness.Env, pods []*v1.Pod, prefix string) {
	for _, pod := range pods {
		env.WantOn(pod, prefix)
	}
}

func wantGangPending(env *harness.Env, pods []*v1.Pod, phrases ...string) {
	for _, pod := range pods {
		env.WaitPending(pod, phrases...)
	}
}

func removeGang(env *harness.Env, pods []*v1.Pod) {
	for _, pod := range pods {
		env.Remove(pod)
	}
}

func wantGangStatus(env *harness.Env, group *v1alpha1.PodGroup, phase v1alpha1.PodGroupPhase, running, succeeded int32) {
	env.Eventually(fmt.Sprintf("%s to be %s with %d running and %d succeeded", group.Name, phase, running, succeeded), func() error {
		if env.Get(group); group.Status.Phase != phase || group.Status.Running != running || group.Status.Succeeded != succeeded {
			return fmt.Errorf("its status is %+v", group.Status)
		}
		return nil
	})
}

func wantWaiters(t *testing.T, env *harness.Env, berth *harness.Scheduler, want float64) {
	env.Eventually(fmt.Sprint(want, " members to wait"), func() error {
		metrics, err := berth.Metrics(t.Context())
		if n := metrics.Sum("scheduler_goroutines", "operation", "binding"); err == nil && n != want {
			return fmt.Errorf("%v do", n)
		}
		return err
	})
}

func TestGangsShareACluster(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	env.Create(harness.All(harness.Nodes("node", 10, harness.Cores(1)))...)
	victim := env.Pod("victim", harness.On("node-0"), harness.CPU("1"))
	huge := createGang(env, gangGroup("huge", 10), harness.Priority(100))
	first, second := createGang(env, gangGroup("a", 6)), createGang(env, gangGroup("b", 6))
	env.StartBerth(harness.SchedulerOptions{Config: gangConfig})

	// Either may win, as the gang that never fits lets go of its nodes just before.
	env.Eventually("one gang to be bound", func() error {
		first, second = second, first
		if env.Get(first[0]); first[0].Spec.NodeName == "" {
			return fmt.Errorf("%s is Pending", first[0].Name)
		}
		return nil
	})
	wantGangOn(env, first, "node")
	wantGangPending(env, second, "6 members", "Insufficient cpu")
	wantGangPending(env, huge, "10 members", "Insufficient cpu")
	env.WantOn(env.Pod("lone", harness.CPU("1")), "node")

	removeGang(env, first)
	wantGangOn(env, second, "node")
	if env.Gone(victim) {
		t.Error("a gang without quorum preempted a pod")
	}
}

func TestGangLargerThanTheBindsInFlight(t *testing.T) {
	t.Parallel()
	const size = 300
	env := harness.Shared(t)
	env.Create(harness.All(harness.Nodes("node", 3, harness.Cores(size/3)))...)
	env.Create(gangGroup("large", size))
	pods := harness.Pods("large", size, harness.In(env.Namespace), inGang("large"), harness.CPU("1"))
	env.Must(env.CreateMany(t.Context(), harness.All(pods)...))
	berth := env.StartBerth(harness.SchedulerOptions{Config: gangConfig})
	wantGangOn(env, pods, "node")

	// A member costs what a lone pod does: one cycle, and no write to its status.
	metrics, err := berth.Metrics(t.Context())
	env.Must(err)
	refusals, patches := metrics.Sum("scheduler_schedule_attempts_total", "result", "unschedulable"), metrics.Sum("rest_client_requests_total", "method", "PATCH")
	if posts := metrics.Sum("rest_client_requests_total", "method", "POST"); refusals > 0 || patches > posts/4 || posts < size/2 {
		t.Errorf("%v refusals, %v patches and %v posts for %d members", refusals, patches, posts, size)
	}
}

// Left to itself, the queue asks a hint about every member for every other that lets go.
func TestLargeGangLetsGoWithLinearWork(t *testing.T) {
	t.Parallel()
	const size = 300
	env := harness.Shared(t)
	// The amd64 nodes are idler, yet three members short.
	env.Create(harness.All(harness.Nodes("amd", 3, harness.Offers(v1.ResourceCPU, "99900m")))...)
	env.Create(harness.All(harness.Nodes("arm", 3, harness.Arm, harness.Cores(size/3-1)))...)
	env.Create(sameArchitectureGroup("large", size))
	pods := harness.Pods("large", size, harness.In(env.Namespace), inGang("large"), harness.CPU("1"))
	env.Must(env.CreateMany(t.Context(), harness.All(pods)...))
	berth := env.StartBerth(harness.SchedulerOptions{Config: gangConfig, Flags: []string{"--vmodule=scheduling_queue=5"}})
	wantGangPending(env, pods, "300 members")
	env.Create(harness.Node("arm-new", harness.Arm, harness.Cores(3)))
	wantGangOn(env, pods, "arm")

	// The gang lets go at least three times, and each alone would pass this bound.
	if asked := strings.Count(berth.Log(), "Checking event for in-flight pod") + strings.Count(berth.Log(), "Event is not making"); asked == 0 || asked > size*size/2 {
		t.Errorf("the queue weighed %d events for %d members", asked, size)
	}
}

func TestGangThatLetsGoWakesThePodsThatAnyMemberBlocked(t *testing.T) {
	t.Parallel()
	hostPort := func(port int32) harness.PodOption {
		return func(pod *v1.Pod) {
			pod.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: port, HostPort: port}}
		}
	}
	env := harness.Shared(t)
	env.Create(harness.Node("node"), gangGroup("gang", 3))
	berth := env.StartBerth(harness.SchedulerOptions{Config: gangConfig})
	env.Pod("first", inGang("gang"), hostPort(8001))
	env.Pod("second", inGang("gang"), hostPort(8002))
	unclaimed := env.Pod("unclaimed", inGang("gang"), func(pod *v1.Pod) {
		pod.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "device", ResourceClaimName: new("missing")}}
	})
	wantWaiters(t, env, berth, 2)
	blocked := []*v1.Pod{env.Pod("by-first", hostPort(8001)), env.Pod("by-second", hostPort(8002))}
	wantGangPending(env, blocked, "free ports")

	env.Remove(unclaimed)
	wantGangOn(env, blocked, "node")
}

func TestGangLandsOnOneArchitecture(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	registry := fakeregistry.Start(fakeregistry.Options{})
	t.Cleanup(registry.Close)
	both, amd := registry.Push("both:1", "linux/amd64", "linux/arm64"), registry.Push("amd:1", "linux/amd64")
	// The amd64 nodes are idler, yet take only three members.
	env.Create(harness.All(harness.Nodes("amd", 3, harness.Offers(v1.ResourceCPU, "1900m")))...)
	env.Create(harness.All(harness.Nodes("arm", 4, harness.Arm, harness.Cores(1)))...)
	env.StartBerth(harness.SchedulerOptions{Config: gangConfig + fmt.Sprintf(
		"  pluginConfig: [{name: Berth, args: {images: {registries: [{host: %q, plainHTTP: true}]}}}]\n", registry.Host())})

	portable := createGang(env, sameArchitectureGroup("portable", 4), harness.Image(both), harness.Gated, harness.OfJob)
	wantGangOn(env, portable, "arm")
	marked := slices.DeleteFunc(slices.Clone(portable), func(pod *v1.Pod) bool {
		events, err := env.Events(t.Context(), pod)
		env.Must(err)
		return !slices.ContainsFunc(events, func(e v1.Event) bool { return e.Reason == "FailedScheduling" })
	})
	if len(marked) > 1 {
		t.Errorf("%d members were marked Unschedulable, want only the one that found no amd64 node", len(marked))
	}
	env.Get(portable[0])
	if terms := gateTerms(portable[0]); len(terms) != 1 || terms[0] != "linux amd64,arm64" {
		t.Errorf("the gate wrote %q, want all of the image's platforms", terms)
	}
	env.WaitPending(env.Pod("extra", inGang("portable"), harness.CPU("1")), "3 node(s) were not arm64")

	env.Create(harness.Node("arm-large", harness.Arm), sameArchitectureGroup("tied", 2))
	tied := []*v1.Pod{env.Pod("either", inGang("tied"), harness.Image(both)), env.Pod("only", inGang("tied"), harness.Image(amd))}
	wantGangOn(env, tied, "amd")
}

func TestGangSurvivesRestarts(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	registry := fakeregistry.Start(fakeregistry.Options{})
	t.Cleanup(registry.Close)
	image := registry.Push("slow:1", "linux/amd64")
	options := harness.SchedulerOptions{Config: gangConfig + fmt.Sprintf(
		"  pluginConfig: [{name: Berth, args: {images: {deadline: 1m, registries: [{host: %q, plainHTTP: true}]}}}]\n", registry.Host())}
	env.Create(harness.All(harness.Nodes("node", 3, harness.Cores(1)))...)

	// One member's lookup hangs, so the other two wait at Permit.
	registry.SetFault(fakeregistry.Hang)
	berth := env.StartBerth(options)
	group := gangGroup("gang", 3)
	env.Create(group)
	member := func(name string, opts ...harness.PodOption) *v1.Pod {
		return env.Pod(name, append(opts, inGang("gang"), harness.CPU("1"), harness.OfJob)...)
	}
	pods := []*v1.Pod{member("a"), member("b"), member("c", harness.Image(image))}
	wantWaiters(t, env, berth, 2)
	wantGangStatus(env, group, v1alpha1.PodGroupPending, 0, 0)
	berth.Kill()

	registry.SetFault(fakeregistry.Healthy)
	berth = env.StartBerth(options)
	wantGangOn(env, pods, "node")
	wantGangStatus(env, group, v1alpha1.PodGroupScheduling, 0, 0)
	for _, pod := range pods {
		env.MarkReady(pod)
	}
	wantGangStatus(env, group, v1alpha1.PodGroupRunning, 3, 0)
	for _, pod := range pods {
		env.Must(env.PatchStatus(t.Context(), pod, v1.PodStatus{Phase: v1.PodSucceeded}))
	}
	wantGangStatus(env, group, v1alpha1.PodGroupFinished, 0, 3)
	berth.Kill()

	// The Job's last pod comes alone, to a scheduler that never saw the others run.
	env.StartBerth(options)
	env.WantOn(member("last"), "node")
}

func TestGangsOfSchedulerPluginsConfigurations(t *testing.T) {
	t.Parallel()
	corpus := os.Getenv("BERTH_CORPUS")
	if corpus == "" {
		t.Skip("BERTH_CORPUS is not set")
	}
	for _, name := range []string{"09-coscheduling-v1beta2.yaml", "11-coscheduling-v1.yaml"} {
		t.Run(name, func(t *testing.T) {
			env := harness.Shared(t)
			text, err := os.ReadFile(filepath.Join(corpus, "configs", name))
			env.Must(err)
			env.Create(harness.All(harness.Nodes("amd", 2, harness.Offers(v1.ResourceCPU, "1900m")))...)
			env.Create(harness.All(harness.Nodes("arm", 2, harness.Arm, harness.Cores(1)))...)
			env.StartBerth(harness.SchedulerOptions{Config: strings.ReplaceAll(string(text), "/v1beta2", "/v1")})

			pods := createGang(env, sameArchitectureGroup("gang", 3), harness.Stock)
			wantGangPending(env, pods, "3 members")
			env.Create(harness.Node("arm-new", harness.Arm, harness.Cores(1)))
			wantGangOn(env, pods, "arm")
		})
	}
}
