package harness

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestClusterSurvivesRestartAndResets(t *testing.T) {
	env := Dedicated(t, Options{PodGroups: true})
	env.Create(Node("amd"), Node("arm", Arm))
	env.Must(env.RestartAPIServer(t.Context()))

	stock := env.StartStock(SchedulerOptions{Config: "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration}"})
	pod := env.Pod("fits", Stock, Selects(v1.LabelArchStable, "arm64"), Priority(5))
	env.WantOn(pod, "arm")
	env.WaitEvent(pod, "Scheduled", "arm")
	env.MarkReady(pod)
	env.WaitPending(env.Pod("huge", Stock, CPU("100")), "Insufficient cpu")

	metrics, err := stock.Metrics(t.Context())
	env.Must(err)
	if got := metrics.Sum("scheduler_schedule_attempts_total", "result", "scheduled"); got != 1 {
		t.Errorf("scheduled attempts = %v, want 1", got)
	}

	env.Must(env.Reset(t.Context()))
	var pods v1.PodList
	env.Must(env.Objects.List(t.Context(), &pods, client.InNamespace(env.Namespace)))
	if len(pods.Items) > 0 || !env.Gone(Node("amd")) || !stock.Exited() {
		t.Errorf("after Reset: %d pods, node gone: %t, scheduler gone: %t", len(pods.Items), env.Gone(Node("amd")), stock.Exited())
	}
}

// The test runs itself as a parent that starts a child and is then killed. The parent
// is not reaped until the child has ended, as in a container without an init.
func TestChildEndsWithKilledParent(t *testing.T) {
	if dir := os.Getenv("PARENT_DIR"); dir != "" {
		runParent(t, dir)
		return
	}
	dir := t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(dir, "child"), 0o600))
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "PARENT_DIR="+dir)
	must(t, parent.Start())
	defer func() { _ = parent.Wait() }() // It was killed.

	// The child holds the other end of this pipe from its start to its end.
	child, err := os.Open(filepath.Join(dir, "child"))
	must(t, errors.Join(err, parent.Process.Kill()))
	defer func() { _ = child.Close() }()
	said, err := io.ReadAll(child)
	must(t, err)
	if len(said) > 0 {
		t.Errorf("the child outlived its parent, and said %q", said)
	}
}

func runParent(t *testing.T, dir string) {
	lifeline, err := newLifeline(dir)
	must(t, err)
	defer func() { _ = lifeline.Close() }()
	script := `exec 3>"$0"; sleep 30 3>&-; echo still here >&3`
	child, err := (&Cluster{Dir: dir, lifeline: lifeline}).Run("/bin/sh", []string{"-c", script, filepath.Join(dir, "child")}, nil)
	must(t, err)
	<-child.done
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
