package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	apiversion "k8s.io/apimachinery/pkg/version"
)

func TestEmulationFor(t *testing.T) {
	for _, tc := range []struct {
		server        apiversion.Info
		want, wantErr string
	}{
		{server: apiversion.Info{Major: "1", Minor: "37"}},
		{server: apiversion.Info{Major: "1", Minor: "38"}},
		{server: apiversion.Info{Major: "1", Minor: "34"}, want: "1.34"},
		{server: apiversion.Info{Major: "1", Minor: "35+"}, want: "1.35"},
		{server: apiversion.Info{Major: "1", Minor: "37", EmulationMajor: "1", EmulationMinor: "36"}, want: "1.36"},
		{server: apiversion.Info{Major: "1", Minor: "33"}, wantErr: "needs 1.34 or later"},
		{server: apiversion.Info{}, wantErr: "--emulated-version"},
	} {
		got, err := emulationFor(&tc.server)
		if got != tc.want || (err == nil) != (tc.wantErr == "") || err != nil && !strings.Contains(err.Error(), tc.wantErr) {
			t.Errorf("%#v: got %q, %v; want %q, %q", tc.server, got, err, tc.want, tc.wantErr)
		}
	}
}

func TestWatchdog(t *testing.T) {
	type answer struct {
		path   string
		status int
	}
	const watchNodes = "/api/v1/nodes?watch=true"
	for name, tc := range map[string]struct {
		answers []answer
		want    string
	}{
		"refused list":         {[]answer{{"/apis/apps/v1/replicasets", 403}}, "list and watch replicasets.apps"},
		"list without watch":   {[]answer{{"/api/v1/nodes", 200}, {watchNodes, 403}}, "list and watch nodes"},
		"missing API":          {[]answer{{"/apis/resource.k8s.io/v1/deviceclasses", 404}}, "does not serve deviceclasses.resource.k8s.io"},
		"missing CRD":          {[]answer{{"/apis/scheduling.x-k8s.io/v1alpha1/podgroups", 404}}, "kubectl apply"},
		"server restarts":      {[]answer{{watchNodes, 200}, {"/api/v1/nodes", 403}}, ""},
		"server is overloaded": {[]answer{{watchNodes, 429}, {watchNodes, 503}}, ""},
		"a tenant's secret":    {[]answer{{"/api/v1/namespaces/a/secrets/pull", 403}}, ""},
	} {
		w := newWatchdog()
		for _, a := range tc.answers {
			w.observe(httptest.NewRequest(http.MethodGet, a.path, nil), a.status)
		}
		got := ""
		if len(w.failed) > 0 {
			got = (<-w.failed).Error()
		}
		if (got == "") != (tc.want == "") || !strings.Contains(got, tc.want) {
			t.Errorf("%s: failure %q, want %q", name, got, tc.want)
		}
	}
}
