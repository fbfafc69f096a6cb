// Package harness runs a real control plane and real schedulers on loopback, for the
// tests, the demo, the benchmarks and the soak.
//
// Programs use Start and the methods of Cluster, which return errors. Tests use Shared
// or Dedicated, whose Env fails the test instead. There is no kubelet: nodes are only
// objects, and MarkReady stands in for a container that starts.
package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
)

// Options vary the control plane. The zero value is the newest Kubernetes with RBAC on.
type Options struct {
	// EmulatedVersion, such as "1.34", makes the API server act as that release.
	EmulatedVersion string
	// FeatureGates is the API server's --feature-gates.
	FeatureGates string
	// APIServerFlags are further flags, by name without dashes. They beat the harness's.
	APIServerFlags map[string]string
	// CRDs are files or directories of definitions to install.
	CRDs []string
	// PodGroups installs scheduler-plugins' PodGroup definition.
	PodGroups bool
}

// Cluster is a running etcd and kube-apiserver. Its clients are an administrator's,
// with no rate limit.
type Cluster struct {
	Client kubernetes.Interface
	// Objects takes any built-in type, PodGroups and unstructured objects.
	Objects client.Client
	Config  *rest.Config
	// Kubeconfig is the path of the administrator's kubeconfig file.
	Kubeconfig string
	// Dir is a scratch directory that Stop removes.
	Dir string

	env       *envtest.Environment
	log       *os.File
	lifeline  *os.File
	mu        sync.Mutex
	processes []*Process
}

// Start starts a control plane, building it first if need be. The caller must Stop it.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	log.SetLogger(logr.Discard())
	dir, err := os.MkdirTemp("", "berth-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir}
	if err := c.start(ctx, opts); err != nil {
		err = fmt.Errorf("starting the control plane: %w\n%s", err, tail(c.Log()))
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, opts Options) (err error) {
	if c.log, err = os.Create(filepath.Join(c.Dir, "log")); err != nil {
		return err
	}
	if c.lifeline, err = newLifeline(c.Dir); err != nil {
		return err
	}
	if c.env, err = c.describe(opts); err != nil {
		return err
	}
	if c.Config, err = c.env.Start(); err != nil {
		return err
	}
	c.Config.QPS = -1
	c.Config.WarningHandler = rest.NoWarnings{}
	if c.Kubeconfig, err = c.WriteFile("kubeconfig", c.env.KubeConfig); err != nil {
		return err
	}
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	types := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(types), v1alpha1.AddToScheme(types)); err != nil {
		return err
	}
	if c.Objects, err = client.New(c.Config, client.Options{Scheme: types}); err != nil {
		return err
	}
	return c.waitReady(ctx)
}

func (c *Cluster) describe(opts Options) (*envtest.Environment, error) {
	env := &envtest.Environment{
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 2 * Patience,
		CRDDirectoryPaths:        opts.CRDs,
		ErrorIfCRDPathMissing:    true,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: Patience},
	}
	if opts.PodGroups {
		crd, err := PodGroupCRD()
		if err != nil {
			return nil, err
		}
		env.CRDInstallOptions.Paths = []string{crd}
	}
	etcd := &envtest.Etcd{DataDir: filepath.Join(c.Dir, "data"), Out: c.log, Err: c.log}
	etcd.Configure().Set("unsafe-no-fsync", "true").Set("log-level", "error").Set("quota-backend-bytes", strconv.Itoa(8<<30))
	server := &envtest.APIServer{CertDir: c.Dir, Out: c.log, Err: c.log}
	for name, value := range opts.flags() {
		server.Configure().Set(name, value)
	}
	env.ControlPlane = envtest.ControlPlane{Etcd: etcd, APIServer: server}
	for name, path := range map[string]*string{"etcd": &etcd.Path, "kube-apiserver": &server.Path} {
		program, err := Binary(name)
		if err != nil {
			return nil, err
		}
		if *path, err = c.tether(c.Dir, name, program); err != nil {
			return nil, err
		}
	}
	return env, nil
}

