package server

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/berth-scheduler/berth/pkg/placement"
	"github.com/berth-scheduler/berth/pkg/resolve"
)

var (
	apps   = []string{"web", "api"}
	zones  = []string{"z1", "z2", "z3"}
	images = []string{"app:1", "app:2"}
	taints = []v1.Taint{
		{Key: "nvidia.com/gpu", Effect: v1.TaintEffectNoSchedule},
		{Key: "karpenter.sh/disrupted", Effect: v1.TaintEffectNoSchedule},
		{Key: "noisy", Effect: v1.TaintEffectPreferNoSchedule},
	}
)

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) randomNode() *v1.Node {
	w.serial++
	name, cores := fmt.Sprintf("node-%d", w.serial), pick(w, 4, 8, 16)
	node := st.MakeNode().Name(name).Label(v1.LabelHostname, name).Label(v1.LabelOSStable, "linux").
		Capacity(map[v1.ResourceName]string{v1.ResourceCPU: fmt.Sprint(cores), v1.ResourceMemory: fmt.Sprint(2*cores, "Gi"), v1.ResourcePods: "20"}).Obj()
	if w.oneIn(4) {
		node.Status.Images = []v1.ContainerImage{{Names: []string{pick(w, images...)}, SizeBytes: 900 << 20}}
	}
	if w.oneIn(5) {
		node.Status.Allocatable["nvidia.com/gpu"] = resource.MustParse("2")
	}
	w.redecorate(node)
	return node
}

func (w *world) redecorate(node *v1.Node) {
	node.Labels[v1.LabelArchStable] = pick(w, "amd64", "amd64", "arm64")
	node.Labels["karpenter.sh/capacity-type"] = pick(w, "spot", "on-demand", "on-demand")
	node.Labels["pool"] = pick(w, "a", "b")
	if node.Labels[v1.LabelTopologyZone] = pick(w, zones...); w.oneIn(20) {
		delete(node.Labels, v1.LabelTopologyZone)
	}
	node.Spec.Taints = slices.DeleteFunc(slices.Clone(taints), func(v1.Taint) bool { return !w.oneIn(5) })
	node.Spec.Unschedulable = w.oneIn(20)
}

// traits each change one thing that some plugin reads.
var traits = []func(*world, *st.PodWrapper){
	func(w *world, p *st.PodWrapper) {
		p.Annotation(resolve.Annotation, pick(w, "any", "linux/amd64", "linux/arm64"))
	},
	func(w *world, p *st.PodWrapper) { p.Annotation(placement.DoNotDisrupt, pick(w, "true", "10m", "1h")) },
	func(w *world, p *st.PodWrapper) { p.Spec.Containers[0].Image = pick(w, images...) },
	func(w *world, p *st.PodWrapper) { p.Priority(pick[int32](w, 0, 10)) },
	func(w *world, p *st.PodWrapper) { p.NodeSelector(map[string]string{"pool": pick(w, "a", "b")}) },
	func(w *world, p *st.PodWrapper) {
		p.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: pick[int32](w, 80, 81)}}
	},
	func(_ *world, p *st.PodWrapper) {
		p.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
	},
	func(_ *world, p *st.PodWrapper) {
		p.Spec.Containers[0].Resources.Requests["nvidia.com/gpu"] = resource.MustParse("1")
	},
	func(_ *world, p *st.PodWrapper) { p.Toleration(taints[0].Key) },
	func(_ *world, p *st.PodWrapper) { p.Overhead(v1.ResourceList{v1.ResourceCPU: resource.MustParse("1")}) },
	func(_ *world, p *st.PodWrapper) { p.InitReq(map[v1.ResourceName]string{v1.ResourceCPU: "5"}) },
	func(w *world, p *st.PodWrapper) {
		p.Spec.Containers[0].Resources.Requests = v1.ResourceList{
			v1.ResourceCPU: resource.MustParse(pick(w, "250m", "1", "3", "12", "40")), v1.ResourceMemory: resource.MustParse(pick(w, "256Mi", "2Gi", "7Gi")),
		}
	},
	func(w *world, p *st.PodWrapper) {
		app := pick(w, apps...)
		p.Label("app", app).OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app, Controller: new(true)}}
	},
	func(w *world, p *st.PodWrapper) {
		term := v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: "pool", Operator: v1.NodeSelectorOpIn, Values: []string{pick(w, "a", "b")}}}}
		p.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{Weight: 5, Preference: term}}}}
	},
}

