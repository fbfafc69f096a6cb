package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/metrics/testutil"
	"sigs.k8s.io/yaml"
)

// SchedulerOptions vary a scheduler. The zero value is its defaults, run as an
// administrator with no leader election.
type SchedulerOptions struct {
	// Config is the text of the --config file.
	Config string
	// Flags come last, and so beat the harness's.
	Flags []string
	// Env holds further NAME=value pairs.
	Env []string
	// Kubeconfig is the path of the credentials to run on.
	Kubeconfig string
	// LeaderElect leaves leader election as the configuration has it.
	LeaderElect bool
	// Binary is a program to run instead of the one in bin/.
	Binary string
}

// Scheduler is a running berth or kube-scheduler.
type Scheduler struct {
	*Process
	endpoint rest.Interface
}

// StartBerth runs berth and waits until it is ready.
func (c *Cluster) StartBerth(ctx context.Context, opts SchedulerOptions) (*Scheduler, error) {
	s, err := c.LaunchBerth(opts)
	if err != nil {
		return nil, err
	}
	return s, s.WaitReady(ctx)
}

// LaunchBerth runs berth without waiting, for a start that may fail.
func (c *Cluster) LaunchBerth(opts SchedulerOptions) (*Scheduler, error) {
	return c.launch("berth", opts)
}

// StartStock runs kube-scheduler and waits until it is ready.
func (c *Cluster) StartStock(ctx context.Context, opts SchedulerOptions) (*Scheduler, error) {
	if opts.Config != "" {
		var err error
		if opts.Config, err = withKubeconfig(opts.Config, cmp.Or(opts.Kubeconfig, c.Kubeconfig)); err != nil {
			return nil, err
		}
	}
	s, err := c.launch("kube-scheduler", opts)
	if err != nil {
		return nil, err
	}
	return s, s.WaitReady(ctx)
}

// withKubeconfig names the kubeconfig in a configuration, since kube-scheduler
// ignores --kubeconfig beside --config.
func withKubeconfig(config, path string) (string, error) {
	var object map[string]any
	if err := yaml.Unmarshal([]byte(config), &object); err != nil {
		return "", err
	}
	if err := unstructured.SetNestedField(object, path, "clientConnection", "kubeconfig"); err != nil {
		return "", err
	}
	data, err := yaml.Marshal(object)
	return string(data), err
}

func (c *Cluster) launch(name string, opts SchedulerOptions) (s *Scheduler, err error) {
	if opts.Binary == "" {
		if opts.Binary, err = Binary(name); err != nil {
			return nil, err
		}
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	args, err := c.schedulerFlags(opts, port)
	if err != nil {
		return nil, err
	}
	anonymous := rest.AnonymousClientConfig(c.Config)
	anonymous.Host = "https://127.0.0.1:" + port
	endpoint, err := kubernetes.NewForConfig(anonymous)
	if err != nil {
		return nil, err
	}
	process, err := c.Run(opts.Binary, args, opts.Env)
	if err != nil {
		return nil, err
	}
	return &Scheduler{Process: process, endpoint: endpoint.RESTClient()}, nil
}

func (c *Cluster) schedulerFlags(opts SchedulerOptions, port string) ([]string, error) {
	flags := []string{
		"--kubeconfig=" + cmp.Or(opts.Kubeconfig, c.Kubeconfig),
		"--bind-address=127.0.0.1", "--secure-port=" + port,
		// The API server's certificate is good for loopback, and our clients trust it.
		"--tls-cert-file=" + filepath.Join(c.Dir, "apiserver.crt"),
		"--tls-private-key-file=" + filepath.Join(c.Dir, "apiserver.key"),
		"--authorization-always-allow-paths=/*",
	}
	if !opts.LeaderElect {
		flags = append(flags, "--leader-elect=false")
	}
	if opts.Config != "" {
		path, err := c.WriteFile("config.yaml", []byte(opts.Config))
		if err != nil {
			return nil, err
		}
		flags = append(flags, "--config="+path)
	}
	return slices.Concat(flags, opts.Flags), nil
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// WaitReady waits until the scheduler has filled its caches, and fails at once if it ends.
func (s *Scheduler) WaitReady(ctx context.Context) error {
	err := Poll(ctx, s.name+" to be ready", func() error {
		if s.Exited() {
			return GiveUp(errors.New(s.cmd.ProcessState.String()))
		}
		_, err := s.Get(ctx, "/readyz")
		return err
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, tail(s.Log()))
	}
	return nil
}

// Get fetches a path, such as /configz or /debug/pprof/heap?gc=1, from the scheduler's port.
func (s *Scheduler) Get(ctx context.Context, uri string) ([]byte, error) {
	return s.endpoint.Get().RequestURI(uri).SetHeader("Accept", "*/*").DoRaw(ctx)
}

// Metrics holds one scrape's samples by name. A histogram appears as its _bucket, _sum and _count.
type Metrics testutil.Metrics

// Metrics scrapes the scheduler.
func (s *Scheduler) Metrics(ctx context.Context) (Metrics, error) {
	text, err := s.Get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	metrics := testutil.NewMetrics()
	err = testutil.ParseMetrics(string(text), &metrics)
	return Metrics(metrics), err
}

// Sum adds up a metric's samples that have the given labels, as name, value, name, value.
func (m Metrics) Sum(name string, labels ...string) float64 {
	var sum float64
	for _, sample := range m[name] {
		matches := true
		for pair := range slices.Chunk(labels, 2) {
			matches = matches && string(sample.Metric[model.LabelName(pair[0])]) == pair[1]
		}
		if matches {
			sum += float64(sample.Value)
		}
	}
	return sum
}

// BerthConfig is the text of a v1 configuration with one profile, whose BerthArgs are args, in YAML.
func BerthConfig(args string) string {
	return `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: berth
  pluginConfig:
  - name: Berth
    args:
      ` + strings.ReplaceAll(args, "\n", "\n      ") + "\n"
}