func (o Options) flags() map[string]string {
	flags := map[string]string{
		// No kubelet would lift the not-ready taint, and no controller makes service accounts.
		"disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
		"advertise-address":         "127.0.0.1",
		"endpoint-reconciler-type":  "none",
	}
	if o.EmulatedVersion != "" {
		flags["emulated-version"] = o.EmulatedVersion
	}
	if o.FeatureGates != "" {
		flags["feature-gates"] = o.FeatureGates
	}
	maps.Copy(flags, o.APIServerFlags)
	return flags
}

func (c *Cluster) waitReady(ctx context.Context) error {
	return Poll(ctx, "the API server to be ready", func() error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// RestartAPIServer kills the API server and starts it again at the same address.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	if err := c.kill(ctx, "kube-apiserver"); err != nil {
		return err
	}
	if err := c.env.ControlPlane.APIServer.Start(); err != nil {
		return fmt.Errorf("restarting the API server: %w\n%s", err, tail(c.Log()))
	}
	return c.waitReady(ctx)
}

// kill ends etcd or the API server. envtest would ask politely, and an API server
// with open watches takes a minute over that.
func (c *Cluster) kill(ctx context.Context, name string) error {
	file := filepath.Join(c.Dir, name+".tether.pid")
	data, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(data)))
	if err != nil {
		return err
	}
	_ = syscall.Kill(-pid, syscall.SIGKILL) // The wait below is the check.
	return errors.Join(os.Remove(file), waitEnded(ctx, pid))
}

// Stop ends the control plane and every process started beside it.
func (c *Cluster) Stop() error {
	c.killProcesses()
	ctx := context.Background()
	return errors.Join(c.kill(ctx, "kube-apiserver"), c.kill(ctx, "etcd"), c.log.Close(), os.RemoveAll(c.Dir), c.lifeline.Close())
}

// killProcesses ends all that Run has started, and returns them.
func (c *Cluster) killProcesses() []*Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	processes := c.processes
	c.processes = nil
	for _, p := range processes {
		p.Kill()
	}
	return processes
}

// EtcdURL is where etcd serves clients, in plain HTTP.
func (c *Cluster) EtcdURL() string { return c.env.ControlPlane.Etcd.URL.String() }

// Log returns all that etcd and the API server have printed.
func (c *Cluster) Log() string { return readLog(filepath.Join(c.Dir, "log")) }

// WriteFile writes a new file in Dir, whose name ends in name, and returns its path.
func (c *Cluster) WriteFile(name string, data []byte) (string, error) {
	file, err := os.CreateTemp(c.Dir, "*-"+name)
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	return file.Name(), errors.Join(err, file.Close())
}

// KubeconfigFor writes a kubeconfig for a user who has only the rights that RBAC
// gives it, and returns its path.
func (c *Cluster) KubeconfigFor(user string, groups ...string) (string, error) {
	account, err := c.env.AddUser(envtest.User{Name: user, Groups: groups}, nil)
	if err != nil {
		return "", err
	}
	data, err := account.KubeConfig()
	if err != nil {
		return "", err
	}
	return c.WriteFile("kubeconfig", data)
}

// KubeconfigForServiceAccount is KubeconfigFor with a service account's name and groups.
func (c *Cluster) KubeconfigForServiceAccount(namespace, name string) (string, error) {
	return c.KubeconfigFor("system:serviceaccount:"+namespace+":"+name, "system:serviceaccounts", "system:serviceaccounts:"+namespace)
}

// StartControllers runs kube-controller-manager with only the named controllers, such as "job".
func (c *Cluster) StartControllers(names ...string) (*Process, error) {
	program, err := Binary("kube-controller-manager")
	if err != nil {
		return nil, err
	}
	return c.Run(program, []string{
		"--kubeconfig=" + c.Kubeconfig, "--controllers=" + strings.Join(names, ","),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=2000",
	}, nil)
}