// neighbourTraits make a verdict depend on other nodes.
var neighbourTraits = []func(*world, *st.PodWrapper){
	func(w *world, p *st.PodWrapper) { p.PVC(pick(w, zones...)) },
	func(w *world, p *st.PodWrapper) { p.PVC(pick(w, zones...)) },
	func(w *world, p *st.PodWrapper) {
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
		p.Label("app", "web").SpreadConstraint(1, v1.LabelTopologyZone, pick(w, v1.DoNotSchedule, v1.ScheduleAnyway), selector, nil, nil, nil, nil)
	},
	func(w *world, p *st.PodWrapper) {
		p.PodAntiAffinityIn("app", v1.LabelHostname, []string{"api"}, pick(w, st.PodAntiAffinityWithRequiredReq, st.PodAntiAffinityWithPreferredReq))
	},
	func(w *world, p *st.PodWrapper) {
		p.NodeAffinityIn(metav1.ObjectNameField, []string{pick(w, w.nodes...).Name}, st.NodeSelectorTypeMatchFields)
	},
}

func jobShape() *v1.Pod {
	pod := st.MakePod().Namespace(metav1.NamespaceDefault).SchedulerName("berth").Annotation(resolve.Annotation, "linux/amd64").
		Req(map[v1.ResourceName]string{v1.ResourceCPU: "500m", v1.ResourceMemory: "1Gi"}).Obj()
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "job", Controller: new(true)}}
	return pod
}

// randomShapes differ from an earlier one in a single trait, so that a key which misses one shows.
func (w *world) randomShapes(count int, neighbours bool) []*v1.Pod {
	shapes := []*v1.Pod{jobShape()}
	for len(shapes) < count {
		shape := &st.PodWrapper{Pod: *pick(w, shapes[len(shapes)/2:]...).DeepCopy()}
		pick(w, traits...)(w, shape)
		shapes = append(shapes, shape.Obj())
	}
	for i := 0; neighbours && i < len(neighbourTraits); i++ {
		shape := &st.PodWrapper{Pod: *pick(w, shapes...).DeepCopy()}
		neighbourTraits[i](w, shape)
		shapes = append(shapes, shape.Obj())
	}
	return shapes
}

// disturb does something that the scheduler did not decide.
func (w *world) disturb(shapes []*v1.Pod) {
	c, node := w.sched.Cache, w.random.IntN(len(w.nodes))
	switch event := w.random.IntN(12); {
	case event < 2:
		w.bind(w.instance(pick(w, shapes...)), w.nodes[node].Name)
	case event < 5 && len(w.placed) > 0:
		i := w.random.IntN(len(w.placed))
		w.must(c.RemovePod(w.logger, w.placed[i]))
		w.placed = slices.Delete(w.placed, i, i+1)
	case event == 5 && len(w.placed) > 0:
		i := w.random.IntN(len(w.placed))
		edited := w.placed[i].DeepCopy()
		edited.Annotations[placement.DoNotDisrupt], edited.Labels = pick(w, "false", "30m"), map[string]string{"app": pick(w, apps...)}
		w.must(c.UpdatePod(w.logger, w.placed[i], edited))
		w.placed[i] = edited
	case event == 6:
		edited := w.nodes[node].DeepCopy()
		w.redecorate(edited)
		c.UpdateNode(w.logger, w.nodes[node], edited)
		w.nodes[node] = edited
	case event == 7:
		w.clock.Step(4 * time.Minute)
	case event == 8:
		w.toggleNomination(pick(w, shapes...), node)
	case event == 9:
		w.assumeAndLose(w.instance(pick(w, shapes...)), w.nodes[node].Name)
	case event == 10 && w.oneIn(3):
		w.must(c.RemoveNode(w.logger, w.nodes[node]))
		w.nodes = slices.Delete(w.nodes, node, node+1)
		w.addNode(w.randomNode())
	case event == 11 && w.oneIn(10):
		w.addNode(w.randomNode())
	}
}

func (w *world) toggleNomination(shape *v1.Pod, node int) {
	name := w.nodes[node].Name
	if nominees := w.profile.NominatedPodsForNode(name); len(nominees) > 0 {
		w.profile.DeleteNominatedPodIfExists(nominees[0].GetPod())
		return
	}
	pod := w.instance(shape)
	w.must(w.informers.Core().V1().Pods().Informer().GetStore().Add(pod))
	w.profile.AddNominatedPod(w.logger, w.queued(pod).PodInfo, &fwk.NominatingInfo{NominatingMode: fwk.ModeOverride, NominatedNodeName: name})
}

// assumeAndLose has a bind fail, or another scheduler bind the pod elsewhere first.
func (w *world) assumeAndLose(pod *v1.Pod, node string) {
	pod.Spec.NodeName = node
	w.must(w.sched.Cache.AssumePod(w.logger, pod))
	_, _ = w.schedule(w.instance(jobShape())) // A class must have seen the pod there to go stale.
	if w.oneIn(2) {
		w.must(w.sched.Cache.ForgetPod(w.logger, pod))
	} else {
		w.bind(pod, pick(w, w.nodes...).Name)
	}
}
