package server

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/berth-scheduler/berth/pkg/schedconfig"
)

const configHeader = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

// world is a scheduler whose cache a test writes to directly, as the informers would.
type world struct {
	*testing.T
	ctx       context.Context
	logger    klog.Logger
	random    *rand.Rand
	clock     *clocktesting.FakeClock
	informers informers.SharedInformerFactory
	sched     *scheduler.Scheduler
	profile   framework.Framework
	snapshot  *cache.Snapshot

	nodes  []*v1.Node
	placed []*v1.Pod
	serial int
}

func newWorld(t *testing.T, seed uint64, config string) *world {
	t.Helper()
	loaded, err := schedconfig.Parse(strings.NewReader(configHeader + config))
	if err != nil {
		t.Fatal(err)
	}
	client := fake.NewSimpleClientset()
	w := &world{
		T: t, ctx: klog.NewContext(t.Context(), klog.Logger{}), random: rand.New(rand.NewPCG(seed, 7)), snapshot: cache.NewEmptySnapshot(),
		clock: clocktesting.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)), informers: informers.NewSharedInformerFactory(client, 0),
	}
	cluster := Cluster{
		Client: client, Informers: w.informers, Clock: w.clock,
		Recorders: func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
	}
	if w.sched, err = NewScheduler(w.ctx, loaded.Scheduler, cluster, seed, scheduler.WithNodeInfoSnapshot(w.snapshot)); err != nil {
		t.Fatal(err)
	}
	w.profile = w.sched.Profiles[schedconfig.DefaultName]
	for _, app := range apps {
		w.must(w.informers.Apps().V1().ReplicaSets().Informer().GetStore().Add(&appsv1.ReplicaSet{
			Namespace: metav1.NamespaceDefault, Name: app,
			Spec: appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
		}))
	}
	for _, zone := range zones {
		w.addBoundClaim(zone)
	}
	return w
}

// addBoundClaim adds a claim, named after a zone, on a volume in that zone.
func (w *world) addBoundClaim(zone string) {
	core := w.informers.Core().V1()
	w.must(core.PersistentVolumes().Informer().GetStore().Add(st.MakePersistentVolume().Name(zone).NodeAffinityIn(v1.LabelTopologyZone, []string{zone}).Obj()))
	w.must(core.PersistentVolumeClaims().Informer().GetStore().Add(
		st.MakePersistentVolumeClaim().Namespace(metav1.NamespaceDefault).Name(zone).VolumeName(zone).Annotation(volume.AnnBindCompleted, "yes").Obj()))
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) addNode(node *v1.Node) {
	w.nodes = append(w.nodes, node)
	w.sched.Cache.AddNode(w.logger, node)
}

// instance makes a new pod of a shape.
func (w *world) instance(shape *v1.Pod) *v1.Pod {
	w.serial++
	pod := shape.DeepCopy()
	pod.Name = fmt.Sprintf("pod-%d", w.serial)
	pod.UID = types.UID(pod.Name)
	return pod
}

func (w *world) bind(pod *v1.Pod, node string) {
	pod = pod.DeepCopy()
	pod.Spec.NodeName, pod.Status.StartTime = node, &metav1.Time{Time: w.clock.Now()}
	w.must(w.sched.Cache.AddPod(w.logger, pod))
	w.placed = append(w.placed, pod)
}

func (w *world) queued(pod *v1.Pod) *framework.QueuedPodInfo {
	info, err := framework.NewPodInfo(pod)
	w.must(err)
	return &framework.QueuedPodInfo{PodInfo: info}
}

func (w *world) schedule(pod *v1.Pod) (scheduler.ScheduleResult, error) {
	w.must(w.sched.Cache.UpdateSnapshot(w.logger, w.snapshot))
	return w.sched.SchedulePod(w.ctx, w.profile, framework.NewCycleState(), w.queued(pod))
}
