package plugin

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/component-base/metrics"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/placement"
)

var (
	pinnedNodes = metrics.NewDesc("berth_pinned_nodes",
		"Nodes that a pod holds against an autoscaler.", nil, nil, metrics.ALPHA, "")
	pinnedIdleCores = metrics.NewDesc("berth_pinned_idle_cores",
		"CPU cores that no pod requests on pinned nodes.", nil, nil, metrics.ALPHA, "")
)

// pinCollector counts at each scrape, since pins expire without an event.
type pinCollector struct {
	metrics.BaseStableCollector
	pods  corelisters.PodLister
	nodes corelisters.NodeLister
}

// NewPinCollector reports the cluster's pinned nodes, whichever scheduler placed their pods.
func NewPinCollector(informers coreinformers.Interface) metrics.StableCollector {
	return &pinCollector{pods: informers.Pods().Lister(), nodes: informers.Nodes().Lister()}
}

func (c *pinCollector) DescribeWithStability(ch chan<- *metrics.Desc) {
	ch <- pinnedNodes
	ch <- pinnedIdleCores
}

func (c *pinCollector) CollectWithStability(ch chan<- metrics.Metric) {
	pods, err := c.pods.List(labels.Everything())
	if err != nil {
		return
	}
	now := time.Now()
	onNode, pinned := map[string][]*v1.Pod{}, map[string]bool{}
	for _, pod := range pods {
		onNode[pod.Spec.NodeName] = append(onNode[pod.Spec.NodeName], pod)
		if placement.Pin(pod, now).Active() {
			pinned[pod.Spec.NodeName] = true
		}
	}
	var count, idle float64
	for name := range pinned {
		if node, err := c.nodes.Get(name); err == nil {
			info := framework.NewNodeInfo(onNode[name]...)
			info.SetNode(node)
			count++
			idle += placement.LoadOf(info, now).IdleCores()
		}
	}
	ch <- metrics.NewLazyConstMetric(pinnedNodes, metrics.GaugeValue, count)
	ch <- metrics.NewLazyConstMetric(pinnedIdleCores, metrics.GaugeValue, idle)
}
