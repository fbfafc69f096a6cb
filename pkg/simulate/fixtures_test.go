package simulate

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// The fixtures are YAML in flow style. Each meta or spec is further fields, and ends in a comma.
const (
	anywhere  = "annotations: {berth/platforms: any},"
	amd64Only = "annotations: {berth/platforms: linux/amd64},"
	protected = "annotations: {berth/platforms: any, karpenter.sh/do-not-disrupt: 'true'},"
	gpuTaint  = "taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}],"
	tolerant  = "tolerations: [{operator: Exists}],"
)

// node has the architecture arm64 if its name starts with "arm".
func node(name string, cores int, spec string) string {
	arch := "amd64"
	if strings.HasPrefix(name, "arm") {
		arch = "arm64"
	}
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {kubernetes.io/os: linux, kubernetes.io/arch: %s}}, spec: {%s},
		status: {allocatable: {cpu: %d, memory: 64Gi, pods: 110}}}`, name, arch, spec, cores)
}

func podFields(cpu, meta, spec string) string {
	return fmt.Sprintf("metadata: {%s}, spec: {%s containers: [{name: c, image: app, resources: {requests: {cpu: %s}}}]}", meta, spec, cpu)
}

func pod(name, cpu, meta, spec string) string {
	return "{apiVersion: v1, kind: Pod, " + podFields(cpu, "name: "+name+", "+meta, spec) + "}"
}

func job(name string, pods int, cpu, meta, spec string) string {
	return fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {parallelism: %d, template: {%s}}}", name, pods, podFields(cpu, meta, spec))
}

func app(kind, name string, pods int, cpu, meta, spec, rest string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {%s replicas: %d, selector: {matchLabels: {app: %s}}, template: {%s}}}",
		kind, name, rest, pods, name, podFields(cpu, "labels: {app: "+name+"}, "+meta, spec))
}

func gang(name string, minMember, pods int, cpu, groupMeta, podSpec string) string {
	return fmt.Sprintf("{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: %s, %s}, spec: {minMember: %d}}\n---\n", name, groupMeta, minMember) +
		job(name, pods, cpu, anywhere+"labels: {scheduling.x-k8s.io/pod-group: "+name+"},", podSpec)
}

func read(t testing.TB, documents ...string) *input.Set {
	t.Helper()
	set := &input.Set{}
	if err := set.Read("test", strings.NewReader(strings.Join(documents, "\n---\n")), ""); err != nil {
		t.Fatal(err)
	}
	return set
}

// configured gives options with a configuration file that has these BerthArgs, and further top-level fields.
func configured(t testing.TB, args, rest string) Options {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	text := "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, " + rest + " profiles: [{pluginConfig: [{name: Berth, args: {" + args + "}}]}]}"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Options{ConfigFile: path}
}

// run never asks a registry.
func run(t testing.TB, options Options, documents ...string) *Result {
	t.Helper()
	options.Offline = true
	result, err := Simulate(t.Context(), read(t, documents...), options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// layout sums a result up as "workload:node=pods", with "-" for Pending, and then the evicted pods.
func layout(r *Result) string {
	counts := map[string]int{}
	for _, pod := range r.Pods {
		if pod.Node == "" {
			pod.Node = "-"
		}
		counts[pod.Workload.Name+":"+pod.Node]++
	}
	var words []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		words = append(words, fmt.Sprintf("%s=%d", key, counts[key]))
	}
	for _, e := range r.Preempted {
		words = append(words, e.Name+"<"+e.By.Name)
	}
	return strings.Join(words, " ")
}

// complaint is the reason and fix of the last Pending pod.
func complaint(r *Result) string {
	for _, pod := range slices.Backward(r.Pods) {
		if pod.Status == Pending {
			return pod.Reason + " FIX " + pod.Fix
		}
	}
	return ""
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q lacks %q", text, phrase)
		}
	}
}
