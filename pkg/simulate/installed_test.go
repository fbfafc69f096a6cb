package simulate

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
)

func TestInstalledConfiguration(t *testing.T) {
	labelled := func(namespace string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: "berth", Labels: map[string]string{"app.kubernetes.io/name": "berth"}}
	}
	in := func(namespace string) runtime.Object {
		return &v1.ConfigMap{ObjectMeta: labelled(namespace), Data: map[string]string{"config.yaml": `{apiVersion: kubescheduler.config.k8s.io/v1,
			kind: KubeSchedulerConfiguration, profiles: [{pluginConfig: [{name: Berth, args: {images: {registries: [{host: r.example, plainHTTP: true}]}}}]}]}`}}
	}
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: labelled(""), Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "ops", Name: "berth"}}}
	for name, test := range map[string]struct {
		objects []runtime.Object
		want    string
	}{
		"not installed":           {nil, "defaults []"},
		"the usual place wins":    {[]runtime.Object{in("tenant"), in("berth-system")}, "ConfigMap berth-system/berth []"},
		"installed elsewhere":     {[]runtime.Object{in("ops"), binding}, "ConfigMap ops/berth []"},
		"a tenant's own":          {[]runtime.Object{in("tenant"), binding}, "ConfigMap tenant/berth [images.registries is not used"},
		"several, none the usual": {[]runtime.Object{in("a"), in("b")}, "defaults [2 ConfigMaps are labelled"},
	} {
		result := run(t, Options{Live: fake.NewSimpleClientset(test.objects...)}, node("n1", 1, ""))
		if got := fmt.Sprint(result.Configuration, " ", result.Notes); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
