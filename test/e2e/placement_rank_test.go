package e2e

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/test/harness"
)

// nodeOptions shortens the tables.
type nodeOptions = []harness.NodeOption

// withArgs configures Berth with BerthArgs.
func withArgs(args string) harness.SchedulerOptions {
	return harness.SchedulerOptions{Config: harness.BerthConfig(args)}
}

func prefers(key, value string) harness.PodOption {
	return func(pod *v1.Pod) {
		pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{Weight: 100, Preference: v1.NodeSelectorTerm{
				MatchExpressions: []v1.NodeSelectorRequirement{{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{value}}},
			}}},
		}}
	}
}

// Each case offers a small plain node and a big marked one, which stock scoring prefers.
func TestMarkedNodeIsAvoidedOnlyByThePodsItHarms(t *testing.T) {
	t.Parallel()
	all, gpu := harness.Tolerates(""), harness.Tolerates(harness.GPUResource)
	daemon := harness.OwnedBy("apps/v1", "DaemonSet", "agent")
	pool := harness.NodeLabel("pool", "big")
	for name, tc := range map[string]struct {
		pod    podOptions
		marked nodeOptions
		want   string
	}{
		"draining, plain pod":        {podOptions{all}, nodeOptions{harness.Draining}, "marked"},
		"draining, job":              {podOptions{all, harness.OfJob}, nodeOptions{harness.Draining}, "plain"},
		"draining, protected":        {podOptions{all, harness.DoNotDisrupt}, nodeOptions{harness.Draining}, "plain"},
		"draining, daemon":           {podOptions{all, harness.DoNotDisrupt, daemon}, nodeOptions{harness.Draining}, "marked"},
		"spot, job":                  {podOptions{harness.OfJob}, nodeOptions{harness.Spot}, "marked"},
		"spot, submitter":            {podOptions{harness.Submitter}, nodeOptions{harness.Spot}, "plain"},
		"spot, Ray head":             {podOptions{harness.RayHead}, nodeOptions{harness.Spot}, "plain"},
		"spot, not safe to evict":    {podOptions{harness.Annotation("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")}, nodeOptions{harness.Spot}, "plain"},
		"spot, preferred":            {podOptions{harness.Submitter, prefers(harness.CapacityTypeLabel, "spot")}, nodeOptions{harness.Spot}, "marked"},
		"GPU, plain pod":             {podOptions{gpu}, nodeOptions{harness.GPU}, "marked"},
		"GPU, job":                   {podOptions{gpu, harness.OfJob}, nodeOptions{harness.GPU}, "plain"},
		"GPU, job that asks for one": {podOptions{harness.WantsGPU, harness.OfJob}, nodeOptions{harness.GPU}, "marked"},
		"GPU with no taint, job":     {podOptions{harness.OfJob}, nodeOptions{harness.Offers(harness.GPUResource, "1")}, "plain"},
		"GPU, pool preferred":        {podOptions{gpu, harness.OfJob, prefers("pool", "big")}, nodeOptions{harness.GPU, pool}, "marked"},
		"GPU, only zone preferred":   {podOptions{gpu, harness.OfJob, prefers(v1.LabelTopologyZone, "a")}, nodeOptions{harness.GPU, harness.Zone("a")}, "plain"},
		"architecture taint, job":    {podOptions{all, harness.OfJob}, nodeOptions{harness.Arm, harness.Taint(v1.LabelArchStable, v1.TaintEffectNoSchedule)}, "marked"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.Shared(t)
			env.Create(harness.Node("plain"), harness.Node("marked", append(tc.marked, harness.Cores(64))...))
			env.StartBerth(harness.SchedulerOptions{})
			env.WantOn(env.Pod("pod", append(tc.pod, harness.CPU("2"))...), tc.want)
		})
	}
}

func TestDepartingNodesTakeOnlyJobsThatMeanThem(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	deleted := harness.Node("deleted")
	deleted.Finalizers = []string{"example.com/hold"}
	env.Create(deleted, harness.Node("cordoned", harness.Cordoned), harness.Node("draining", harness.Draining),
		harness.Node("scaled-down", harness.Taint("ToBeDeletedByClusterAutoscaler", v1.TaintEffectNoSchedule)))
	env.Must(env.Objects.Delete(t.Context(), deleted))
	env.StartBerth(harness.SchedulerOptions{})

	all := harness.Tolerates("")
	env.WaitPending(env.Pod("blanket", harness.OfJob, all), "4 node(s) were being drained")
	env.WantOn(env.Pod("names-taint", harness.OfJob, harness.Tolerates(harness.DrainingTaint)), "draining")
	env.WantOn(env.Pod("names-node", harness.OfJob, all, harness.Selects(v1.LabelHostname, "cordoned")), "cordoned")
}

