package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// Process is a program that runs beside a Cluster, and ends with it at the latest.
type Process struct {
	// LogPath is the file that takes its standard output and error.
	LogPath string

	name string
	cmd  *exec.Cmd
	done chan struct{}
}

// deadEnd is a proxy that forwards nothing. Go never proxies loopback, so a child
// that is given it reaches the test's own servers and no others.
var deadEnd = sync.OnceValue(func() string {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "tests reach loopback only", http.StatusBadGateway)
	})).URL
})

// environment is ours, less the network and the developer's cluster and credentials.
func environment() []string {
	return append(os.Environ(),
		"HTTP_PROXY="+deadEnd(), "HTTPS_PROXY="+deadEnd(), "NO_PROXY=", "no_proxy=",
		"KUBECONFIG="+os.DevNull, "KUBERNETES_SERVICE_HOST=",
		"DOCKER_CONFIG="+filepath.Join(Root(), "bin", "no-credentials"))
}

// newLifeline opens a named pipe in dir that only this process writes to, so that its
// readers see the end when we die. A process ID would not tell them: it answers for
// as long as nobody reaps it.
func newLifeline(dir string) (*os.File, error) {
	path := filepath.Join(dir, "lifeline")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

// tether returns a path in dir that runs program and kills it when the lifeline closes.
func (c *Cluster) tether(dir, name, program string) (string, error) {
	link := filepath.Join(dir, name)
	return link + ".tether", errors.Join(
		os.Symlink(program, link),
		os.Symlink(filepath.Join(Root(), "test", "harness", "tether.sh"), link+".tether"),
		os.Symlink(c.lifeline.Name(), link+".tether.lifeline"))
}

// Run starts a program. env adds to an environment in which only loopback can be reached.
func (c *Cluster) Run(program string, args, env []string) (*Process, error) {
	name := filepath.Base(program)
	dir, err := os.MkdirTemp(c.Dir, name+"-")
	if err != nil {
		return nil, err
	}
	path, err := c.tether(dir, name, program)
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	p := &Process{LogPath: log.Name(), name: name, cmd: exec.Command(path, args...), done: make(chan struct{})}
	p.cmd.Env = append(environment(), env...)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait()                            // Wait reports the exit code.
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // The tether's watcher.
		close(p.done)
	}()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes = append(c.processes, p)
	return p, nil
}

// PID is the program's process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends the program a signal.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Kill ends the program at once, if it still runs, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only when the program has ended already.
	<-p.done
}

// Exited reports whether the program has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait waits for the program to end, and returns its exit code and resource usage.
func (p *Process) Wait(ctx context.Context) (*os.ProcessState, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("%s is still running: %w", p.name, ctx.Err())
	}
}

// waitEnded waits for a child of ours that envtest reaps.
func waitEnded(ctx context.Context, pid int) error {
	return Poll(ctx, fmt.Sprintf("process %d to end", pid), func() error {
		if syscall.Kill(pid, 0) == nil {
			return errors.New("it still runs")
		}
		return nil
	})
}

// Log returns all that the program has printed so far.
func (p *Process) Log() string { return readLog(p.LogPath) }

func readLog(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// tail is the end of a log, for an error message.
func tail(log string) string {
	lines := strings.SplitAfter(log, "\n")
	return strings.Join(lines[max(0, len(lines)-40):], "")
}
