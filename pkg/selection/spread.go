package selection

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
)

// spreader keeps the pods of Deployments and Services on the fast path. Their default spreading
// depends on other nodes, but only through the number of their siblings in each zone.
type spreader struct {
	selectorOf func(*v1.Pod) labels.Selector
	// plugin is a second instance of upstream's, which sees the cluster as one node for each zone.
	// It is nil if the profile has default constraints of its own.
	plugin fwk.PreScorePlugin
	zones  *zoneLister
}

// newSpreader gives nil for a profile without default spreading.
func newSpreader(ctx context.Context, h fwk.Handle, given runtime.Object) (*spreader, error) {
	args, ok := given.(*config.PodTopologySpreadArgs)
	if !ok || args.DefaultingType != config.SystemDefaulting && len(args.DefaultConstraints) == 0 {
		return nil, nil
	}
	core, apps := h.SharedInformerFactory().Core().V1(), h.SharedInformerFactory().Apps().V1()
	services, controllers := core.Services().Lister(), core.ReplicationControllers().Lister()
	replicaSets, statefulSets := apps.ReplicaSets().Lister(), apps.StatefulSets().Lister()
	s := &spreader{
		selectorOf: func(pod *v1.Pod) labels.Selector {
			return helper.DefaultSelector(pod, services, controllers, replicaSets, statefulSets)
		},
		zones: &zoneLister{NodeInfoLister: h.SnapshotSharedLister().NodeInfos()},
	}
	if args.DefaultingType != config.SystemDefaulting {
		return s, nil
	}
	plugin, err := podtopologyspread.New(ctx, args, zoneHandle{Handle: h, zones: s.zones}, feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	s.plugin, _ = plugin.(fwk.PreScorePlugin)
	return s, err
}

// subjectOf gives the siblings that a pod is spread from by default; nil if it is not.
func (s *spreader) subjectOf(pod *v1.Pod) *spreadSubject {
	if s == nil || len(pod.Spec.TopologySpreadConstraints) > 0 {
		return nil
	}
	if selector := s.selectorOf(pod); !selector.Empty() {
		return &spreadSubject{namespace: pod.Namespace, selector: selector, affinity: nodeaffinity.GetRequiredNodeAffinity(pod)}
	}
	return nil
}

// preScore turns the spreading score on for the leaders, which stand for that many candidates.
func (s *spreader) preScore(ctx context.Context, state fwk.CycleState, pod *v1.Pod, counts *spreadCounts, leaders []fwk.NodeInfo, candidates int) error {
	s.zones.nodes = counts.zoneNodes(leaders)
	// The plugin weighs hosts against zones by the number of candidates, so repeat a leader up to that.
	padded := append(make([]fwk.NodeInfo, 0, max(candidates, len(leaders))), leaders...)
	for len(padded) < candidates {
		padded = append(padded, leaders[0])
	}
	status := s.plugin.PreScore(ctx, state, pod, padded)
	if status.IsSuccess() {
		state.GetSkipScorePlugins().Delete(podtopologyspread.Name)
	}
	return status.AsError()
}

// zoneHandle, zoneSnapshot and zoneLister show a plugin a cluster of one node for each zone.
type zoneHandle struct {
	fwk.Handle
	zones *zoneLister
}

func (h zoneHandle) SnapshotSharedLister() fwk.SharedLister {
	return zoneSnapshot{SharedLister: h.Handle.SnapshotSharedLister(), zones: h.zones}
}

type zoneSnapshot struct {
	fwk.SharedLister
	zones *zoneLister
}

func (s zoneSnapshot) NodeInfos() fwk.NodeInfoLister { return s.zones }

type zoneLister struct {
	fwk.NodeInfoLister
	nodes []fwk.NodeInfo
}

func (l *zoneLister) List() ([]fwk.NodeInfo, error) { return l.nodes, nil }
