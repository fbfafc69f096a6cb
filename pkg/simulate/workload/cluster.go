// Package workload stands in for the API server and the controllers: it turns input objects into the pods, claims and
// owners that a scheduler would find in a cluster.
package workload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// MaxPods is the most pods that a simulation takes, and the most claims that it makes for them.
const MaxPods = 1_000_000

// Pod is a pod that is on a node or needs one. Replicas share the parts of their spec, so none may be changed in place.
type Pod struct {
	*v1.Pod
	// Workload is the topmost known owner, or the pod itself.
	Workload input.Ref
	// Head is, for a RayJob's submitter, the head that must be running before KubeRay makes the submitter.
	Head *Pod
	// Before is the pod as it ran, if it was lifted off its node.
	Before *v1.Pod
}

// Cluster is what a scheduler starts from.
type Cluster struct {
	// Nodes are in the order of their names.
	Nodes []*v1.Node
	// Pods are in the order of their creation; new ones come last, as they were read.
	Pods []*Pod
	// Finished pods take no room, but count towards their gang.
	Finished []*v1.Pod
	// Objects holds everything, with what controllers would add. Its pods are those read, not those above.
	Objects *input.Set
	Missing []Missing

	builder *builder
}

// builder holds the state of one Build.
type builder struct {
	*Cluster
	admission *admitter
	// names holds the namespace and name of each pod, and uids the UID.
	names sets.Set[types.NamespacedName]
	uids  sets.Set[types.UID]
	// active lists the pods that count as replicas, by their controller.
	active map[input.Ref][]*Pod
	// rayJobs gives the RayJob behind a RayCluster or Job that the input lacks.
	rayJobs map[input.Ref]input.Ref
	// missing gives each entry's place in Missing.
	missing map[input.Ref]int
	volumes *volumes
}

// Build admits the set's pods and expands its workloads. Workloads of a live cluster are left to their controllers.
// It adds to the set what controllers would make.
func Build(ctx context.Context, set *input.Set) (*Cluster, error) {
	b := &builder{
		Cluster: &Cluster{Objects: set}, names: sets.New[types.NamespacedName](), uids: sets.New[types.UID](),
		active: map[input.Ref][]*Pod{}, missing: map[input.Ref]int{}, rayJobs: rayJobsOf(set),
	}
	b.builder = b
	for _, object := range set.Objects {
		if object.Previous != nil && object.Kind != "Pod" && object.Value.GetUID() == "" {
			object.Value.SetUID(object.Previous.GetUID())
		}
		identify(object.Kind, object.Value)
	}
	b.addNodes()
	var err error
	if b.admission, err = newAdmitter(set); err != nil {
		return nil, err
	}
	read, err := b.readPods(ctx)
	if err != nil {
		return nil, err
	}
	if err := b.expand(ctx, read); err != nil {
		return nil, err
	}
	slices.SortStableFunc(b.Pods, byCreation)
	b.volumes = newVolumes(set)
	for _, pod := range b.Pods {
		b.supply(pod)
	}
	return b.Cluster, nil
}

// Lift takes a bound pod off its node, to be placed afresh.
func (c *Cluster) Lift(pod *Pod) {
	pod.Before, pod.Pod = pod.Pod, new(*pod.Pod)
	pod.Spec.NodeName, pod.DeletionTimestamp = "", nil
	pod.Status = v1.PodStatus{Phase: v1.PodPending, ResourceClaimStatuses: pod.Status.ResourceClaimStatuses}
	c.builder.supply(pod)
}

// readPods admits the pods that the input has, but for those that a changed workload would replace.
func (b *builder) readPods(ctx context.Context) (map[*input.Object]*Pod, error) {
	read := map[*input.Object]*Pod{}
	replaced := b.replacedWorkloads()
	for _, object := range b.Objects.Objects {
		pod, ok := object.Value.(*v1.Pod)
		if !ok || replaced.Has(controllerOf(pod)) {
			continue
		}
		b.names.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
		if podutil.IsPodTerminal(pod) {
			b.Finished = append(b.Finished, pod)
			continue
		}
		if pod.DeletionTimestamp != nil && pod.Spec.NodeName == "" {
			continue
		}
		pod, err := b.admit(ctx, object, pod)
		if err != nil {
			return nil, err
		}
		// A copied manifest keeps its UID, by which the scheduler would take two pods for one.
		if b.uids.Has(pod.UID) {
			pod.UID = uidOf(object.Ref)
		}
		b.uids.Insert(pod.UID)
		read[object] = &Pod{Pod: pod, Workload: b.workloadOf(pod)}
		if pod.DeletionTimestamp == nil {
			b.active[controllerOf(pod)] = append(b.active[controllerOf(pod)], read[object])
		}
	}
	return read, nil
}

// expand lists the pods read and those that workloads lack. It counts them all before it makes any.
func (b *builder) expand(ctx context.Context, read map[*input.Object]*Pod) error {
	plans := map[*input.Object][]batch{}
	var pods, claims int64
	for _, object := range b.Objects.Objects {
		var err error
		if plans[object], err = b.plan(object); err != nil {
			return object.Fault(err)
		}
		if read[object] != nil {
			pods++
		}
		for _, batch := range plans[object] {
			count := min(batch.count, MaxPods+1)
			pods, claims = pods+count, claims+count*batch.claimsEach()
		}
		if pods > MaxPods || claims > MaxPods {
			return object.Fault(fmt.Errorf("this takes the input past the limit of %d pods or claims: ask for fewer replicas", MaxPods))
		}
	}
	for _, object := range b.Objects.Objects {
		if pod := read[object]; pod != nil {
			b.Pods = append(b.Pods, pod)
		}
		if err := b.create(ctx, object, plans[object]); err != nil {
			return err
		}
	}
	return nil
}

func byCreation(a, b *Pod) int {
	switch first, second := a.CreationTimestamp, b.CreationTimestamp; {
	case first.IsZero() == second.IsZero():
		return first.Compare(second.Time)
	case first.IsZero():
		return 1
	default:
		return -1
	}
}

// identify gives an object the UID and version that storing it would.
func identify(kind string, object metav1.Object) {
	if object.GetUID() == "" {
		object.SetUID(uidOf(input.Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}))
	}
	object.SetResourceVersion(cmp.Or(object.GetResourceVersion(), "1"))
}

func uidOf(ref input.Ref) types.UID {
	sum := sha256.Sum256([]byte(ref.String()))
	return types.UID(hex.EncodeToString(sum[:16]))
}

// add stores an object that a controller would make, unless the input has it.
func (b *builder) add(kind string, object metav1.Object) {
	if b.Objects.Get(input.Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}) == nil {
		identify(kind, object)
		input.Default(object)
		b.Objects.Add(kind, object, "")
	}
}
