package check

import (
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/test/harness"
)

func TestFindings(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	evictedAfter := func(age time.Duration) harness.PodOption {
		return func(pod *v1.Pod) {
			pod.Spec.NodeName, pod.Status.StartTime = "amd", &metav1.Time{Time: start}
			pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{Time: start.Add(age + 30*time.Second)}, new(int64(30))
			pod.Status.Conditions = []v1.PodCondition{{Type: v1.DisruptionTarget, Reason: v1.PodReasonPreemptionByScheduler}}
		}
	}
	pod := func(opts ...harness.PodOption) v1.Pod {
		return *harness.Pod("pod", append([]harness.PodOption{harness.Image("host/" + ImageName("app", "amd64", "arm64"))}, opts...)...)
	}
	amd64, amd, arm := "host/"+ImageName("app", "amd64"), harness.On("amd"), harness.On("arm")
	member, big := harness.Label(v1alpha1.PodGroupLabel, "gang"), harness.CPU("5")
	timed := harness.Annotation(harness.DoNotDisruptAnnotation, "5s")
	late := harness.Annotation(ProtectedAtAnnotation, start.Format(time.RFC3339))

	for name, tc := range map[string]struct {
		pods             []v1.Pod
		sameArchitecture bool
		want             []string
	}{
		"right platform":             {pods: []v1.Pod{pod(harness.Image(amd64), amd)}},
		"wrong platform":             {pods: []v1.Pod{pod(harness.Image(amd64), arm)}, want: []string{"platform"}},
		"wrong for init container":   {pods: []v1.Pod{pod(harness.InitImage(amd64), arm)}, want: []string{"platform"}},
		"wrong by stock":             {pods: []v1.Pod{pod(harness.Image(amd64), arm, harness.Stock)}},
		"unprotected evicted":        {pods: []v1.Pod{pod(evictedAfter(0))}},
		"protected evicted":          {pods: []v1.Pod{pod(evictedAfter(0), harness.DoNotDisrupt)}, want: []string{"protected"}},
		"submitter evicted":          {pods: []v1.Pod{pod(evictedAfter(0), harness.Submitter)}, want: []string{"protected"}},
		"evicted within duration":    {pods: []v1.Pod{pod(evictedAfter(4*time.Second), timed)}, want: []string{"protected"}},
		"evicted after duration":     {pods: []v1.Pod{pod(evictedAfter(5*time.Second), timed)}},
		"protected as it is evicted": {pods: []v1.Pod{pod(evictedAfter(time.Second), harness.DoNotDisrupt, late)}},
		"protected well before":      {pods: []v1.Pod{pod(evictedAfter(3*time.Second), harness.DoNotDisrupt, late)}, want: []string{"protected"}},
		"overfilled":                 {pods: []v1.Pod{pod(big, amd), pod(big, amd)}, want: []string{"overfilled"}},
		"overfilled with stock":      {pods: []v1.Pod{pod(big, amd), pod(big, amd, harness.Stock)}},
		"gated":                      {pods: []v1.Pod{pod(harness.Gated, harness.Stock)}, want: []string{"gated"}},
		"fits":                       {pods: []v1.Pod{pod(big, amd), pod(big)}, want: []string{"fits"}},
		"platform is full":           {pods: []v1.Pod{pod(big, amd), pod(big, harness.Image(amd64))}},
		"fits where it is tolerated": {pods: []v1.Pod{pod(big, amd), pod(big, harness.Image(amd64), harness.Tolerates(""))}, want: []string{"fits"}},
		"gang fits":                  {pods: []v1.Pod{pod(member, big), pod(member, big)}, want: []string{"gang gang fits"}},
		"gang fits no one platform":  {pods: []v1.Pod{pod(member, big), pod(member, big)}, sameArchitecture: true},
		"gang partly bound":          {pods: []v1.Pod{pod(member, big, amd), pod(member, big)}, sameArchitecture: true, want: []string{"1 of 2"}},
		"gang mixed":                 {pods: []v1.Pod{pod(member, amd), pod(member, arm)}, sameArchitecture: true, want: []string{"several"}},
	} {
		t.Run(name, func(t *testing.T) {
			group := v1alpha1.PodGroup{Name: "gang", Spec: v1alpha1.PodGroupSpec{MinMember: 2}}
			if tc.sameArchitecture {
				metav1.SetMetaDataAnnotation(&group.ObjectMeta, SameArchitectureAnnotation, "true")
			}
			s := Snapshot{Pods: tc.pods, Groups: []v1alpha1.PodGroup{group}, Nodes: map[string]*v1.Node{
				"amd": harness.Node("amd"), "arm": harness.Node("arm", harness.Arm), "gpu": harness.Node("gpu", harness.GPU),
			}}
			if got := slices.Concat(s.Harm(), s.Stuck(), s.PartlyBound()); !slices.EqualFunc(got, tc.want, strings.Contains) {
				t.Errorf("findings = %q, want ones with %q", got, tc.want)
			}
		})
	}
}
