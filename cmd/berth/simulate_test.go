package main

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var updateGolden = flag.Bool("update", false, "rewrite the expected output in testdata/simulate")

var simulateData = filepath.Join("testdata", "simulate")

// runSimulation runs simulate or explain, and gives its output or error and the exit code. FILES stands for the example.
func runSimulation(t *testing.T, stdin, line string) (string, int) {
	t.Helper()
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	args := strings.Fields(strings.ReplaceAll(line, "FILES", "-f "+filepath.Join(simulateData, "cluster.yaml")+" -f "+filepath.Join(simulateData, "workloads.yaml")))
	cmd := newSimulateCommand()
	if args[0] == "explain" {
		cmd = newExplainCommand()
	}
	var stdout, stderr strings.Builder
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetArgs(append(args[1:], "--offline"))
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&stdout)
	cmd.SetErr(&stderr)
	err := cmd.ExecuteContext(t.Context())
	if stderr.Len() > 0 {
		t.Errorf("%s wrote to a standard error that is no terminal: %q", line, &stderr)
	}
	switch {
	case errors.Is(err, errReported):
		return stdout.String(), 1
	case err != nil:
		return stdout.String() + err.Error(), 2
	}
	return stdout.String(), 0
}

func TestSimulationOutput(t *testing.T) {
	for golden, test := range map[string]struct {
		line string
		code int
	}{
		"simulate.txt":         {"simulate FILES", 1},
		"simulate-compare.txt": {"simulate FILES --compare", 1},
		"simulate-replace.txt": {"simulate FILES --replace --pods --compare -n batch", 1},
		"simulate-json.txt":    {"simulate FILES --compare -o json", 1},
		"explain-placed.txt":   {"explain job/etl FILES", 0},
		"explain-pending.txt":  {"explain urgent FILES", 1},
		"explain-json.txt":     {"explain urgent FILES -n ml -o json", 1},
	} {
		t.Run(golden, func(t *testing.T) {
			got, code := runSimulation(t, "", test.line)
			path := filepath.Join(simulateData, golden)
			if *updateGolden {
				if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(string(want), got); diff != "" || code != test.code {
				t.Errorf("exit code %d, want %d; output (-want +got):\n%s", code, test.code, diff)
			}
		})
	}
}

func TestSimulationExitCodes(t *testing.T) {
	const node = "{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {capacity: {cpu: 1}}}\n---\n"
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: p, annotations: {berth/platforms: any}}, spec: {containers: [{name: c, image: app}]}}"
	for _, test := range []struct {
		stdin, line string
		code        int
		want        string
	}{
		{node + pod, "simulate -f -", 0, "1 pod placed, 0 Pending"},
		{node + pod, "simulate -f - -o yaml", 0, "node: n1"},
		{node, "simulate -f - -o json", 0, `"pods": []`},
		{pod, "simulate -f -", 1, "The input has no nodes"},
		{pod, "explain p -f -", 1, "The cluster has no nodes"},
		{strings.Replace(node, "n1", `"n\e[2J\n1"`, 1) + pod, "simulate -f -", 0, `n\x1b[2J\n1`},
		{"", "simulate", 2, "pass files with -f"},
		{"# nothing\n---\n", "simulate -f testdata/simulate/cluster.yaml -f -", 2, "standard input is empty"},
		{"{apiVersion: v1, kind: ConfigMap}", "simulate -f -", 2, "the input has no node, pod or workload"},
		{node + "a: [", "simulate -f -", 2, "standard input: document 2: "},
		{node + "{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {replicas: 2000000000}}", "simulate -f -", 2, "document 2: Deployment default/d: this takes the input past the limit"},
		{node + strings.Replace(pod, "image: app", "image: app, resources: {limits: {cpu: '1e2000000000'}}", 1), "simulate -f -", 2, "document 2: "},
		{"", "simulate -f absent.yaml", 2, "absent.yaml"},
		{"", "simulate FILES --config absent.yaml", 2, "absent.yaml"},
		{"", "simulate FILES -o table", 2, "use one of text, json, yaml"},
		{"", "simulate --context prod", 2, "prod"},
		{"", "explain p", 2, "pass --kubeconfig or set KUBECONFIG"},
		{"", "explain absent FILES", 2, "no pod, or workload with pods, is named absent"},
	} {
		if got, code := runSimulation(t, test.stdin, test.line); code != test.code || !strings.Contains(got, test.want) {
			t.Errorf("%s on %q: got exit code %d and %q, want %d and %q", test.line, test.stdin, code, got, test.code, test.want)
		}
	}
}

func TestTheManualShowsRealOutput(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join("..", "..", "docs", "commands.md"))
	if err != nil {
		t.Fatal(err)
	}
	var outputs string
	for _, line := range []string{"simulate FILES --compare", "explain urgent FILES", "explain job/etl FILES"} {
		output, _ := runSimulation(t, "", line)
		outputs += output
	}
	examples := strings.Split(string(manual), "```text\n")[1:]
	for _, example := range examples {
		if shown, _, _ := strings.Cut(example, "```"); !strings.Contains(outputs, shown) {
			t.Errorf("no command prints:\n%s", shown)
		}
	}
	if len(examples) == 0 {
		t.Error("the manual has no example")
	}
}
