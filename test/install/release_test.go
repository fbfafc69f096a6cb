//go:build release

package install

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/test/harness"
)

const module = "github.com/berth-scheduler/berth"

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := output(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(out)
}

// wantSchedules gives the scheduler's log.
func wantSchedules(t *testing.T, binary string) string {
	t.Helper()
	env := harness.Dedicated(t, harness.Options{})
	berth := env.StartBerth(harness.SchedulerOptions{Binary: binary})
	env.Create(harness.Node("amd64", harness.Cores(64)), harness.Node("arm64", harness.Arm))
	env.WantOn(env.Pod("pod", harness.Platforms("linux/arm64")), "arm64")
	return berth.Log()
}

// buildAsDockerfile runs the Dockerfile's RUN command on the files that it copies, and returns the program.
func buildAsDockerfile(t *testing.T, arch string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(harness.Root(), "Dockerfile"))
	if err != nil {
		t.Fatal(err)
	}
	dockerfile, dir := strings.ReplaceAll(string(data), "\\\n", ""), t.TempDir()
	for _, line := range regexp.MustCompile(`(?m)^COPY ([^-].*) \S+$`).FindAllStringSubmatch(dockerfile, -1) {
		run(t, harness.Root(), nil, "cp", slices.Concat([]string{"-R"}, strings.Fields(line[1]), []string{dir})...)
	}
	command := regexp.MustCompile(`(?m)^RUN (?:--\S+ +)*(.*)$`).FindStringSubmatch(dockerfile)[1]
	run(t, dir, []string{"TARGETOS=linux", "TARGETARCH=" + arch, "VERSION=v9.8.7"}, "sh", "-c", command)
	return filepath.Join(dir, regexp.MustCompile(`COPY --from=build /src/(\S+)`).FindStringSubmatch(dockerfile)[1])
}

func TestReleaseImageBinary(t *testing.T) {
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		t.Run(arch, func(t *testing.T) {
			binary := buildAsDockerfile(t, arch)
			file, err := elf.Open(binary)
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = file.Close() }()
			if file.Machine != machine {
				t.Errorf("it is built for %v", file.Machine)
			}
			if slices.ContainsFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP }) {
				t.Error("it needs a dynamic loader, which the image lacks")
			}
			if runtime.GOOS == "linux" && runtime.GOARCH == arch {
				if version := run(t, "", nil, binary, "--version"); !strings.Contains(version, "v9.8.7") {
					t.Errorf("its version is %q", version)
				}
				if log := wantSchedules(t, binary); strings.Contains(log, "v0.0.0-master") {
					t.Errorf("its log has no version for Kubernetes:\n%s", log)
				}
			}
		})
	}
}

// TestReleaseGoInstall installs the last commit. Git is told that the module's URL is a local clone.
func TestReleaseGoInstall(t *testing.T) {
	dir := t.TempDir()
	clone := filepath.Join(dir, "berth.git")
	// The module cache never forgets a version, so each run has its own.
	tag := fmt.Sprintf("v0.0.1-test%d", time.Now().UnixNano())
	env := []string{
		"GIT_CONFIG_GLOBAL=" + filepath.Join(dir, "gitconfig"), "GIT_ALLOW_PROTOCOL=file",
		"GOPRIVATE=" + module, "GOBIN=" + dir, "CGO_ENABLED=0",
	}
	run(t, dir, env, "git", "config", "--global", "url.file://"+clone+".insteadOf", "https://"+module)
	run(t, dir, env, "git", "config", "--global", "safe.directory", "*")
	run(t, dir, env, "git", "clone", "--bare", harness.Root(), clone)
	run(t, clone, env, "git", "tag", tag)
	run(t, dir, env, "go", "install", module+"/cmd/berth@"+tag)

	binary := filepath.Join(dir, "berth")
	if version := run(t, dir, nil, binary, "--version"); !strings.Contains(version, tag) {
		t.Errorf("its version is %q, want %s", version, tag)
	}
	wantSchedules(t, binary)
}
