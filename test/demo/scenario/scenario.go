// Package scenario is the demo's cluster and workloads, and the judge of where they land.
package scenario

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/fakeregistry"
	"github.com/berth-scheduler/berth/test/harness"
)

// WorkloadLabel holds the name of a pod's workload.
const WorkloadLabel = "workload"

// The images. Only the first lacks arm64.
const (
	amd64Image = "amd64-only:1"
	multiImage = "multi-arch:1"
)

// Workload is one row group of the demo's table: Jobs or bare pods that are created together.
type Workload struct {
	Name string
	// About says what sets its pods apart.
	About   string
	Objects []client.Object
	// Pods is how many pods the objects amount to.
	Pods int
}

// Cluster is the nodes and priority classes. The nodes that are wrong for most pods
// are also the biggest and emptiest, as new capacity tends to be.
func Cluster() []client.Object {
	return []client.Object{
		harness.Node("amd64-0"),
		harness.Node("amd64-1"),
		harness.Node("arm64-0", harness.Arm, harness.Cores(32)),
		harness.Node("arm64-1", harness.Arm, harness.Cores(32)),
		harness.Node("spot-0", harness.Spot, harness.Cores(48)),
		harness.Node("gpu-0", harness.GPU, harness.Offers(harness.GPUResource, "2"), harness.Cores(64)),
		harness.Node("draining-0", harness.Draining, harness.Cores(64)),
		harness.PriorityClass(10),
		harness.PriorityClass(1000),
	}
}

// Config is Berth's configuration, in the version that upstream no longer reads.
func Config(registry *fakeregistry.Registry) string {
	return fmt.Sprintf(`apiVersion: kubescheduler.config.k8s.io/v1beta3
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: berth
  plugins:
    multiPoint:
      enabled: [{name: Berth}]
  pluginConfig:
  - name: Berth
    args:
      images:
        registries: [{host: %q, plainHTTP: true}]
`, registry.Host())
}

// Workloads pushes the images and returns the workloads, in the order of their creation.
func Workloads(registry *fakeregistry.Registry, schedulerName string) []Workload {
	amd64 := harness.Image(registry.Push(amd64Image, "linux/amd64"))
	multi := harness.Image(registry.Push(multiImage, "linux/amd64", "linux/arm64"))
	b := builder{schedulerName}
	return []Workload{
		b.job("train", "Job, do-not-disrupt", 2, multi, harness.CPU("4"), harness.DoNotDisrupt),
		b.job("etl", "Job, amd64-only image", 3, amd64, harness.CPU("2")),
		b.job("submitter", "Ray submitter, amd64-only, tolerates GPUs", 3, amd64, harness.CPU("500m"),
			harness.Submitter, harness.Tolerates(harness.GPUResource)),
		b.job("backup", "Job, tolerates all taints", 2, multi, harness.CPU("1"), harness.Tolerates("")),
		b.pod("finetune", "GPU, do-not-disrupt, priority 0", multi, harness.WantsGPU, harness.DoNotDisrupt),
		b.pod("notebook", "GPU, priority 10", multi, harness.WantsGPU, harness.Priority(10)),
		b.pod("urgent", "GPU, priority 1000", multi, harness.WantsGPU, harness.Priority(1000)),
	}
}

type builder struct{ schedulerName string }

func (b builder) common(name string) harness.PodOption {
	return func(pod *v1.Pod) {
		pod.Namespace, pod.Labels[WorkloadLabel], pod.Spec.SchedulerName = metav1.NamespaceDefault, name, b.schedulerName
	}
}

func (b builder) job(name, about string, pods int32, opts ...harness.PodOption) Workload {
	return Workload{name, about, []client.Object{harness.Job(name, pods, append(opts, b.common(name))...)}, int(pods)}
}

func (b builder) pod(name, about string, opts ...harness.PodOption) Workload {
	return Workload{name, about, []client.Object{harness.Pod(name, append(opts, b.common(name))...)}, 1}
}
