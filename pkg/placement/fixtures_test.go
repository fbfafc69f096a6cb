package placement

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	gpu          = "nvidia.com/gpu"
	capacityType = "karpenter.sh/capacity-type"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

type podOption func(*v1.Pod)

func newPod(options ...podOption) *v1.Pod {
	pod := &v1.Pod{
		Name: "pod", Labels: map[string]string{}, Annotations: map[string]string{},
		Spec: v1.PodSpec{Containers: []v1.Container{{Name: "main", Resources: v1.ResourceRequirements{Requests: v1.ResourceList{}}}}},
	}
	for _, option := range options {
		option(pod)
	}
	return pod
}

func ownedBy(apiVersion, kind string) podOption {
	return func(p *v1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Controller: new(true)}}
	}
}

var (
	job         = ownedBy("batch/v1", "Job")
	daemon      = ownedBy("apps/v1", "DaemonSet")
	replica     = ownedBy("apps/v1", "ReplicaSet")
	undisturbed = annotated(DoNotDisrupt, "true")
	blanket     = tolerating("")
)

func submitter(p *v1.Pod) {
	job(p)
	p.Spec.Containers[0].Env = []v1.EnvVar{{Name: submitterEnv}}
}

func annotated(key, value string) podOption { return func(p *v1.Pod) { p.Annotations[key] = value } }
func labelled(key, value string) podOption  { return func(p *v1.Pod) { p.Labels[key] = value } }

func startedAgo(d time.Duration) podOption {
	return func(p *v1.Pod) { p.Status.StartTime = &metav1.Time{Time: now.Add(-d)} }
}

func requesting(name v1.ResourceName, amount string) podOption {
	return func(p *v1.Pod) { p.Spec.Containers[0].Resources.Requests[name] = resource.MustParse(amount) }
}

func tolerating(key string) podOption {
	return func(p *v1.Pod) {
		p.Spec.Tolerations = append(p.Spec.Tolerations, v1.Toleration{Key: key, Operator: v1.TolerationOpExists})
	}
}

func selecting(key, value string) podOption {
	return func(p *v1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
}

func preferring(key string, operator v1.NodeSelectorOperator, values ...string) podOption {
	term := v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
	return func(p *v1.Pod) {
		p.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{Weight: 1, Preference: term}},
		}}
	}
}

func spreading(when v1.UnsatisfiableConstraintAction) podOption {
	return func(p *v1.Pod) {
		p.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{WhenUnsatisfiable: when}}
	}
}

type nodeOption func(*v1.Node)

func newNode(options ...nodeOption) *Node {
	node := &v1.Node{
		Name: "node", Labels: map[string]string{v1.LabelHostname: "host", v1.LabelArchStable: "amd64"},
		Status: v1.NodeStatus{Allocatable: v1.ResourceList{}},
	}
	for _, option := range options {
		option(node)
	}
	return NewNode(node)
}

var spot = withLabel(capacityType, "spot")

func withLabel(key, value string) nodeOption { return func(n *v1.Node) { n.Labels[key] = value } }

func withTaint(key string) nodeOption {
	return func(n *v1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, v1.Taint{Key: key, Effect: v1.TaintEffectNoSchedule})
	}
}

func offering(name v1.ResourceName, amount string) nodeOption {
	return func(n *v1.Node) { n.Status.Allocatable[name] = resource.MustParse(amount) }
}
