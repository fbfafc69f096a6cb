package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/component-base/metrics/legacyregistry"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/berth-scheduler/berth/pkg/placement"
	"github.com/berth-scheduler/berth/pkg/plugin"
	"github.com/berth-scheduler/berth/pkg/resolve"
	"github.com/berth-scheduler/berth/test/fakeregistry"
)

func plainNode(name string, taints ...v1.Taint) *v1.Node {
	return st.MakeNode().Name(name).Label(v1.LabelHostname, name).Label(v1.LabelOSStable, "linux").Label(v1.LabelArchStable, "amd64").Taints(taints).
		Capacity(map[v1.ResourceName]string{v1.ResourceCPU: "4", v1.ResourceMemory: "16Gi", v1.ResourcePods: "20"}).Obj()
}

func tolerantJob() *st.PodWrapper {
	return (&st.PodWrapper{Pod: *jobShape()}).Toleration(taints[0].Key)
}

// withNeighbours needs the search, and refuses no node.
func withNeighbours(p *st.PodWrapper) *st.PodWrapper {
	return p.Label("app", "db").PodAffinityIn("app", v1.LabelOSStable, []string{"db"}, st.PodAffinityWithRequiredReq)
}

func (w *world) place(shape *v1.Pod) string {
	pod := w.instance(shape)
	result, err := w.schedule(pod)
	w.must(err)
	w.bind(pod, result.SuggestedHost)
	return result.SuggestedHost
}

func TestOneBetterNodeInThousandsIsFilledFirst(t *testing.T) {
	for name, shape := range map[string]*v1.Pod{"cached": tolerantJob().Obj(), "uncached": withNeighbours(tolerantJob()).Obj()} {
		w := newWorld(t, 1, "")
		w.addNode(plainNode("plain"))
		for i := range 3000 {
			w.addNode(plainNode(fmt.Sprint("gpu-", i), taints[0]))
		}
		for i := range 10 {
			if node := w.place(shape); (node == "plain") != (i < 8) {
				t.Errorf("%s: pod %d went to %s, where 8 fit on the plain node", name, i, node)
			}
		}
	}
}

func TestAPinnedNodeIsAlwaysACandidate(t *testing.T) {
	pinning := func() *st.PodWrapper { return tolerantJob().Annotation(placement.DoNotDisrupt, "true") }
	for name, shape := range map[string]*v1.Pod{"cached": pinning().Obj(), "uncached": withNeighbours(pinning()).Obj()} {
		w := newWorld(t, 1, "")
		for i := range 3000 {
			w.addNode(plainNode(fmt.Sprint("node-", i)))
		}
		first := w.place(shape)
		for i := range 5 {
			// Each is a new class, which sees only a sample of the nodes.
			shape.Spec.Containers[0].Resources.Requests[v1.ResourceMemory] = *resource.NewQuantity(int64(1+i)<<20, resource.BinarySI)
			if node := w.place(shape); node != first {
				t.Errorf("%s: pod %d pinned %s, beside %s", name, i, node, first)
			}
		}
	}
}

func TestExtendersRefuseWithinTiers(t *testing.T) {
	var refusedPrefix string
	extender := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var args extenderv1.ExtenderArgs
		if err := json.NewDecoder(r.Body).Decode(&args); err != nil {
			t.Error(err)
		}
		failed := extenderv1.FailedNodesMap{}
		passed := slices.DeleteFunc(*args.NodeNames, func(name string) bool {
			if strings.HasPrefix(name, refusedPrefix) {
				failed[name] = "node(s) had no licence"
			}
			return failed[name] != ""
		})
		if err := json.NewEncoder(rw).Encode(extenderv1.ExtenderFilterResult{NodeNames: &passed, FailedNodes: failed}); err != nil {
			t.Error(err)
		}
	}))
	defer extender.Close()
	w := newWorld(t, 1, fmt.Sprintf("extenders: [{urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true}]", extender.URL))
	w.addNode(plainNode("gpu", taints[0]))
	w.addNode(plainNode("plain-licensed"))
	for i := range 300 {
		w.addNode(plainNode(fmt.Sprint("plain-other-", i)))
	}
	for _, tc := range []struct{ refused, want string }{{"plain-other", "plain-licensed"}, {"plain", "gpu"}} {
		refusedPrefix = tc.refused
		if node := w.place(tolerantJob().Obj()); node != tc.want {
			t.Errorf("with %s* refused the pod went to %s, want %s", tc.refused, node, tc.want)
		}
	}
	refusedPrefix = ""
	_, err := w.schedule(w.instance(tolerantJob().Obj()))
	fitErr, refused := errors.AsType[*framework.FitError](err)
	if !refused || !strings.Contains(err.Error(), "302 node(s) had no licence") || !fitErr.Diagnosis.UnschedulablePlugins.Has(framework.ExtenderName) {
		t.Errorf("with every node refused: %v", err)
	}
}

