package coscheduling

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	groupfake "sigs.k8s.io/scheduler-plugins/pkg/generated/clientset/versioned/fake"

	"github.com/berth-scheduler/berth/pkg/platform"
	"github.com/berth-scheduler/berth/pkg/resolve"
	"github.com/berth-scheduler/berth/test/harness"
)

const (
	namespace = "default"

	multiPoint = `
  plugins:
    multiPoint: {enabled: [{name: Coscheduling}], disabled: [{name: PrioritySort}]}`
	// pointByPoint is how scheduler-plugins' older configurations list it: no preEnqueue and no filter.
	pointByPoint = `
  plugins:
    queueSort: {enabled: [{name: Coscheduling}], disabled: [{name: "*"}]}
    preFilter: {enabled: [{name: Coscheduling}]}
    postFilter: {enabled: [{name: Coscheduling}]}
    reserve: {enabled: [{name: Coscheduling}]}
    permit: {enabled: [{name: Coscheduling}]}
    postBind: {enabled: [{name: Coscheduling}]}`
	// beforePreemption also leaves the sorting to PrioritySort.
	beforePreemption = `
  plugins:
    multiPoint: {enabled: [{name: Coscheduling}]}
    queueSort: {disabled: [{name: Coscheduling}]}
    postFilter: {enabled: [{name: Coscheduling}]}`

	// soon is long enough for any backoff, and too short for the idle retry or upstream's flush.
	soon = 12 * time.Second
)

var listings = map[string]string{"multiPoint": multiPoint, "point by point": pointByPoint, "before preemption": beforePreemption}

func TestMain(m *testing.M) {
	watch.DefaultChanSize = 10_000 // A fake watch panics when it is full.
	// The default handlers pace themselves by the real clock, which a test's own clock upsets.
	utilruntime.ErrorHandlers = nil
	metrics.Register()
	// The scheduler listens for this signal, which cannot be set up first under a fake clock.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR2)
	os.Exit(m.Run())
}

// cluster is upstream's scheduler, with its real queue and plugins, on fake clients and a fake clock.
type cluster struct {
	t       *testing.T
	profile string
	client  *fake.Clientset
	groups  *groupfake.Clientset
	plugin  *Plugin
	stop    func()
	// refuseBinds makes the API server fail every binding.
	refuseBinds atomic.Bool
}

// inEachListing runs a test once for each way to enable the plugin.
func inEachListing(t *testing.T, test func(*cluster)) {
	for name, profile := range listings {
		t.Run(name, func(t *testing.T) { inCluster(t, profile, test) })
	}
}

func inCluster(t *testing.T, profile string, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, profile: profile, client: fake.NewSimpleClientset(), groups: groupfake.NewSimpleClientset()}
		store := &versionedTracker{ObjectTracker: c.client.Tracker()}
		c.client.PrependReactor("*", "*", clienttesting.ObjectReaction(store))
		c.client.PrependReactor("create", "pods", c.binder(store))
		c.start()
		defer func() { c.stop() }()
		test(c)
	})
}

// versionedTracker sets the resourceVersion, without which the scheduler ignores updates.
type versionedTracker struct {
	clienttesting.ObjectTracker
	version atomic.Int64
}

func (v *versionedTracker) stamp(obj runtime.Object) runtime.Object {
	utilruntime.Must(meta.NewAccessor().SetResourceVersion(obj, strconv.FormatInt(v.version.Add(1), 10)))
	return obj
}

func (v *versionedTracker) Update(gvr schema.GroupVersionResource, obj runtime.Object, ns string, opts ...metav1.UpdateOptions) error {
	return v.ObjectTracker.Update(gvr, v.stamp(obj), ns, opts...)
}

func (v *versionedTracker) Patch(gvr schema.GroupVersionResource, obj runtime.Object, ns string, opts ...metav1.PatchOptions) error {
	return v.ObjectTracker.Patch(gvr, v.stamp(obj), ns, opts...)
}

func (c *cluster) binder(store clienttesting.ObjectTracker) clienttesting.ReactionFunc {
	return func(action clienttesting.Action) (bool, runtime.Object, error) {
		binding, ok := action.(clienttesting.CreateAction).GetObject().(*v1.Binding)
		if !ok {
			return false, nil, nil
		}
		if c.refuseBinds.Load() {
			return true, nil, errors.New("binding is refused")
		}
		obj, err := store.Get(action.GetResource(), namespace, binding.Name)
		if err != nil {
			return true, nil, err
		}
		pod := obj.(*v1.Pod)
		pod.Spec.NodeName, pod.Status.NominatedNodeName = binding.Target.Name, ""
		return true, binding, store.Update(action.GetResource(), pod, namespace)
	}
}

