package simulate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	gangv1 "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/pkg/simulate/input"
	"github.com/berth-scheduler/berth/pkg/simulate/workload"
)

// Target names the pod to explain.
type Target struct {
	// Name is a pod's or a workload's, alone or as KIND/NAME.
	Name      string
	Namespace string
	// AnyNamespace lets a name that Namespace lacks be found in the one namespace that has it.
	AnyNamespace bool
}

var shortKinds = map[string]string{"po": "pod", "deploy": "deployment", "sts": "statefulset", "ds": "daemonset", "rs": "replicaset", "cj": "cronjob"}

// names reports whether the target is the reference, in any namespace.
func (t Target) names(ref input.Ref) bool {
	kind, name, qualified := strings.Cut(t.Name, "/")
	if !qualified {
		return t.Name == ref.Name
	}
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
	want := strings.ToLower(ref.Kind)
	return name == ref.Name && (kind == want || kind == want+"s" || shortKinds[kind] == want)
}

func (t Target) namesOwner(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && t.names(input.Ref{Kind: owner.Kind, Name: owner.Name})
}

// find lists the pod that the target names, or else the pods of the workload that it names.
func (t Target) find(cluster *workload.Cluster) ([]*workload.Pod, error) {
	var pods, members []*workload.Pod
	namespaces := sets.New[string]()
	for _, pod := range cluster.Pods {
		isPod := t.names(input.Ref{Kind: "Pod", Name: pod.Name})
		if !isPod && !t.names(pod.Workload) && !t.namesOwner(pod.Pod) {
			continue
		}
		namespaces.Insert(pod.Namespace)
		if pod.Namespace == t.Namespace && isPod {
			pods = append(pods, pod)
		} else if pod.Namespace == t.Namespace {
			members = append(members, pod)
		}
	}
	switch {
	case len(pods) > 0:
		return pods, nil
	case len(members) > 0:
		return members, nil
	case slices.ContainsFunc(cluster.Finished, func(pod *v1.Pod) bool {
		return pod.Namespace == t.Namespace && t.names(input.Ref{Kind: "Pod", Name: pod.Name})
	}):
		return nil, fmt.Errorf("%s has finished: name a pod that runs or is Pending", t.Name)
	case len(namespaces) == 1 && t.AnyNamespace:
		return Target{Name: t.Name, Namespace: sets.List(namespaces)[0]}.find(cluster)
	case len(namespaces) > 0:
		return nil, fmt.Errorf("%s is not in the namespace %s: pass -n with one of %s", t.Name, t.Namespace, strings.Join(sets.List(namespaces), ", "))
	}
	return nil, fmt.Errorf("no pod, or workload with pods, is named %s in the namespace %s: berth simulate lists them", t.Name, t.Namespace)
}

// choose finds the pod to explain. Of a workload's pods that is the first to stay Pending, which takes a run to learn.
func (s *simulation) choose(ctx context.Context, target Target) (*workload.Pod, error) {
	pods, err := target.find(s.cluster)
	if err != nil {
		return nil, err
	}
	unbound := slices.DeleteFunc(slices.Clone(pods), func(pod *workload.Pod) bool { return pod.Spec.NodeName != "" })
	if len(unbound) < 2 {
		return append(unbound, pods...)[0], nil
	}
	s.leaveOutBacklog(unbound...)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	e, err := s.berth(ctx)
	if err != nil {
		return nil, err
	}
	err = e.run(ctx)
	return unbound[max(0, slices.IndexFunc(unbound, func(pod *workload.Pod) bool { return e.byUID[pod.UID].state != bound }))], err
}

// leaveOutBacklog drops a live cluster's other Pending pods, so that the kept ones meet the nodes as they are now.
// Members of their gangs stay, and so do pods for which room is being kept.
func (s *simulation) leaveOutBacklog(kept ...*workload.Pod) {
	keep, gangs := sets.New(kept...), sets.New[[2]string]()
	for _, pod := range kept {
		if gang := pod.Labels[gangv1.PodGroupLabel]; gang != "" {
			gangs.Insert([2]string{pod.Namespace, gang})
		}
	}
	for _, pod := range s.cluster.Pods {
		keep.Insert(pod.Head)
	}
	s.cluster.Pods = slices.DeleteFunc(s.cluster.Pods, func(pod *workload.Pod) bool {
		object := s.cluster.Objects.Get(input.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name})
		return object != nil && object.Source == "" && pod.Spec.NodeName+pod.Status.NominatedNodeName == "" &&
			!keep.Has(pod) && !gangs.Has([2]string{pod.Namespace, pod.Labels[gangv1.PodGroupLabel]})
	})
}
