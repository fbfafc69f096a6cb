package placement

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTier(t *testing.T) {
	const aksSpot = "kubernetes.azure.com/scalesetpriority"
	rules := &Rules{IgnoredTaints: []string{v1.LabelArchStable}}
	claims := func(p *v1.Pod) { p.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "device"}} }
	gpuPool := newNode(withTaint(gpu), offering(gpu, "8"), withLabel("pool", "gpu"))
	for name, tc := range map[string]struct {
		pod  *v1.Pod
		node *Node
		want Tier
	}{
		"plain":                         {newPod(submitter), newNode(), TierPlain},
		"no kind":                       {newPod(blanket), newNode(withTaint(gpu), spot), TierPlain},
		"job on spot":                   {newPod(job), newNode(spot), TierPlain},
		"protected on spot":             {newPod(submitter), newNode(spot), TierUnstable},
		"pinning on EKS spot":           {newPod(annotated(safeToEvict, "false")), newNode(withLabel("eks.amazonaws.com/capacityType", "SPOT")), TierUnstable},
		"on-demand":                     {newPod(submitter), newNode(withLabel(capacityType, "on-demand")), TierPlain},
		"scale-down candidate":          {newPod(submitter, blanket), newNode(withTaint(scaleDownCandidateTaint)), TierUnstable},
		"prefers spot":                  {newPod(submitter, preferring(capacityType, v1.NodeSelectorOpIn, "spot")), newNode(spot), TierPlain},
		"prefers AKS's tainted spot":    {newPod(submitter, blanket, preferring(aksSpot, v1.NodeSelectorOpIn, "spot")), newNode(withLabel(aksSpot, "spot"), withTaint(aksSpot)), TierPlain},
		"tolerated taint":               {newPod(job, tolerating("team")), newNode(withTaint("team")), TierReserved},
		"ignored taint":                 {newPod(job, blanket), newNode(withTaint(v1.LabelArchStable)), TierPlain},
		"protected but no job":          {newPod(undisturbed, blanket), gpuPool, TierPlain},
		"both":                          {newPod(submitter, blanket), newNode(withTaint(gpu), spot), TierReservedUnstable},
		"accelerator not asked for":     {newPod(job), newNode(offering(gpu, "1")), TierReserved},
		"MIG slices":                    {newPod(job), newNode(offering("nvidia.com/mig-1g.5gb", "7")), TierReserved},
		"zero accelerators":             {newPod(job), newNode(offering(gpu, "0")), TierPlain},
		"accelerator by label":          {newPod(job), newNode(withLabel("nvidia.com/gpu.present", "true")), TierReserved},
		"accelerator asked for":         {newPod(job, requesting(gpu, "1")), newNode(offering(gpu, "1")), TierPlain},
		"a claim is asking":             {newPod(job, claims), newNode(withLabel("nvidia.com/gpu.present", "true")), TierPlain},
		"prefers the pool":              {newPod(job, blanket, preferring("pool", v1.NodeSelectorOpIn, "gpu")), gpuPool, TierPlain},
		"prefers another pool":          {newPod(job, blanket, preferring("pool", v1.NodeSelectorOpIn, "cpu")), gpuPool, TierReserved},
		"only rules another pool out":   {newPod(job, blanket, preferring("pool", v1.NodeSelectorOpNotIn, "cpu")), gpuPool, TierReserved},
		"prefers just the architecture": {newPod(job, blanket, preferring(v1.LabelArchStable, v1.NodeSelectorOpIn, "amd64")), gpuPool, TierReserved},
	} {
		if got := rules.Pod(tc.pod, now).Tier(tc.node); got != tc.want {
			t.Errorf("%s: tier = %s, want %s", name, got, tc.want)
		}
	}
}

func TestRefusal(t *testing.T) {
	const disrupted = "karpenter.sh/disrupted"
	cordoned := func(n *v1.Node) { n.Spec.Unschedulable = true }
	deleted := func(n *v1.Node) { n.DeletionTimestamp = &metav1.Time{} }
	gpuPool := newNode(withTaint(gpu), offering(gpu, "8"), withLabel("pool", "gpu"))
	for name, tc := range map[string]struct {
		require bool
		pod     *v1.Pod
		node    *Node
		want    Refusal
	}{
		"cordoned":               {pod: newPod(job, blanket), node: newNode(cordoned), want: RefusedDeparting},
		"being deleted":          {pod: newPod(job), node: newNode(deleted), want: RefusedDeparting},
		"disrupted":              {pod: newPod(undisturbed, blanket), node: newNode(withTaint(disrupted)), want: RefusedDeparting},
		"no kind":                {pod: newPod(blanket), node: newNode(withTaint(disrupted))},
		"daemon":                 {pod: newPod(daemon, undisturbed, blanket), node: newNode(cordoned)},
		"names the taint":        {pod: newPod(job, tolerating(disrupted)), node: newNode(withTaint(disrupted), deleted)},
		"names the cordon":       {pod: newPod(job, tolerating(v1.TaintNodeUnschedulable)), node: newNode(cordoned)},
		"names one taint of two": {pod: newPod(job, blanket, tolerating(disrupted)), node: newNode(withTaint(disrupted), cordoned), want: RefusedDeparting},
		"names the node":         {pod: newPod(job, blanket, selecting(v1.LabelHostname, "host")), node: newNode(cordoned)},
		"overflow":               {pod: newPod(job, blanket), node: gpuPool},
		"no overflow":            {require: true, pod: newPod(job, blanket), node: gpuPool, want: RefusedReserved},
		"asks for the GPU":       {require: true, pod: newPod(job, blanket, requesting(gpu, "1")), node: gpuPool},
		"selects the pool":       {require: true, pod: newPod(job, blanket, selecting("pool", "gpu")), node: gpuPool},
		"selects the CPU":        {require: true, pod: newPod(job, blanket, selecting(v1.LabelArchStable, "amd64")), node: gpuPool, want: RefusedReserved},
		"Require binds jobs":     {require: true, pod: newPod(blanket), node: gpuPool},
	} {
		if got := (&Rules{RequireUnreserved: tc.require}).Pod(tc.pod, now).Refusal(tc.node); got != tc.want {
			t.Errorf("%s: refusal = %q, want %q", name, got, tc.want)
		}
	}
}
