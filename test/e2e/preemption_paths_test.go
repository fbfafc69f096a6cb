package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	v1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/test/harness"
)

// hookedProxy leads to the API server, and calls hook before each request.
func hookedProxy(t *testing.T, env *harness.Env, hook func(*http.Request)) (server *httptest.Server, kubeconfig string) {
	t.Helper()
	target, err := url.Parse(env.Config.Host)
	env.Must(err)
	transport, err := rest.TransportFor(env.Config)
	env.Must(err)
	server = httptest.NewServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		hook(r.In)
		r.SetURL(target)
	}})
	t.Cleanup(server.Close)
	kubeconfig, err = env.WriteFile("kubeconfig", fmt.Appendf(nil, `
clusters: [{name: proxy, cluster: {server: %q}}]
contexts: [{name: proxy, context: {cluster: proxy}}]
current-context: proxy`, server.URL))
	env.Must(err)
	return server, kubeconfig
}

// The victim gains its protection after it was chosen: as Berth's first request about it is on its way.
func TestProtectionGainedDuringPreemptionHolds(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	env.Create(harness.Node("node"))
	victim := env.Pod("victim", fillsNode, harness.On("node"))
	protect := sync.OnceFunc(func() {
		pod := victim.DeepCopy()
		if err := env.Cluster.Update(t.Context(), pod, func() { harness.DoNotDisrupt(pod) }); err != nil {
			t.Error(err)
		}
	})
	_, kubeconfig := hookedProxy(t, env, func(r *http.Request) {
		if strings.Contains(r.URL.Path, "/pods/victim") {
			protect()
		}
	})
	env.StartBerth(harness.SchedulerOptions{Kubeconfig: kubeconfig})

	preemptor := env.Pod("preemptor", fillsNode, harness.Priority(100))
	env.WaitPending(preemptor, "do-not-disrupt")
	if env.Gone(victim) {
		t.Fatal("the victim was evicted although it had become protected")
	}
	env.Update(victim, func() { delete(victim.Annotations, harness.DoNotDisruptAnnotation) })
	wantWoken(t, env, preemptor, "node")
}

// Upstream's preemption for its own PodGroups takes another path than that for pods.
func TestPodGroupPreemptionSparesProtectedPods(t *testing.T) {
	t.Parallel()
	const gate = "GenericWorkload=true"
	env := harness.Dedicated(t, harness.Options{FeatureGates: gate, APIServerFlags: map[string]string{"runtime-config": "scheduling.k8s.io/v1beta1=true"}})
	env.Create(harness.Node("node"), harness.PriorityClass(100))
	protected := env.Pod("protected", fillsNode, harness.On("node"), harness.DoNotDisrupt)
	options := harness.SchedulerOptions{Flags: []string{"--feature-gates=" + gate}}
	env.StartBerth(options)
	env.StartStock(options)

	member := func(name string, opts ...harness.PodOption) *v1.Pod {
		env.Create(&schedulingv1beta1.PodGroup{Name: name, Spec: schedulingv1beta1.PodGroupSpec{
			PriorityClassName: harness.PriorityClass(100).Name,
			SchedulingPolicy:  schedulingv1beta1.PodGroupSchedulingPolicy{Gang: &schedulingv1beta1.GangSchedulingPolicy{MinCount: 1}},
		}})
		return env.Pod(name, append(opts, fillsNode, harness.Priority(100), func(pod *v1.Pod) {
			pod.Spec.SchedulingGroup = &v1.PodSchedulingGroup{PodGroupName: &name}
		})...)
	}
	ours := member("ours")
	env.WaitPending(ours)
	// Berth has finished with the gang by the time it reports on a later pod.
	later := env.Pod("later", fillsNode)
	env.WaitPending(later)
	if env.Gone(protected) {
		t.Fatal("a gang preempted a protected pod")
	}
	env.Remove(ours)
	env.Remove(later)

	// The same gang does evict under kube-scheduler, so the path is a real one.
	env.WantOn(member("theirs", harness.Stock), "node")
}
