package resolve

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/berth-scheduler/berth/pkg/registry"
	"github.com/berth-scheduler/berth/test/fakeregistry"
)

const (
	amd64, arm64 = "linux/amd64", "linux/arm64"
	both         = amd64 + "," + arm64
	namespace    = "team"
	patience     = time.Minute
)

// world is a Resolver on a fake cluster, with one registry.
type world struct {
	testing.TB
	*Resolver
	registry *fakeregistry.Registry
	client   *fake.Clientset

	mu sync.Mutex
	// told is each pod's result when it was last woken.
	told map[string]Result
}

// newWorld allows no host but its own registry's and those of cfg.
func newWorld(t testing.TB, cfg Config, options fakeregistry.Options, nodes ...*v1.Node) *world {
	t.Helper()
	w := &world{TB: t, registry: fakeregistry.Start(options), client: fake.NewSimpleClientset(), told: map[string]Result{}}
	t.Cleanup(w.registry.Close)
	cfg.AllowedHosts = []string{w.registry.Host()}
	cfg.Registries = append(cfg.Registries, registry.Host{Host: w.registry.Host(), PlainHTTP: true})
	if cfg.Deadline.Duration == 0 {
		cfg.Deadline.Duration = patience
	}
	for _, n := range nodes {
		w.must(w.client.Tracker().Add(n))
	}
	factory := informers.NewSharedInformerFactory(w.client, 0)
	var err error
	w.Resolver, err = New(t.Context(), cfg, w.client, factory)
	w.must(err)
	w.Subscribe(func(pods []*v1.Pod) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, p := range pods {
			w.told[p.Name] = w.Resolve(p)
		}
	})
	factory.Start(t.Context().Done())
	// The fake clientset loses what is created between a list and its watch.
	w.eventually("the informers watch", func() bool { return w.cluster.synced.Load() && w.countActions("watch") == 2 })
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) countActions(verb string) (count int) {
	for _, action := range w.client.Actions() {
		if action.GetVerb() == verb {
			count++
		}
	}
	return count
}

func (w *world) eventually(what string, done func() bool) {
	w.Helper()
	if wait.PollUntilContextTimeout(w.Context(), 2*time.Millisecond, patience, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		w.Fatalf("still waiting until %s", what)
	}
}

// create adds a pod and waits until the informer has it, as the scheduler's would.
func (w *world) create(p *v1.Pod) *v1.Pod {
	w.Helper()
	w.must(w.client.Tracker().Add(p))
	w.eventually("the pod is seen", func() bool { _, seen, _ := w.pods.Get(p); return seen })
	return p
}

func (w *world) remove(p *v1.Pod) {
	w.must(w.client.CoreV1().Pods(p.Namespace).Delete(w.Context(), p.Name, metav1.DeleteOptions{}))
}

// want checks a pod's result: its platforms, or "Blocked: " and a part of the reason.
func (w *world) want(p *v1.Pod, want string) {
	w.Helper()
	if got := w.Await(w.Context(), p); !matches(got, want) {
		w.Errorf("got %+v, want %s", got, want)
	}
}

// wantWoken waits until a pod is woken and then has the result.
func (w *world) wantWoken(p *v1.Pod, want string) {
	w.Helper()
	w.eventually(fmt.Sprintf("%s is woken with %s", p.Name, want), func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		got, woken := w.told[p.Name]
		return woken && matches(got, want)
	})
}

func matches(got Result, want string) bool {
	if reason, ok := strings.CutPrefix(want, "Blocked: "); ok {
		return got.State == Blocked && strings.Contains(got.Reason, reason)
	}
	return got.State == Known && got.Platforms.String() == want
}

func newPod(name, image string, changes ...func(*v1.Pod)) *v1.Pod {
	p := &v1.Pod{Namespace: namespace, Name: name}
	p.Spec.Containers = []v1.Container{{Image: image}}
	for _, change := range changes {
		change(p)
	}
	return p
}

func withInit(image string) func(*v1.Pod) {
	return func(p *v1.Pod) { p.Spec.InitContainers = append(p.Spec.InitContainers, v1.Container{Image: image}) }
}

func annotated(text string) func(*v1.Pod) {
	return func(p *v1.Pod) { p.Annotations = map[string]string{Annotation: text} }
}

func withSecrets(names ...string) func(*v1.Pod) {
	return func(p *v1.Pod) {
		for _, name := range names {
			p.Spec.ImagePullSecrets = append(p.Spec.ImagePullSecrets, v1.LocalObjectReference{Name: name})
		}
	}
}

func pulled(policy v1.PullPolicy) func(*v1.Pod) {
	return func(p *v1.Pod) { p.Spec.Containers[0].ImagePullPolicy = policy }
}

func in(namespace string) func(*v1.Pod) { return func(p *v1.Pod) { p.Namespace = namespace } }

func selecting(key, value string) func(*v1.Pod) {
	return func(p *v1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
}

func withRuntimeClass(name string) func(*v1.Pod) {
	return func(p *v1.Pod) { p.Spec.RuntimeClassName = &name }
}

func readyOn(node string) func(*v1.Pod) {
	return func(p *v1.Pod) {
		p.Spec.NodeName = node
		p.Status.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}
	}
}

// newNode is in the pool of its own name.
func newNode(name, arch string, taints ...string) *v1.Node {
	n := &v1.Node{Name: name}
	n.Labels = map[string]string{v1.LabelOSStable: "linux", v1.LabelArchStable: arch, "pool": name}
	for _, key := range taints {
		n.Spec.Taints = append(n.Spec.Taints, v1.Taint{Key: key, Effect: v1.TaintEffectNoSchedule})
	}
	return n
}

func mixedNodes() []*v1.Node { return []*v1.Node{newNode("x86", "amd64"), newNode("arm", "arm64")} }

func newSecret(name string, config []byte) *v1.Secret {
	return &v1.Secret{
		Namespace: namespace, Name: name,
		Type: v1.SecretTypeDockerConfigJson, Data: map[string][]byte{v1.DockerConfigJsonKey: config},
	}
}

var (
	public  = fakeregistry.Options{}
	private = fakeregistry.Options{Auth: fakeregistry.Bearer, Username: "user", Password: "hunter2"}
)
