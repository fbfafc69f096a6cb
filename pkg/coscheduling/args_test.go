package coscheduling

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	groupfake "sigs.k8s.io/scheduler-plugins/pkg/generated/clientset/versioned/fake"
)

func TestDecodeArgs(t *testing.T) {
	tests := map[string]struct {
		raw     string
		want    *Args
		wantErr string
	}{
		"empty":        {want: &Args{PermitWaitingTimeSeconds: 60, PodGroupBackoffSeconds: 1}},
		"with a kind":  {raw: `{"kind": "CoschedulingArgs", "permitWaitingTimeSeconds": 10}`, want: &Args{PermitWaitingTimeSeconds: 10, PodGroupBackoffSeconds: 1}},
		"former name":  {raw: `deniedPGExpirationTimeSeconds: 3`, want: &Args{PermitWaitingTimeSeconds: 60, PodGroupBackoffSeconds: 3, DeniedPGExpirationTimeSeconds: 3}},
		"misspelt":     {raw: `permitWaitingSeconds: 10`, wantErr: `unknown field "permitWaitingSeconds"`},
		"not a number": {raw: `permitWaitingTimeSeconds: 10s`, wantErr: "permitWaitingTimeSeconds"},
		"negative":     {raw: `podGroupBackoffSeconds: -1`, wantErr: "podGroupBackoffSeconds: Invalid value"},
		"over 100":     {raw: `podGroupRejectPercentage: 101`, wantErr: "podGroupRejectPercentage: Invalid value"},
		"another kind": {raw: `kind: BerthArgs`, wantErr: "kind: Unsupported value"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			got, err := DecodeArgs(&runtime.Unknown{Raw: []byte(tt.raw)})
			if (err != nil) != (tt.wantErr != "") || err != nil && !strings.Contains(err.Error(), tt.wantErr) {
				t.Fatalf("got error %v, want %q", err, tt.wantErr)
			}
			if diff := cmp.Diff(tt.want, got, cmpopts.IgnoreFields(Args{}, "TypeMeta")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestAMissingExtensionPointIsNamed(t *testing.T) {
	c := &cluster{t: t, profile: multiPoint + "\n    permit: {disabled: [{name: Coscheduling}]}", client: fake.NewSimpleClientset(), groups: groupfake.NewSimpleClientset()}
	if _, err := c.newScheduler(t.Context()); err == nil || !strings.Contains(err.Error(), "not enabled at permit") {
		t.Errorf("got error %v", err)
	}
}
