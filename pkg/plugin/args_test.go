package plugin

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
)

func rawArgs(text string) runtime.Object { return &runtime.Unknown{Raw: []byte(text)} }

func TestDefaults(t *testing.T) {
	for _, obj := range []runtime.Object{nil, rawArgs(""), rawArgs("null"), rawArgs(`{"kind": "BerthArgs"}`)} {
		args, err := DecodeArgs(obj)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(Taints{Policy: TaintsPrefer, Ignore: []string{"kubernetes.io/arch"}}, args.Taints); diff != "" || *args.Protection.OverridePriority != 2_000_000_000 {
			t.Errorf("%v: override priority %d, taints (-want +got):\n%s", obj, *args.Protection.OverridePriority, diff)
		}
	}
	if args, err := DecodeArgs(rawArgs(`{"taints": {"ignore": []}}`)); err != nil || len(args.Taints.Ignore) != 0 {
		t.Errorf("an empty ignore list gave %+v, %v", args, err)
	}
}

func TestErrorsNameTheField(t *testing.T) {
	for text, want := range map[string]string{
		`{"taints": {"polcy": "Prefer"}}`:                  `unknown field "taints.polcy"`,
		`{"Taints": {}}`:                                   `unknown field "Taints"`,
		`{"taints": {}, "taints": {}}`:                     `duplicate field "taints"`,
		`{"taints": {"policy": "prefer"}}`:                 `taints.policy: Unsupported value`,
		`{"taints": {"ignore": "a"}}`:                      `taints.ignore`,
		`{"taints": {"ignore": ["a=b:NoSchedule"]}}`:       `taints.ignore[0]`,
		`{"kind": "NodeAffinityArgs"}`:                     `kind: Unsupported value`,
		`{"images": {"unknown": "Guess"}}`:                 `images.unknown`,
		`{"preferredArchitectures": ["linux/arm64"]}`:      `preferredArchitectures[0]: Unsupported value`,
		`{"preferredArchitectures": ["arm64", "arm64"]}`:   `preferredArchitectures[1]: Duplicate value`,
		`{"protection": {"podSelectors": [{}]}}`:           `protection.podSelectors[0]: Required value`,
		`{"protection": {"overridePriority": 2000001001}}`: `protection.overridePriority`,

		`{"protection": {"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "Is"}]}}}`: `protection.namespaceSelector.matchExpressions[0].operator`,
	} {
		if _, err := DecodeArgs(rawArgs(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want one with %q", text, err, want)
		}
	}
}
