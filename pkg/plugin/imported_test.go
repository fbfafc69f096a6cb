package plugin

import (
	"errors"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	featuregatetesting "k8s.io/component-base/featuregate/testing"
	"k8s.io/component-base/metrics/testutil"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/berth-scheduler/berth/pkg/placement"
	"github.com/berth-scheduler/berth/pkg/resolve"
)

const rules = `{"images": {"rules": [{"match": "legacy*", "platforms": ["linux/amd64"]}, {"match": "*", "platforms": ["any"]}]}}`

// host is a stock scheduler that has imported the plugin.
type host struct {
	*testing.T
	sched    *scheduler.Scheduler
	profile  framework.Framework
	snapshot *cache.Snapshot
}

func tryHost(t *testing.T, live ...runtime.Object) (*host, error) {
	cfg, err := latest.Default()
	if err != nil {
		t.Fatal(err)
	}
	profile := cfg.Profiles[0]
	profile.Plugins.MultiPoint.Enabled = append(profile.Plugins.MultiPoint.Enabled, config.Plugin{Name: Name, Weight: DefaultWeight})
	profile.PluginConfig = append(profile.PluginConfig, config.PluginConfig{Name: Name, Args: rawArgs(rules)})
	client, h := fake.NewSimpleClientset(live...), &host{T: t, snapshot: cache.NewEmptySnapshot()}
	h.sched, err = scheduler.New(t.Context(), client, informers.NewSharedInformerFactory(client, 0), nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(profile), scheduler.WithNodeInfoSnapshot(h.snapshot), scheduler.WithFrameworkOutOfTreeRegistry(frameworkruntime.Registry{Name: New}))
	if err == nil {
		h.profile = h.sched.Profiles[profile.SchedulerName]
	}
	return h, err
}

func newHost(t *testing.T, live ...runtime.Object) *host {
	h, err := tryHost(t, live...)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func node(name, arch string) *st.NodeWrapper {
	return st.MakeNode().Name(name).Label(v1.LabelOSStable, "linux").Label(v1.LabelArchStable, arch).
		Capacity(map[v1.ResourceName]string{v1.ResourceCPU: "4", v1.ResourcePods: "10"})
}

func jobPod(name, image string) *st.PodWrapper {
	pod := st.MakePod().Namespace("default").Name(name).UID(name).Req(map[v1.ResourceName]string{v1.ResourceCPU: "1"})
	pod.Spec.Containers[0].Image = image
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Controller: new(true)}}
	return pod
}

func (h *host) schedule(pod *v1.Pod, nodes ...*st.NodeWrapper) (string, error) {
	for _, n := range nodes {
		h.sched.Cache.AddNode(klog.Logger{}, n.Obj())
	}
	info, err := framework.NewPodInfo(pod)
	if err := errors.Join(err, h.sched.Cache.UpdateSnapshot(klog.Logger{}, h.snapshot)); err != nil {
		h.Fatal(err)
	}
	result, err := h.sched.SchedulePod(h.Context(), h.profile, framework.NewCycleState(), &framework.QueuedPodInfo{PodInfo: info})
	return result.SuggestedHost, err
}

func TestImportedPluginRefusesAndRanks(t *testing.T) {
	roomy := map[v1.ResourceName]string{v1.ResourceCPU: "96", v1.ResourcePods: "10"}
	got, err := newHost(t).schedule(jobPod("p", "legacy").Toleration("gpu").Obj(),
		node("arm", "arm64").Capacity(roomy), node("plain", "amd64"),
		node("gpu", "amd64").Capacity(roomy).Taints([]v1.Taint{{Key: "gpu", Effect: v1.TaintEffectNoSchedule}}))
	if got != "plain" {
		t.Errorf("the pod went to %q (%v), want plain", got, err)
	}
}