func TestTiersFillInOrder(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	// The worse the tier, the better a node's stock score; each has room for one pod.
	one := harness.Offers(v1.ResourcePods, "1")
	env.Create(harness.Node("plain", one), harness.Node("unstable", one, harness.Spot, harness.Cores(16)),
		harness.Node("reserved", one, harness.GPU, harness.Cores(32)),
		harness.Node("both", one, harness.GPU, harness.Spot, harness.Cores(64)))
	// Overflow comes before preemption: this pod could make room on a plain node.
	env.Create(harness.Node("occupied", one))
	bystander := env.Pod("bystander", harness.On("occupied"))
	env.StartBerth(harness.SchedulerOptions{})

	for _, want := range []string{"plain", "unstable", "reserved", "both"} {
		env.WantOn(env.Pod("to-"+want, harness.Submitter, harness.Tolerates(harness.GPUResource), harness.CPU("4"), harness.Priority(100)), want)
	}
	if env.Gone(bystander) {
		t.Error("a pod was preempted while a node of a worse tier had room")
	}
}

// kube-scheduler scores a sample, which mostly misses the one untainted node.
func TestSubmittersFindOneUntaintedNodeAmong1500(t *testing.T) {
	t.Parallel()
	// Removing this many nodes would take longer than starting a control plane.
	env := harness.Dedicated(t, harness.Options{})
	nodes := append(harness.Nodes("gpu", 1500, harness.GPU, harness.Cores(64)), harness.Node("untainted"))
	env.Must(env.CreateMany(t.Context(), harness.All(nodes)...))
	env.StartBerth(harness.SchedulerOptions{})

	pods := harness.Pods("submitter", 20, harness.Submitter, harness.Tolerates(harness.GPUResource), harness.CPU("500m"))
	for i, pod := range pods {
		env.Create(pod)
		if i < 16 {
			env.WantOn(pod, "untainted")
		} else {
			env.WantOn(pod, "gpu-")
		}
	}
}

func TestRequireKeepsReservedNodesForPodsThatAsk(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	env.Create(harness.Node("gpu", harness.GPU, harness.NodeLabel("pool", "gpu"), harness.Zone("a")))
	env.StartBerth(withArgs("taints: {policy: Require}"))

	gpu := harness.Tolerates(harness.GPUResource)
	env.WaitPending(env.Pod("tolerates", harness.OfJob, gpu), "Require")
	env.WaitPending(env.Pod("selects-zone", harness.OfJob, gpu, harness.Selects(v1.LabelTopologyZone, "a")), "Require")
	env.WantOn(env.Pod("asks", harness.OfJob, harness.WantsGPU), "gpu")
	env.WantOn(env.Pod("selects-pool", harness.OfJob, gpu, harness.Selects("pool", "gpu")), "gpu")
	env.WantOn(env.Pod("no-job", gpu), "gpu")
}

func TestSoftSpreadingBeatsTiers(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	env.Create(harness.Node("plain", harness.Zone("a")), harness.Node("spot", harness.Zone("b"), harness.Spot))
	env.StartBerth(harness.SchedulerOptions{})

	pods := harness.Pods("web", 6, harness.DoNotDisrupt, spreadsOverZones(v1.ScheduleAnyway))
	env.Create(harness.All(pods)...)
	if counts := podsPerNode(env, pods); counts["spot"] == 0 || counts["spot"] > counts["plain"] {
		t.Errorf("pods on each node = %v, want some on spot, and no more than on plain", counts)
	}
}

func TestPinningJobsShareANodeAndReplicasDoNot(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		owner     harness.PodOption
		wantNodes int
	}{
		"jobs":     {harness.OfJob, 1},
		"replicas": {harness.OwnedBy("apps/v1", "ReplicaSet", "web"), 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.Shared(t)
			env.Create(harness.All(harness.Nodes("node", 4))...)
			env.StartBerth(harness.SchedulerOptions{})
			pods := harness.Pods("pod", 4, tc.owner, harness.DoNotDisrupt, harness.CPU("2"))
			env.Create(harness.All(pods)...)
			if counts := podsPerNode(env, pods); len(counts) != tc.wantNodes {
				t.Errorf("pods on each node = %v, want %d nodes", counts, tc.wantNodes)
			}
		})
	}
}

func TestPreferredArchitectureYieldsToImageAndTier(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	env.Create(harness.Node("amd", harness.Cores(16)), harness.Node("arm", harness.Arm, harness.Spot))
	env.StartBerth(withArgs("preferredArchitectures: [arm64]"))

	env.WantOn(env.Pod("either", harness.OfJob, harness.CPU("1")), "arm")
	env.WantOn(env.Pod("amd64-only", harness.OfJob, harness.Platforms("linux/amd64")), "amd")
	env.WantOn(env.Pod("protected", harness.Submitter), "amd")
}
