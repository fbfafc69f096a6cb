package selection

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

func TestMarksPassEverySelectedPodAndFewOthers(t *testing.T) {
	for text, narrows := range map[string]bool{
		"app=1": true, "app=1,tier=2": true, "app in (1)": true, "app=1,tier notin (2)": true,
		"app in (1,2)": false, "app!=1": false, "app": false, "!canary": false,
	} {
		t.Run(text, func(t *testing.T) {
			selector, err := labels.Parse(text)
			if err != nil {
				t.Fatal(err)
			}
			random := rand.New(rand.NewPCG(1, 0))
			var pods []fwk.PodInfo
			var marked []markedPod
			var selected, others, passed int
			for range 2000 {
				pods = replaceSomePods(random, pods)
				marked = remark(marked, pods)
				got := slices.Collect((&row{marked: marked}).podsMarked(markOfSelector("0", selector)))
				for _, info := range pods {
					pod, found := info.GetPod(), slices.Contains(got, info)
					if pod.Namespace != "0" || !selector.Matches(labels.Set(pod.Labels)) {
						others++
					} else if selected++; !found {
						t.Fatalf("the pod with %v was missed", pod.Labels)
					}
				}
				passed += len(got)
			}
			if selected == 0 || narrows && passed-selected > others/2 {
				t.Errorf("%d pods passed, of %d selected and %d others", passed, selected, others)
			}
		})
	}
}

// replaceSomePods drops up to two pods and adds one.
func replaceSomePods(random *rand.Rand, pods []fwk.PodInfo) []fwk.PodInfo {
	for range random.IntN(3) {
		if len(pods) > 5 {
			i := random.IntN(len(pods))
			pods = slices.Delete(pods, i, i+1)
		}
	}
	pod := &v1.Pod{}
	pod.Namespace = fmt.Sprint(random.IntN(2))
	pod.Labels = map[string]string{"app": fmt.Sprint(random.IntN(20)), "tier": fmt.Sprint(random.IntN(3))}
	return append(pods, &framework.PodInfo{Pod: pod})
}