func TestRefusalsSayWhatToChange(t *testing.T) {
	for want, pod := range map[string]*st.PodWrapper{
		`1 node(s) were linux/arm64, but image "legacy:1" runs only on linux/amd64`:      jobPod("p", "legacy:1"),
		"add the scheduling gate berth/platform, or require kubernetes.io/arch in amd64": jobPod("p", "legacy"),
		"the annotation berth/platforms allows only linux/s390x":                         jobPod("p", "app").Annotation(resolve.Annotation, "linux/s390x"),
		"nodeSelector demands kubernetes.io/arch=arm64: change the image, or the selector or Kueue flavor": jobPod("p", "legacy").
			NodeSelector(map[string]string{v1.LabelArchStable: "arm64"}),
		"annotation berth/platforms is invalid": jobPod("p", "app").Annotation(resolve.Annotation, "arm"),
	} {
		if _, err := newHost(t).schedule(pod.Obj(), node("arm", "arm64")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestSignaturesTellKindsAndPlatformsApart(t *testing.T) {
	pl := Of(newHost(t).profile)
	sign := func(pod *st.PodWrapper) fwk.SignFragment {
		fragments, status := pl.SignPod(t.Context(), pod.Obj())
		if !status.IsSuccess() {
			t.Fatal(status)
		}
		return fragments[0]
	}
	base := sign(jobPod("a", "legacy"))
	if base != sign(jobPod("b", "legacy")) || base == sign(jobPod("a", "app")) || base == sign(jobPod("a", "legacy").Annotation(placement.DoNotDisrupt, "true")) {
		t.Error("want one signature for pods that differ in name, and another for a platform or kind")
	}
}

func TestNodeHint(t *testing.T) {
	pl, pod := Of(newHost(t).profile), jobPod("p", "legacy").Obj()
	fine, arm, draining := node("n", "amd64").Obj(), node("n", "arm64").Obj(), node("n", "amd64").Unschedulable(true).Obj()
	for name, tc := range map[string]struct {
		before, after *v1.Node
		want          fwk.QueueingHint
	}{
		"right node added": {nil, fine, fwk.Queue}, "wrong node added": {nil, arm, fwk.QueueSkip},
		"uncordoned": {draining, fine, fwk.Queue}, "was accepted before": {fine, fine, fwk.QueueSkip},
	} {
		if got, err := pl.afterNodeChange(klog.Logger{}, pod, tc.before, tc.after); got != tc.want || err != nil {
			t.Errorf("%s: hint %v, %v; want %v", name, got, err, tc.want)
		}
	}
}

type candidate struct{ preemption.Candidate }

func (candidate) Name() string { return "node" }

type preemptor struct {
	preemption.ExecutorPreemptor
	priority int32
}

func (p preemptor) Priority() int32     { return p.priority }
func (preemptor) Type() string          { return "pod" }
func (preemptor) UID() types.UID        { return "preemptor" }
func (preemptor) SchedulerName() string { return "berth" }
func (preemptor) GetName() string       { return "preemptor" }
func (preemptor) GetNamespace() string  { return "default" }
func (preemptor) Obj() runtime.Object   { return &v1.Pod{} }

func TestTheVictimIsReadOnceMoreBeforeItsDeletion(t *testing.T) {
	protected := jobPod("victim", "app").Annotation(placement.DoNotDisrupt, "true")
	for name, tc := range map[string]struct {
		live        *st.PodWrapper
		priority    int32
		wantDeleted bool
	}{
		"unchanged":           {jobPod("victim", "app"), 10, true},
		"protected meanwhile": {protected, 10, false},
		"replaced meanwhile":  {jobPod("victim", "app").UID("new"), 10, false},
		"system-critical":     {protected, 2_000_000_000, true},
	} {
		h := newHost(t, tc.live.Obj())
		live, _ := Sibling[*defaultpreemption.DefaultPreemption](h.profile)
		_, err := live.Executor.PreemptPod(t.Context(), candidate{}, preemptor{priority: tc.priority}, jobPod("victim", "app").Obj(), "test")
		_, gone := h.profile.ClientSet().CoreV1().Pods("default").Get(t.Context(), "victim", metav1.GetOptions{})
		if (gone != nil) != tc.wantDeleted || (err == nil) != tc.wantDeleted {
			t.Errorf("%s: eviction gave %v, and reading the victim %v", name, err, gone)
		}
	}
}

func TestPodGroupPreemptionIsRefused(t *testing.T) {
	featuregatetesting.SetFeatureGateDuringTest(t, utilfeature.DefaultFeatureGate, features.GenericWorkload, true)
	if _, err := tryHost(t); err == nil || !strings.Contains(err.Error(), "podGroupPostFilter") {
		t.Errorf("got %v, want advice to disable podGroupPostFilter", err)
	}
}

func TestPinGauges(t *testing.T) {
	core := informers.NewSharedInformerFactory(fake.NewSimpleClientset(), 0).Core().V1()
	pinning := func(name string) *st.PodWrapper {
		return jobPod(name, "app").Annotation(placement.DoNotDisrupt, "true")
	}
	pods, nodes := core.Pods().Informer().GetStore(), core.Nodes().Informer().GetStore()
	if err := errors.Join(
		nodes.Add(node("held", "amd64").Obj()), nodes.Add(node("free", "amd64").Obj()),
		pods.Add(pinning("a").Node("held").Obj()), pods.Add(pinning("b").Node("held").Obj()), pods.Add(pinning("pending").Obj()),
		pods.Add(jobPod("c", "app").Node("held").Obj()), pods.Add(jobPod("d", "app").Node("free").Obj()),
	); err != nil {
		t.Fatal(err)
	}
	want := `
# HELP berth_pinned_idle_cores [ALPHA] CPU cores that no pod requests on pinned nodes.
# TYPE berth_pinned_idle_cores gauge
berth_pinned_idle_cores 1
# HELP berth_pinned_nodes [ALPHA] Nodes that a pod holds against an autoscaler.
# TYPE berth_pinned_nodes gauge
berth_pinned_nodes 1
`
	if err := testutil.CustomCollectAndCompare(NewPinCollector(core), strings.NewReader(want)); err != nil {
		t.Error(err)
	}
}