func decodeProfiles(t *testing.T, profile string) []config.KubeSchedulerProfile {
	t.Helper()
	text := "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nprofiles:\n- schedulerName: berth" + profile
	obj, _, err := scheme.Codecs.UniversalDecoder().Decode([]byte(text), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return obj.(*config.KubeSchedulerConfiguration).Profiles
}

func (c *cluster) newScheduler(ctx context.Context) (*scheduler.Scheduler, error) {
	return scheduler.New(ctx, c.client, scheduler.NewInformerFactory(c.client, 0, nil), nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(decodeProfiles(c.t, c.profile)...),
		scheduler.WithFrameworkOutOfTreeRegistry(frameworkruntime.Registry{Name: Factory(c.groups)}))
}

func (c *cluster) start() {
	ctx, cancel := context.WithCancel(klog.NewContext(c.t.Context(), klog.Logger{}))
	sched, err := c.newScheduler(ctx)
	c.must(err)
	profile := sched.Profiles["berth"]
	c.plugin = Of(profile)
	c.plugin.resolve = byAnnotation
	PaceReleases(ctx, sched)
	profile.SharedInformerFactory().StartWithContext(ctx)
	profile.SharedInformerFactory().WaitForCacheSync(ctx.Done())
	c.must(sched.WaitForHandlersSync(ctx))
	go sched.Run(ctx)
	go c.plugin.Run(ctx)
	c.stop = func() {
		cancel()
		time.Sleep(longestTimeout + permitSlack) // Waiters outlive the scheduler until they time out.
	}
	synctest.Wait()
}

// byAnnotation stands in for the Berth plugin, whose caches do not stop with a test's clock.
func byAnnotation(pod *v1.Pod) resolve.Result {
	platforms, err := platform.ParseSet(pod.Annotations[resolve.Annotation])
	utilruntime.Must(err)
	return resolve.Result{State: resolve.Known, Platforms: platforms}
}

// restart stops the scheduler, makes changes, and starts a new one.
func (c *cluster) restart(meanwhile func()) {
	c.stop()
	meanwhile()
	c.start()
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// pass lets time pass, and the scheduler come to rest.
func (c *cluster) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (c *cluster) addNodes(prefix string, count int, opts ...harness.NodeOption) {
	for _, node := range harness.Nodes(prefix, count, append([]harness.NodeOption{harness.Cores(1)}, opts...)...) {
		_, err := c.client.CoreV1().Nodes().Create(c.t.Context(), node, metav1.CreateOptions{})
		c.must(err)
	}
	synctest.Wait()
}

var lastUID atomic.Int64

// addPods creates pods that each fill a node of addNodes.
func (c *cluster) addPods(prefix string, count int, opts ...harness.PodOption) {
	for _, pod := range harness.Pods(prefix, count, append([]harness.PodOption{harness.In(namespace), harness.CPU("1")}, opts...)...) {
		pod.UID = types.UID(strconv.FormatInt(lastUID.Add(1), 10))
		_, err := c.client.CoreV1().Pods(namespace).Create(c.t.Context(), pod, metav1.CreateOptions{})
		c.must(err)
	}
}

func of(gang string) harness.PodOption { return harness.Label(v1alpha1.PodGroupLabel, gang) }

func sameArchitecture(group *v1alpha1.PodGroup) {
	metav1.SetMetaDataAnnotation(&group.ObjectMeta, SameArchitectureAnnotation, "true")
}

func (c *cluster) addGroup(name string, minMember int, opts ...func(*v1alpha1.PodGroup)) {
	group := &v1alpha1.PodGroup{
		Namespace: namespace, Name: name, CreationTimestamp: metav1.Now(),
		Spec: v1alpha1.PodGroupSpec{MinMember: int32(minMember)},
	}
	for _, opt := range opts {
		opt(group)
	}
	_, err := c.groups.SchedulingV1alpha1().PodGroups(namespace).Create(c.t.Context(), group, metav1.CreateOptions{})
	c.must(err)
}

// addGang creates a PodGroup, and as many members as it needs.
func (c *cluster) addGang(name string, size int, opts ...harness.PodOption) {
	c.addGroup(name, size)
	c.addPods(name, size, append(opts, of(name))...)
}

func (c *cluster) group() *v1alpha1.PodGroup {
	group, err := c.groups.SchedulingV1alpha1().PodGroups(namespace).Get(c.t.Context(), "gang", metav1.GetOptions{})
	c.must(err)
	return group
}

// pods lists the pods whose names have a prefix.
func (c *cluster) pods(prefix string) []v1.Pod {
	list, err := c.client.CoreV1().Pods(namespace).List(c.t.Context(), metav1.ListOptions{})
	c.must(err)
	return slices.DeleteFunc(list.Items, func(pod v1.Pod) bool { return !strings.HasPrefix(pod.Name, prefix) })
}

func (c *cluster) editPods(prefix string, edit func(*v1.Pod)) {
	for _, pod := range c.pods(prefix) {
		edit(&pod)
		_, err := c.client.CoreV1().Pods(namespace).Update(c.t.Context(), &pod, metav1.UpdateOptions{})
		c.must(err)
	}
	synctest.Wait()
}

func (c *cluster) setPhase(prefix string, phase v1.PodPhase) {
	c.editPods(prefix, func(pod *v1.Pod) { pod.Status.Phase = phase })
}

func (c *cluster) deletePods(prefix string) {
	for _, pod := range c.pods(prefix) {
		c.must(c.client.CoreV1().Pods(namespace).Delete(c.t.Context(), pod.Name, metav1.DeleteOptions{}))
	}
}

// boundTo counts pods by the prefix of their node's name.
func (c *cluster) boundTo(prefix string) map[string]int {
	pools := map[string]int{}
	for _, pod := range c.pods(prefix) {
		if pool, _, ok := strings.Cut(pod.Spec.NodeName, "-"); ok {
			pools[pool]++
		}
	}
	return pools
}

func (c *cluster) bound(prefix string) (n int) {
	for count := range maps.Values(c.boundTo(prefix)) {
		n += count
	}
	return n
}

func (c *cluster) wantBound(prefix string, want int) {
	c.t.Helper()
	if got := c.bound(prefix); got != want {
		c.t.Fatalf("%d pods of %q are bound, want %d\n%s", got, prefix, want, c)
	}
}

func (c *cluster) wantBoundTo(want map[string]int) {
	c.t.Helper()
	if diff := cmp.Diff(want, c.boundTo("gang")); diff != "" {
		c.t.Fatalf("the gang's nodes (-want +got):\n%s\n%s", diff, c)
	}
}

// wantPending wants what an autoscaler acts on: pods marked Unschedulable, with no nominated node.
func (c *cluster) wantPending(prefix string, phrases ...string) {
	c.t.Helper()
	pods := c.pods(prefix)
	if len(pods) == 0 {
		c.t.Fatalf("there are no pods of %q", prefix)
	}
	for _, pod := range pods {
		message := harness.PendingMessage(&pod)
		if pod.Spec.NodeName+pod.Status.NominatedNodeName != "" || message == "" || !harness.ContainsAll(message, phrases...) {
			c.t.Fatalf("%s is not Pending with %q\n%s", pod.Name, phrases, c)
		}
	}
}

func (c *cluster) String() string {
	var text strings.Builder
	for _, pod := range c.pods("") {
		fmt.Fprintf(&text, "%s node=%q nominated=%q %s\n", pod.Name, pod.Spec.NodeName, pod.Status.NominatedNodeName, harness.PendingMessage(&pod))
	}
	return text.String()
}

// inspect reads the plugin's own state.
func inspect[T any](c *cluster, read func(*coordinator) T) T {
	c.plugin.gangs.mu.Lock()
	defer c.plugin.gangs.mu.Unlock()
	return read(c.plugin.gangs)
}

func (c *cluster) attempts() uint64 {
	return inspect(c, func(gangs *coordinator) uint64 { return gangs.attempts })
}

func (c *cluster) waiters() (n int) {
	c.plugin.handle.IterateOverWaitingPods(func(fwk.WaitingPod) { n++ })
	return n
}

// unclaimed keeps a pod in another plugin's PreEnqueue, by a resource claim that does not exist.
func unclaimed(pod *v1.Pod) {
	pod.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "device", ResourceClaimName: new("missing")}}
}
