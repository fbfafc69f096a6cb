package placement

import (
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func TestKinds(t *testing.T) {
	rules := &Rules{ProtectedPods: []labels.Selector{labels.SelectorFromSet(labels.Set{"spark-role": "driver"})}}
	head := labelled(rayNodeTypeLabel, "head")
	named := func(p *v1.Pod) { p.Spec.Containers[0].Name = submitterContainer }
	for name, tc := range map[string]struct {
		pod  *v1.Pod
		want string
	}{
		"bare":                  {newPod(), ""},
		"job":                   {newPod(job), "job"},
		"another group's Job":   {newPod(ownedBy("batch.volcano.sh/v1alpha1", "Job")), ""},
		"Ray worker":            {newPod(labelled(rayNodeTypeLabel, "worker")), "job"},
		"Ray head":              {newPod(head), "job protected"},
		"head in sidecar mode":  {newPod(head, named), "job protected"},
		"head that opts out":    {newPod(head, annotated(DoNotDisrupt, "false")), "job"},
		"submitter by env":      {newPod(submitter), "job submitter protected"},
		"submitter by name":     {newPod(job, named), "job submitter protected"},
		"submitter opts out":    {newPod(submitter, annotated(DoNotDisrupt, "false")), "job submitter"},
		"do-not-disrupt":        {newPod(undisturbed), "pinning protected"},
		"as a label":            {newPod(labelled(DoNotDisrupt, "true")), ""},
		"safe-to-evict false":   {newPod(annotated(safeToEvict, "false")), "pinning"},
		"on-completion":         {newPod(annotated(safeToEvict, "on-completion")), "pinning"},
		"safe-to-evict true":    {newPod(annotated(safeToEvict, "true")), ""},
		"serving":               {newPod(annotated(servingAnnotation, "true")), "protected"},
		"selected":              {newPod(labelled("spark-role", "driver")), "protected"},
		"daemon":                {newPod(daemon, undisturbed), ""},
		"negative priority":     {newPod(undisturbed, func(p *v1.Pod) { p.Spec.Priority = new(int32(-1)) }), "pinning"},
		"terminating":           {newPod(undisturbed, func(p *v1.Pod) { p.DeletionTimestamp = &metav1.Time{} }), ""},
		"finished":              {newPod(undisturbed, func(p *v1.Pod) { p.Status.Phase = v1.PodSucceeded }), ""},
		"submitter past expiry": {newPod(submitter, annotated(DoNotDisrupt, "1m"), startedAgo(time.Hour)), "job submitter protected"},
	} {
		if got := strings.Join(rules.Kinds(tc.pod, now).Names(), " "); got != tc.want {
			t.Errorf("%s: kinds = %q, want %q", name, got, tc.want)
		}
	}
}

func TestDoNotDisruptFollowsKarpenter(t *testing.T) {
	forever := Hold{Reason: DoNotDisrupt}
	for value, tc := range map[string]struct {
		want     Hold
		mistyped bool
	}{
		"true":  {want: forever},
		"1h30m": {want: Hold{Reason: DoNotDisrupt, Until: now.Add(30 * time.Minute)}},
		"1.5h":  {want: Hold{Reason: DoNotDisrupt, Until: now.Add(30 * time.Minute)}},
		"1h":    {}, // The limit itself is outside.
		"false": {},
		"True":  {mistyped: true}, " true": {mistyped: true}, "": {mistyped: true}, "1": {mistyped: true},
		"1d": {mistyped: true}, "0": {mistyped: true}, "0s": {mistyped: true}, "-5m": {mistyped: true},
	} {
		pod := newPod(annotated(DoNotDisrupt, value), startedAgo(time.Hour))
		if pin, protection := Pin(pod, now), (&Rules{}).Protection(pod, now); pin != tc.want || protection != tc.want {
			t.Errorf("%q: pin = %v, protection = %v, want %v", value, pin, protection, tc.want)
		}
		if got := MistypedDoNotDisrupt(pod); got != tc.mistyped {
			t.Errorf("%q: mistyped = %t", value, got)
		}
	}
	if got := Pin(newPod(annotated(DoNotDisrupt, "1s")), now); got != forever {
		t.Errorf("a pod that has not started: pin = %v, want %v", got, forever)
	}
	if got := (&Rules{}).Protection(newPod(submitter, annotated(DoNotDisrupt, "2h"), startedAgo(time.Hour)), now); !got.Until.IsZero() {
		t.Errorf("a submitter's protection ends at %v, want never", got.Until)
	}
}
