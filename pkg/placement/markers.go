package placement

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// The names by which clouds, autoscalers and device plugins mark nodes.

const scaleDownCandidateTaint = "DeletionCandidateOfClusterAutoscaler"

var departureTaints = []string{
	v1.TaintNodeUnschedulable,
	v1.TaintNodeOutOfService,
	"node.cloudprovider.kubernetes.io/shutdown",
	"karpenter.sh/disrupted",
	"karpenter.sh/disruption",
	"ToBeDeletedByClusterAutoscaler",
	"cloud.google.com/impending-node-termination",
	"remediator.kubernetes.azure.com/unschedulable",
	"aws-node-termination-handler/spot-itn",
	"aws-node-termination-handler/scheduled-maintenance",
	"aws-node-termination-handler/asg-lifecycle-termination",
	"aws-node-termination-handler/rebalance-recommendation",
}

// spotLabels maps each label to the value that means spot capacity.
var spotLabels = map[string]string{
	"karpenter.sh/capacity-type":            "spot",
	"eks.amazonaws.com/capacityType":        "SPOT",
	"cloud.google.com/gke-spot":             "true",
	"cloud.google.com/gke-preemptible":      "true",
	"cloud.google.com/gke-provisioning":     "spot",
	"kubernetes.azure.com/scalesetpriority": "spot",
}

// generalLabels are on nodes of every pool, so selecting by one is no wish for a reserved node.
var generalLabels = []string{
	v1.LabelArchStable, v1.LabelOSStable, v1.LabelWindowsBuild, "beta.kubernetes.io/arch", "beta.kubernetes.io/os",
	v1.LabelTopologyZone, v1.LabelTopologyRegion, v1.LabelFailureDomainBetaZone, v1.LabelFailureDomainBetaRegion,
}

var acceleratorPrefixes = []string{
	"nvidia.com/gpu", "nvidia.com/mig-", "amd.com/gpu", "gpu.intel.com/", "habana.ai/gaudi",
	"aws.amazon.com/neuron", "google.com/tpu", "cloud-tpus.google.com/", "microsoft.com/directx",
}

// acceleratorLabels find devices that are not in allocatable: under DRA, or before the driver is up.
var acceleratorLabels = []string{
	"nvidia.com/gpu.present", "k8s.amazonaws.com/accelerator", "kubernetes.azure.com/accelerator",
	"cloud.google.com/gke-accelerator", "cloud.google.com/gke-tpu-accelerator", "cloud.google.com/gke-gpu-dra-driver",
	"karpenter.k8s.aws/instance-gpu-count", "karpenter.k8s.aws/instance-accelerator-count",
}

func isSpotLabel(key string) bool {
	_, ok := spotLabels[key]
	return ok
}

func isPoolLabel(key string) bool {
	return !isSpotLabel(key) && !slices.Contains(generalLabels, key)
}

func appendAccelerators(names []v1.ResourceName, resources v1.ResourceList) []v1.ResourceName {
	for name, quantity := range resources {
		known := slices.ContainsFunc(acceleratorPrefixes, func(prefix string) bool { return strings.HasPrefix(string(name), prefix) })
		if known && !quantity.IsZero() {
			names = append(names, name)
		}
	}
	return names
}
