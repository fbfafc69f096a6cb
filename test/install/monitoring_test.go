package install

import (
	"encoding/json"
	"regexp"
	"slices"
	"testing"

	"github.com/prometheus/common/model"
	authorizationv1 "k8s.io/api/authorization/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth-scheduler/berth/test/harness"
)

var (
	// metricName matches no PromQL function, since those are followed by a parenthesis.
	metricName = regexp.MustCompile(`(\w+_\w+)(?:[^\w(]|$)`)
	// labelName matches a label that a query groups or selects by.
	labelName = regexp.MustCompile(`by \((\w+)\)|, (\w+)=`)
)

type query struct{ Expr string }

// installedQueries returns the PromQL of the release's alerts and dashboard.
func installedQueries(t *testing.T, env *harness.Env) (queries []query) {
	t.Helper()
	alerts := &unstructured.Unstructured{}
	alerts.SetAPIVersion("monitoring.coreos.com/v1")
	alerts.SetKind("PrometheusRule")
	alerts.SetNamespace(Namespace)
	alerts.SetName(ReleaseName)
	env.Get(alerts)
	data, err := alerts.MarshalJSON()
	env.Must(err)
	var rules struct {
		Spec struct{ Groups []struct{ Rules []query } }
	}
	env.Must(json.Unmarshal(data, &rules))

	configMap := &v1.ConfigMap{Namespace: Namespace, Name: ReleaseName + "-dashboard"}
	env.Get(configMap)
	var dashboard struct{ Panels []struct{ Targets []query } }
	env.Must(json.Unmarshal([]byte(configMap.Data["berth.json"]), &dashboard))
	if len(dashboard.Panels) == 0 {
		t.Error("the dashboard has no panels")
	}
	for _, panel := range dashboard.Panels {
		queries = append(queries, panel.Targets...)
	}
	return append(queries, rules.Spec.Groups[0].Rules...)
}

// wantMetricsExported wants Berth to export each metric and label that the release
// queries, and the ServiceMonitor's account to be allowed to read them.
func wantMetricsExported(t *testing.T, env *harness.Env, berth *harness.Scheduler) {
	t.Helper()
	exported, err := berth.Metrics(t.Context())
	env.Must(err)
	for _, query := range installedQueries(t, env) {
		var samples model.Samples
		for _, name := range metricName.FindAllStringSubmatch(query.Expr, -1) {
			if name[1] != "__rate_interval" && len(exported[name[1]]) == 0 {
				t.Errorf("Berth does not export %s, in %s", name[1], query.Expr)
			}
			samples = append(samples, exported[name[1]]...)
		}
		if len(samples) == 0 {
			t.Errorf("no metric in %s", query.Expr)
		}
		for _, label := range labelName.FindAllStringSubmatch(query.Expr, -1) {
			name := model.LabelName(label[1] + label[2])
			if !slices.ContainsFunc(samples, func(sample *model.Sample) bool { return sample.Metric[name] != "" }) {
				t.Errorf("no sample has the label %s, in %s", name, query.Expr)
			}
		}
	}
	scrape := authorizationv1.SubjectAccessReviewSpec{NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: "/metrics"}}
	if !can(t, env, ReleaseName+"-metrics", scrape) {
		t.Error("the ServiceMonitor's account cannot read /metrics")
	}
}
