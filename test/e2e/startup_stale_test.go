package e2e

import (
	"errors"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/harness"
)

// After an API server restarts, a standby can win the lease before its watch of pods is back.
func TestNewLeaderCatchesUpBeforeItBinds(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	env.Must(client.IgnoreAlreadyExists(env.Objects.Create(t.Context(), harness.Namespace("berth-system"))))
	leader := env.StartBerth(harness.SchedulerOptions{LeaderElect: true})
	waiting := env.Pod("waiting", fillsNode, harness.Selects("open", "yes"))
	env.WaitPending(waiting)

	var broken atomic.Bool
	mended := make(chan struct{})
	proxy, kubeconfig := hookedProxy(t, env, func(r *http.Request) {
		if broken.Load() && r.URL.Path == "/api/v1/pods" && r.URL.Query().Has("watch") {
			select {
			case <-mended:
			case <-r.Context().Done():
			}
		}
	})
	node := harness.Node("node")
	env.Create(node)
	standby := env.StartBerth(harness.SchedulerOptions{LeaderElect: true, Kubeconfig: kubeconfig})
	broken.Store(true)
	proxy.CloseClientConnections()

	// The standby does not see the leader fill the node, and then sees the node open to the waiting pod.
	env.WaitBound(env.Pod("unseen", fillsNode))
	env.Update(node, func() { node.Labels["open"] = "yes" })
	env.Must(leader.Signal(syscall.SIGTERM))
	env.Eventually("the standby to lead", func() error {
		if metrics, err := standby.Metrics(t.Context()); err != nil || metrics.Sum("leader_election_master_status") == 0 {
			return errors.Join(errors.New("it does not"), err)
		}
		return nil
	})
	time.AfterFunc(3*time.Second, func() { close(mended) })

	env.WaitBound(env.Pod("later", harness.CPU("0")))
	if env.Get(waiting); waiting.Spec.NodeName != "" {
		t.Error("the new leader bound a pod to a node that the old one had filled")
	}
}