func TestAMovedTagMovesTheClass(t *testing.T) {
	registry := fakeregistry.Start(fakeregistry.Options{})
	defer registry.Close()
	w := newWorld(t, 1, fmt.Sprintf("profiles: [{pluginConfig: [{name: Berth, args: {images: {recheck: 1s, registries: [{host: %q, plainHTTP: true}]}}}]}]", registry.Host()))
	for range 40 {
		w.addNode(w.randomNode())
	}
	shape := jobShape()
	delete(shape.Annotations, resolve.Annotation)
	shape.Spec.Containers[0].Image = registry.Ref("app:v1")
	for _, arch := range []string{"amd64", "arm64", "amd64"} {
		registry.Push("app:v1", "linux/"+arch)
		w.must(wait.PollUntilContextTimeout(w.ctx, 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			return plugin.Of(w.profile).Resolver().Resolve(shape).Platforms.String() == "linux/"+arch, nil
		}))
		for range 10 {
			name, _, _ := w.scheduleAndCheck(w.instance(shape))
			if i := slices.IndexFunc(w.nodes, func(n *v1.Node) bool { return n.Name == name }); i < 0 || w.nodes[i].Labels[v1.LabelArchStable] != arch {
				t.Fatalf("a pod of an %s image went to %q", arch, name)
			}
			w.must(w.sched.Cache.RemovePod(w.logger, w.placed[len(w.placed)-1]))
		}
	}
}

func decisionCounts(t *testing.T) map[string]float64 {
	families, err := legacyregistry.DefaultGatherer.Gather()
	if err != nil {
		t.Fatal(err)
	}
	counts := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == "berth_selection_decisions_total" {
				counts[m.GetLabel()[0].GetValue()+" "+m.GetLabel()[1].GetValue()] = m.GetCounter().GetValue()
			}
		}
	}
	return counts
}

func TestWhichPodsTakeWhichPath(t *testing.T) {
	w := newWorld(t, 1, "")
	for i := range 5 {
		w.addNode(plainNode(fmt.Sprint("node-", i)))
	}
	otherJob, replica := jobShape(), jobShape()
	otherJob.Labels, otherJob.OwnerReferences[0].Name, otherJob.Spec.Containers[0].Command = map[string]string{"job-name": "other"}, "other", []string{"run"}
	replica.Labels = map[string]string{"app": "web"}
	replica.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", Controller: new(true)}}
	for _, tc := range []struct {
		pod  *v1.Pod
		want string
	}{
		{jobShape(), "cache new_class"},
		{otherJob, "cache hit"},
		{replica, "cache new_class"},
		{replica, "cache hit"},
		{withNeighbours(tolerantJob()).Obj(), "search InterPodAffinity"},
		{tolerantJob().PodAntiAffinityIn("app", v1.LabelHostname, []string{"db"}, st.PodAntiAffinityWithRequiredReq).Obj(), "cache new_class"},
		{tolerantJob().NodeAffinityIn(metav1.ObjectNameField, []string{"node-1"}, st.NodeSelectorTypeMatchFields).Obj(), "search named_nodes"},
		{tolerantJob().NominatedNodeName("node-2").Obj(), "search nominated"},
		{jobShape(), "cache hit"},
	} {
		before := decisionCounts(t)[tc.want]
		w.place(tc.pod)
		if after := decisionCounts(t); after[tc.want] != before+1 {
			t.Errorf("pod %d did not count as %q: %v", w.serial, tc.want, after)
		}
	}
}
