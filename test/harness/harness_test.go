package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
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

// The test runs itself as a parent that starts a child and is then killed.
func TestChildEndsWithKilledParent(t *testing.T) {
	if dir := os.Getenv("PARENT_DIR"); dir != "" {
		runParent(t, dir)
		return
	}
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "PARENT_DIR="+t.TempDir())
	out, err := parent.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	var child int
	_, err = fmt.Fscanln(out, &child)
	if err := errors.Join(err, syscall.Kill(child, 0), parent.Process.Kill()); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait() // It was killed.
	if err := waitEnded(t.Context(), child); err != nil {
		t.Error(err)
	}
}

func runParent(t *testing.T, dir string) {
	sleep, err := exec.LookPath("sleep")
	if err != nil {
		t.Fatal(err)
	}
	child, err := (&Cluster{Dir: dir}).Run(sleep, []string{"300"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Println(child.PID())
	<-child.done
}
