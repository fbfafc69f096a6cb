package install

import (
	"fmt"
	"strings"
	"testing"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth-scheduler/berth/test/harness"
)

func TestTheLeaseDoesNotQueueBehindOtherRequests(t *testing.T) {
	t.Parallel()
	env := harness.Dedicated(t, harness.Options{})
	Install(t, env, "")
	kubeconfig, err := env.KubeconfigForServiceAccount(Namespace, ReleaseName)
	env.Must(err)
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	env.Must(err)
	client, err := rest.HTTPClientFor(config)
	env.Must(err)

	for path, name := range map[string]string{
		"/apis/coordination.k8s.io/v1/namespaces/" + Namespace + "/leases/berth": "leader-election",
		"/api/v1/pods": "workload-low",
	} {
		env.Eventually(path+" to be served at "+name, func() error {
			level, err := env.Client.FlowcontrolV1().PriorityLevelConfigurations().Get(t.Context(), name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			response, err := client.Get(strings.TrimSuffix(config.Host, "/") + path)
			if err != nil {
				return err
			}
			env.Must(response.Body.Close())
			if got := response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID); got != string(level.UID) {
				return fmt.Errorf("got the level %q, want %q", got, level.UID)
			}
			return nil
		})
	}
}
