package selection

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
)

// spreader keeps the pods of Deployments and Services on the fast path. Their default spreading
// depends on other nodes, but only on those that hold their siblings.
type spreader struct {
	selectorOf func(*v1.Pod) labels.Selector
	// plugin is a second instance of upstream's, which sees just the holders. It is nil if the
	// profile has default constraints of its own.
	plugin  fwk.PreScorePlugin
	holders *holderLister
}

// newSpreader gives nil for a profile without default spreading.
func newSpreader(ctx context.Context, h fwk.Handle, profile config.KubeSchedulerProfile) (*spreader, error) {
	var args *config.PodTopologySpreadArgs
	for _, entry := range profile.PluginConfig {
		if typed, ok := entry.Args.(*config.PodTopologySpreadArgs); ok {
			args = typed
		}
	}
	if args == nil || args.DefaultingType != config.SystemDefaulting && len(args.DefaultConstraints) == 0 {
		return nil, nil
	}
	core, apps := h.SharedInformerFactory().Core().V1(), h.SharedInformerFactory().Apps().V1()
	services, controllers := core.Services().Lister(), core.ReplicationControllers().Lister()
	replicaSets, statefulSets := apps.ReplicaSets().Lister(), apps.StatefulSets().Lister()
	s := &spreader{
		selectorOf: func(pod *v1.Pod) labels.Selector {
			return helper.DefaultSelector(pod, services, controllers, replicaSets, statefulSets)
		},
		holders: &holderLister{NodeInfoLister: h.SnapshotSharedLister().NodeInfos()},
	}
	if args.DefaultingType != config.SystemDefaulting {
		return s, nil
	}
	plugin, err := podtopologyspread.New(ctx, args, holderHandle{Handle: h, holders: s.holders}, feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	s.plugin, _ = plugin.(fwk.PreScorePlugin)
	return s, err
}

// subjectOf gives the siblings that a pod is spread from by default; nil if it is not.
func (s *spreader) subjectOf(pod *v1.Pod) *spreadSubject {
	if s == nil {
		return nil
	}
	if selector := s.selectorOf(pod); !selector.Empty() {
		return &spreadSubject{namespace: pod.Namespace, selector: selector}
	}
	return nil
}

// preScore turns the spreading score on for the leaders, which stand for that many candidates.
func (s *spreader) preScore(ctx context.Context, state fwk.CycleState, pod *v1.Pod, holders, leaders []fwk.NodeInfo, candidates int) error {
	// The plugin skips on an empty cluster; a node without siblings adds nothing to its counts.
	if s.holders.nodes = holders; len(holders) == 0 {
		s.holders.nodes = leaders[:1]
	}
	// It weighs hosts against zones by the number of candidates, so repeat a leader up to that.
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

type spreadSubject struct {
	namespace string
	selector  labels.Selector
}

// spreadCounts holds how many siblings each node has. A nil one counts nothing.
type spreadCounts struct {
	subject  *spreadSubject
	siblings []int32
}

// spreadKey is equal for nodes that default spreading scores alike.
type spreadKey struct {
	zone             string
	hasZone, hasHost bool
	siblings         int32
}

func (c *spreadCounts) recount(at slot, node fwk.NodeInfo) {
	if c == nil {
		return
	}
	c.siblings = append(c.siblings, make([]int32, max(0, int(at)+1-len(c.siblings)))...)
	c.siblings[at] = 0
	if node == nil {
		return
	}
	for _, info := range node.GetPods() {
		pod := info.GetPod()
		if pod.Namespace == c.subject.namespace && pod.DeletionTimestamp == nil && c.subject.selector.Matches(labels.Set(pod.Labels)) {
			c.siblings[at]++
		}
	}
}

func (c *spreadCounts) keyOf(at slot, node fwk.NodeInfo) spreadKey {
	if c == nil {
		return spreadKey{}
	}
	key := spreadKey{siblings: c.siblings[at]}
	key.zone, key.hasZone = node.Node().Labels[v1.LabelTopologyZone]
	_, key.hasHost = node.Node().Labels[v1.LabelHostname]
	return key
}

func (c *spreadCounts) holders(t *table) []fwk.NodeInfo {
	var holders []fwk.NodeInfo
	for at, siblings := range c.siblings {
		if siblings > 0 {
			holders = append(holders, t.rows[at].info)
		}
	}
	return holders
}

// holderHandle, holderSnapshot and holderLister show a plugin a cluster of the holders alone.
type holderHandle struct {
	fwk.Handle
	holders *holderLister
}

func (h holderHandle) SnapshotSharedLister() fwk.SharedLister {
	return holderSnapshot{SharedLister: h.Handle.SnapshotSharedLister(), holders: h.holders}
}

type holderSnapshot struct {
	fwk.SharedLister
	holders *holderLister
}

func (s holderSnapshot) NodeInfos() fwk.NodeInfoLister { return s.holders }

type holderLister struct {
	fwk.NodeInfoLister
	nodes []fwk.NodeInfo
}

func (l *holderLister) List() ([]fwk.NodeInfo, error) { return l.nodes, nil }
