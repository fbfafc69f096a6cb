package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Env is one test's hold on a Cluster. Its own methods fail the test on any error;
// those of the same name that return one are at Env.Cluster.
type Env struct {
	*Cluster
	// Namespace is new for this test, and takes the objects that name none.
	Namespace string
	t         testing.TB
}

// idle holds the shared control planes that no test is using.
var idle struct {
	sync.Mutex
	clusters []*Cluster
}

// Main is the TestMain of a package that calls Shared.
func Main(m *testing.M) {
	code := m.Run()
	for _, c := range idle.clusters {
		if err := c.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// Shared lends the test a control plane that serves PodGroups and has no nodes, pods or
// schedulers. No other test uses it meanwhile, so tests may be parallel. It is Reset
// afterwards; any other cluster-wide object is the test's to remove.
func Shared(t testing.TB) *Env {
	t.Helper()
	c := takeIdle()
	if c == nil {
		c = mustStart(t, Options{PodGroups: true})
	}
	t.Cleanup(func() {
		if err := c.Reset(context.Background()); err != nil {
			t.Errorf("resetting the control plane: %v", errors.Join(err, c.Stop()))
			return
		}
		idle.Lock()
		defer idle.Unlock()
		idle.clusters = append(idle.clusters, c)
	})
	return newEnv(t, c)
}

func takeIdle() (c *Cluster) {
	idle.Lock()
	defer idle.Unlock()
	if len(idle.clusters) > 0 {
		c, idle.clusters = idle.clusters[0], idle.clusters[1:]
	}
	return c
}

// Dedicated starts a control plane for this test alone.
func Dedicated(t testing.TB, opts Options) *Env {
	t.Helper()
	c := mustStart(t, opts)
	t.Cleanup(func() {
		if err := c.Stop(); err != nil {
			t.Error(err)
		}
	})
	return newEnv(t, c)
}

func mustStart(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c, err := Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func newEnv(t testing.TB, c *Cluster) *Env {
	t.Helper()
	t.Cleanup(func() {
		for _, p := range c.killProcesses() {
			if t.Failed() {
				t.Logf("the end of %s's log:\n%s", p.name, tail(p.Log()))
			}
		}
	})
	return (&Env{Cluster: c}).Sub(t)
}

// Sub is the same cluster for a subtest, with a new namespace. Nodes and schedulers stay.
func (e *Env) Sub(t testing.TB) *Env {
	t.Helper()
	sub := &Env{Cluster: e.Cluster, Namespace: "test-" + rand.String(8), t: t}
	sub.Create(Namespace(sub.Namespace))
	return sub
}

// Must fails the test if err is not nil.
func (e *Env) Must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

// StartBerth runs berth until the test ends, and waits until it is ready.
func (e *Env) StartBerth(opts SchedulerOptions) *Scheduler {
	e.t.Helper()
	s, err := e.Cluster.StartBerth(e.t.Context(), opts)
	e.Must(err)
	e.t.Cleanup(s.Kill)
	return s
}

// StartStock runs kube-scheduler until the test ends, and waits until it is ready.
func (e *Env) StartStock(opts SchedulerOptions) *Scheduler {
	e.t.Helper()
	s, err := e.Cluster.StartStock(e.t.Context(), opts)
	e.Must(err)
	e.t.Cleanup(s.Kill)
	return s
}

// StartControllers runs the named controllers, such as "job", until the test ends.
func (e *Env) StartControllers(names ...string) {
	e.t.Helper()
	p, err := e.Cluster.StartControllers(names...)
	e.Must(err)
	e.t.Cleanup(p.Kill)
}

// Create creates objects in order, in the test's namespace unless they name another.
// It also creates the class of a pod that was given a Priority.
func (e *Env) Create(objects ...client.Object) {
	e.t.Helper()
	for _, object := range objects {
		namespaced, err := e.Objects.IsObjectNamespaced(object)
		e.Must(err)
		if namespaced && object.GetNamespace() == "" {
			object.SetNamespace(e.Namespace)
		}
		if pod, ok := object.(*v1.Pod); ok && pod.Spec.Priority != nil {
			e.createPriorityClass(pod)
		}
		e.Must(e.Cluster.Create(e.t.Context(), object))
	}
}

// createPriorityClass returns once admission, which reads from a cache, knows the pod's class.
func (e *Env) createPriorityClass(pod *v1.Pod) {
	e.t.Helper()
	e.Must(client.IgnoreAlreadyExists(e.Objects.Create(e.t.Context(), PriorityClass(*pod.Spec.Priority))))
	e.Eventually("pod "+pod.Name+" to be admitted", func() error {
		return e.Objects.Create(e.t.Context(), pod.DeepCopy(), client.DryRunAll)
	})
}

// Pod builds and creates a pod.
func (e *Env) Pod(name string, opts ...PodOption) *v1.Pod {
	e.t.Helper()
	pod := Pod(name, opts...)
	e.Create(pod)
	return pod
}

// Get reads object afresh.
func (e *Env) Get(object client.Object) {
	e.t.Helper()
	e.Must(e.Objects.Get(e.t.Context(), client.ObjectKeyFromObject(object), object))
}

// Update reads object afresh, calls change to edit it, and writes it back.
func (e *Env) Update(object client.Object, change func()) {
	e.t.Helper()
	e.Must(e.Cluster.Update(e.t.Context(), object, change))
}

// Remove deletes an object at once.
func (e *Env) Remove(object client.Object) {
	e.t.Helper()
	e.Must(e.Cluster.Remove(e.t.Context(), object))
}

// MarkReady reports a bound pod as Running and Ready.
func (e *Env) MarkReady(pod *v1.Pod) {
	e.t.Helper()
	e.Must(e.Cluster.MarkReady(e.t.Context(), pod))
}

// Eventually waits until check returns nil.
func (e *Env) Eventually(what string, check func() error) {
	e.t.Helper()
	e.Must(Poll(e.t.Context(), what, check))
}

// WaitBound waits until a pod has a node, and returns the node's name.
func (e *Env) WaitBound(pod *v1.Pod) string {
	e.t.Helper()
	node, err := e.Cluster.WaitBound(e.t.Context(), pod)
	e.Must(err)
	return node
}

// WantOn waits until a pod is bound, and wants its node's name to start with prefix.
func (e *Env) WantOn(pod *v1.Pod, prefix string) {
	e.t.Helper()
	if node := e.WaitBound(pod); !strings.HasPrefix(node, prefix) {
		e.t.Errorf("pod %s went to %s, want %s*", pod.Name, node, prefix)
	}
}

// WaitPending waits until a pod is Unschedulable with all the phrases, and returns its message.
func (e *Env) WaitPending(pod *v1.Pod, phrases ...string) string {
	e.t.Helper()
	message, err := e.Cluster.WaitPending(e.t.Context(), pod, phrases...)
	e.Must(err)
	return message
}

// WaitEvent waits for an event about object whose type, reason and message hold all the phrases.
func (e *Env) WaitEvent(object client.Object, phrases ...string) v1.Event {
	e.t.Helper()
	event, err := e.Cluster.WaitEvent(e.t.Context(), object, phrases...)
	e.Must(err)
	return event
}

// Gone reports whether an object has been deleted, or is being deleted.
func (e *Env) Gone(object client.Object) bool {
	e.t.Helper()
	gone, err := e.Cluster.Gone(e.t.Context(), object)
	e.Must(err)
	return gone
}
