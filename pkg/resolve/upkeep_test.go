package resolve

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/component-base/metrics/testutil"

	"github.com/berth-scheduler/berth/pkg/registry"
	"github.com/berth-scheduler/berth/test/fakeregistry"
)

func TestAnswerWakesThePod(t *testing.T) {
	t.Parallel()
	w := newWorld(t, Config{}, public, mixedNodes()...)
	w.registry.SetFault(fakeregistry.Hang)
	pod := w.create(newPod("p", w.registry.Push("app:v1", arm64)))
	if got := w.Resolve(pod); got.State != LookingUp {
		t.Fatalf("got %+v", got)
	}
	w.registry.SetFault(fakeregistry.Healthy)
	w.wantWoken(pod, arm64)
}

func TestDeadlineThenOutageThenRecovery(t *testing.T) {
	t.Parallel()
	w := newWorld(t, Config{Deadline: metav1.Duration{Duration: 50 * time.Millisecond}}, public, mixedNodes()...)
	w.registry.SetFault(fakeregistry.Hang)
	pod := w.create(newPod("p", w.registry.Push("app:v1", arm64)))
	w.Resolve(pod)
	w.wantWoken(pod, "Blocked: has not answered in time")
	w.registry.SetFault(fakeregistry.Unavailable)
	w.wantWoken(pod, "Blocked: the registry is unavailable")
	w.registry.SetFault(fakeregistry.Healthy)
	w.wantWoken(pod, arm64)
}

func TestOlderAnswerServesAtTheDeadline(t *testing.T) {
	t.Parallel()
	w := newWorld(t, Config{Deadline: metav1.Duration{Duration: time.Second}, Recheck: metav1.Duration{Duration: time.Second}}, public, mixedNodes()...)
	pod := newPod("p", w.registry.Push("app:v1", arm64))
	w.eventually("the image is read", func() bool { return matches(w.Resolve(pod), arm64) })
	w.eventually("the idle entry is dropped", func() bool { return len(w.table.all()) == 0 })
	w.registry.SetFault(fakeregistry.Hang)
	w.eventually("the answer is old", func() bool {
		ref, _ := registry.ParseReference(pod.Spec.Containers[0].Image)
		return time.Since(w.table.reader.registry.Query(t.Context(), ref, nil).Remembered().Checked) > time.Second
	})
	w.want(pod, arm64)
}

func TestMovedTag(t *testing.T) {
	t.Parallel()
	unschedulable := func(p *v1.Pod) {
		p.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Reason: v1.PodReasonUnschedulable}}
	}
	// A wait lasts a minute, so a pod without a node must be checked long before recheck.
	for name, tc := range map[string]struct {
		recheck time.Duration
		changes []func(*v1.Pod)
	}{
		"after recheck":      {recheck: time.Second},
		"pod without a node": {recheck: time.Hour, changes: []func(*v1.Pod){unschedulable, selecting("pool", "arm")}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, Config{Recheck: metav1.Duration{Duration: tc.recheck}}, public, mixedNodes()...)
			pod := w.create(newPod("p", w.registry.Push("app:v1", amd64), tc.changes...))
			w.want(pod, amd64)
			w.registry.Push("app:v1", amd64, arm64)
			w.wantWoken(pod, both)
		})
	}
}

func TestAlwaysTrustsATagLess(t *testing.T) {
	t.Parallel()
	w := newWorld(t, Config{Recheck: metav1.Duration{Duration: 20 * time.Second}}, public, mixedNodes()...)
	image := w.registry.Push("app:v1", amd64)
	w.want(newPod("p", image), amd64)
	w.registry.Push("app:v1", arm64)
	w.eventually("a tenth of recheck has passed", func() bool { return time.Since(w.table.get(image).current.Load().checked) > 2*time.Second })
	w.want(newPod("p", image), amd64)
	w.want(newPod("p", image, pulled(v1.PullAlways)), arm64)
}

