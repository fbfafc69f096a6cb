package harness

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

// Root is the top directory of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// builds maps a binary's name to the func() error that builds it once.
var builds sync.Map

// Binary returns the path of a program that the Makefile builds into bin/, after
// bringing it up to date: berth, etcd, kube-apiserver, kube-controller-manager,
// kube-scheduler or helm. A variable such as BERTH_BIN or KUBE_APISERVER_BIN names
// a program to use instead.
func Binary(name string) (string, error) {
	if path := os.Getenv(strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_BIN"); path != "" {
		return filepath.Abs(path)
	}
	build, _ := builds.LoadOrStore(name, sync.OnceValue(func() error { return makeBinary(name) }))
	return filepath.Join(Root(), "bin", name), build.(func() error)()
}

func makeBinary(name string) error {
	if err := listSources(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(Root(), "bin"), 0o755); err != nil {
		return err
	}
	// Test packages run at the same time, and one build is enough for all.
	lock, err := os.Create(filepath.Join(Root(), "bin", "."+name+".lock"))
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	cmd := exec.Command("make", "-s", "-C", Root(), "bin/"+name)
	cmd.Env = append(os.Environ(), "MAKEFLAGS=")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("make bin/%s: %w\n%s", name, err, out)
	}
	return nil
}

// listSources opens the product's directories. `go test` notes what a test opens,
// and so does not replay a cached pass once the binary's sources have changed.
func listSources() error {
	for _, dir := range []string{"cmd", "pkg"} {
		err := filepath.WalkDir(filepath.Join(Root(), dir), func(_ string, _ fs.DirEntry, err error) error { return err })
		if err != nil {
			return err
		}
	}
	return nil
}

// BerthCommand prepares a run of a berth command, such as `berth simulate`, that
// can reach registries on loopback only.
func BerthCommand(ctx context.Context, args ...string) (*exec.Cmd, error) {
	path, err := Binary("berth")
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = environment()
	return cmd, nil
}

// PodGroupCRD returns the path of scheduler-plugins' PodGroup definition, for Options.CRDs.
func PodGroupCRD() (string, error) {
	out, err := exec.Command("go", "-C", Root(), "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/scheduler-plugins").Output()
	if err != nil {
		return "", fmt.Errorf("finding scheduler-plugins: %w", err)
	}
	return filepath.Join(strings.TrimSpace(string(out)), "config", "crd", "bases", "scheduling.x-k8s.io_podgroups.yaml"), nil
}
