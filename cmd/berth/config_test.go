package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-scheduler/berth/pkg/plugin"
)

const configHeader = "apiVersion: kubescheduler.config.k8s.io/v1beta3\nkind: KubeSchedulerConfiguration\n"

func runConfig(t *testing.T, stdin string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, notes strings.Builder
	cmd := newConfigCommand()
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetArgs(args)
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&notes)
	err = cmd.ExecuteContext(t.Context())
	return out.String(), notes.String(), err
}

func TestConfigCheckPrintsTheExpansion(t *testing.T) {
	stdout, stderr, err := runConfig(t, configHeader+`profiles:
- plugins:
    filter: {disabled: [{name: Berth}]}
    score: {disabled: [{name: "*"}], enabled: [{name: ImageLocality, weight: 7}, {name: Berth}]}`, "check", "-")
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{
		`Profile berth`,
		`  preFilter +.*NodeResourcesFit, .*Berth`,
		`  filter +NodeName, .*NodeDeclaredFeatures`,
		fmt.Sprintf(`  score +ImageLocality \(weight 7\), Berth \(weight %d\)`, plugin.DefaultWeight),
	} {
		if !regexp.MustCompile("(?m)^" + line + "$").MatchString(stdout) {
			t.Errorf("no line matches %q in:\n%s", line, stdout)
		}
	}
	if want := `Note: profile "berth": Berth's Filter is off`; !strings.HasPrefix(stderr, want) {
		t.Errorf("got notes %q, want %q", stderr, want)
	}
}

func TestConfigCheckOpensNoFileThatTheConfigurationNames(t *testing.T) {
	example, err := os.ReadFile(filepath.Join("..", "..", "config", "full-v1beta3.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	const extender = "extenders: [{urlPrefix: 'https://127.0.0.1:1', enableHTTPS: true, tlsConfig: {caFile: /absent/ca.pem}}]\n"
	stdout, _, err := runConfig(t, string(example)+extender, "check", "-", "-o", "json")
	if err != nil {
		t.Fatal(err)
	}
	var got checkedConfig
	if err := json.Unmarshal([]byte(stdout), &got); err != nil {
		t.Fatal(err)
	}
	want := checkedPoint{Name: "queueSort", Plugins: []checkedPlugin{{Name: "Coscheduling"}}}
	if diff := cmp.Diff(want, got.Profiles[0].Points[1]); diff != "" {
		t.Errorf("the second point (-want +got):\n%s", diff)
	}
}

func TestConfigConvert(t *testing.T) {
	stdout, stderr, err := runConfig(t, configHeader+"profiles: [{plugins: {score: {enabled: [{name: SelectorSpread, weight: 3}]}}}]", "convert", "-")
	want := `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- plugins:
    score:
      enabled:
      - name: PodTopologySpread
        weight: 3
`
	if diff := cmp.Diff(want, stdout); err != nil || diff != "" || !strings.Contains(stderr, "SelectorSpread was removed") {
		t.Errorf("got error %v, notes %q and output (-want +got):\n%s", err, stderr, diff)
	}
}

func TestConfigRefusals(t *testing.T) {
	for name, tc := range map[string]struct{ args, stdin, want string }{
		"no file":          {"check", "", "name one file"},
		"a missing file":   {"convert absent.yaml", "", "absent.yaml: no such file"},
		"a wrong command":  {"chek -", "", `unknown command "chek"`},
		"a wrong field":    {"convert -", configHeader + "profile: []", "standard input: profile: unknown field"},
		"a wrong point":    {"check -", configHeader + "profiles: [{plugins: {bind: {enabled: [{name: Berth}]}}}]", `"Berth" does not extend BindPlugin`},
		"a plugin twice":   {"check -", configHeader + "profiles: [{plugins: {multiPoint: {enabled: [{name: Berth}, {name: Berth}]}}}]", "already registered"},
		"no binder at all": {"check -", configHeader + "profiles: [{plugins: {bind: {disabled: [{name: '*'}]}}}]", "bind plugin is needed"},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, _, err := runConfig(t, tc.stdin, strings.Fields(tc.args)...)
			if err == nil || !strings.Contains(err.Error(), tc.want) || stdout != "" {
				t.Errorf("got output %q and error %v, want only an error with %q", stdout, err, tc.want)
			}
		})
	}
}