func TestIsDue(t *testing.T) {
	now := time.Now()
	ago := func(seconds time.Duration) time.Time { return now.Add(-seconds * time.Second) }
	for name, tc := range map[string]struct {
		reading reading
		want    bool
	}{
		"fresh":                    {reading{checked: ago(59), finished: ago(59)}, false},
		"old":                      {reading{checked: ago(60), finished: ago(10)}, true},
		"digest, just looked at":   {reading{checked: ago(900), finished: ago(10)}, false},
		"failure, before a retry":  {reading{finished: ago(1), failure: &failure{since: ago(60), retryAt: ago(-14)}}, false},
		"failure, at the retry":    {reading{finished: ago(1), failure: &failure{since: ago(60), retryAt: now}}, true},
		"new secret during a wait": {reading{finished: ago(5), failure: &failure{since: ago(60), retryAt: ago(-3600)}}, true},
	} {
		if got := tc.reading.isDue(now, time.Minute); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestSecretCreatedAndMendedLater(t *testing.T) {
	t.Parallel()
	w := newWorld(t, Config{}, private, mixedNodes()...)
	pod := w.create(newPod("p", w.registry.Push("app:v1", arm64), withSecrets("login")))
	w.want(pod, `Blocked: denied access (pull secret "login" does not exist)`)
	secrets := w.client.CoreV1().Secrets(namespace)
	_, err := secrets.Create(t.Context(), newSecret("login", []byte("hunter2")), metav1.CreateOptions{})
	w.must(err)
	w.wantWoken(pod, `Blocked: pull secret "login" is not a valid`)
	_, err = secrets.Update(t.Context(), newSecret("login", w.registry.DockerConfig()), metav1.UpdateOptions{})
	w.must(err)
	w.wantWoken(pod, arm64)
}

func TestUnusableSecrets(t *testing.T) {
	t.Parallel()
	w := newWorld(t, Config{}, private, mixedNodes()...)
	image := w.registry.Push("app:v1", arm64)
	for name, config := range map[string][]byte{
		"good":      w.registry.DockerConfig(),
		"forbidden": w.registry.DockerConfig(),
		"stale":     fakeregistry.DockerConfig(w.registry.Host(), "user", "hunter1"),
		"elsewhere": fakeregistry.DockerConfig("registry.example", "user", "hunter2"),
		"malformed": []byte(`{"auths": hunter2`),
	} {
		w.must(w.client.Tracker().Add(newSecret(name, config)))
	}
	w.client.PrependReactor("get", "secrets", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return action.(clienttesting.GetAction).GetName() == "forbidden", nil, apierrors.NewForbidden(v1.Resource("secrets"), "forbidden", nil)
	})
	w.want(newPod("p", image, withSecrets("", "missing", "malformed", "forbidden", "stale", "elsewhere", "good")), arm64)
	w.want(newPod("p", image, withSecrets("good"), in("other")), `Blocked: "good" does not exist`)
	w.want(newPod("p", image), "Blocked: give the pod a pull secret")
	for secret, want := range map[string]string{
		"forbidden": `"forbidden" is forbidden to Berth`, "stale": "denied access;",
		"elsewhere": "has no entry for this registry", "malformed": "is not a valid",
	} {
		got := w.Await(t.Context(), newPod("p", image, withSecrets(secret)))
		if !matches(got, "Blocked: "+want) || strings.Contains(got.Reason, "hunter") || strings.Contains(got.Reason, fakeregistry.Marker) {
			t.Errorf("%s: got %+v", secret, got)
		}
	}
}

func TestAnswerStandsWhileTheAPIServerFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t, Config{Recheck: metav1.Duration{Duration: time.Second}}, private, mixedNodes()...)
	w.must(w.client.Tracker().Add(newSecret("login", w.registry.DockerConfig())))
	var down atomic.Bool
	w.client.PrependReactor("get", "secrets", func(clienttesting.Action) (bool, runtime.Object, error) {
		return down.Load(), nil, errors.New("connection refused")
	})
	pod := w.create(newPod("p", w.registry.Push("app:v1", arm64), withSecrets("login")))
	w.want(pod, arm64)
	down.Store(true)
	w.eventually("a lookup fails", func() bool { return w.table.peek(pod, &pod.Spec.Containers[0]).failure != nil })
	w.want(pod, arm64)
}

func TestProofAndNodesWakeThePod(t *testing.T) {
	t.Parallel()
	w := newWorld(t, Config{}, public, mixedNodes()...)
	pod := w.create(newPod("p", "local", pulled(v1.PullNever)))
	w.want(pod, "Blocked: Never")
	head := w.create(newPod("head", "local", readyOn("arm")))
	w.wantWoken(pod, arm64)
	w.remove(head)
	w.wantWoken(pod, "Blocked: Never")
	w.must(w.client.CoreV1().Nodes().Delete(t.Context(), "arm", metav1.DeleteOptions{}))
	w.wantWoken(pod, amd64)

	before := w.cluster.currentGeneration()
	w.cluster.nodeChanged(nil, newNode("x86-2", "amd64"))
	if stirred := w.withNewChoices(w.undecidedPods(), before); len(stirred) > 0 {
		t.Error("one more node of the same platform woke the pod")
	}
}

func TestNothingOutlivesItsPods(t *testing.T) {
	w := newWorld(t, Config{Offline: true, Recheck: metav1.Duration{Duration: time.Second}}, public, mixedNodes()...)
	blockedPods := func() float64 {
		value, _ := testutil.GetGaugeMetricValue(waitingPods.WithLabelValues("blocked"))
		return value
	}
	var pods []*v1.Pod
	for i := range 40 {
		pods = append(pods, w.create(newPod(fmt.Sprint(i), fmt.Sprint("app:", i), withSecrets("login"))))
		w.Resolve(pods[i])
	}
	w.eventually("the gauge counts the pods", func() bool { return blockedPods() == 40 })
	for _, pod := range pods {
		w.remove(pod)
	}
	w.eventually("all is forgotten", func() bool {
		return blockedPods() == 0 && len(w.table.all()) == 0 && len(w.pods.ListIndexFuncValues(unboundIndex)) == 0
	})
}
