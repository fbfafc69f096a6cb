package install

import (
	"cmp"
	"io"
	"strconv"
	"testing"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/kubectl/pkg/cmd/apply"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/harness"
)

// Admit returns a pod as the API server would store it, without storing it.
func Admit(t testing.TB, env *harness.Env, pod *v1.Pod) (*v1.Pod, error) {
	pod = pod.DeepCopy()
	pod.Namespace = cmp.Or(pod.Namespace, env.Namespace)
	return pod, env.Objects.Create(t.Context(), pod, client.DryRunAll)
}

// Apply runs kubectl apply on a manifest, in the test's namespace.
func Apply(t testing.TB, env *harness.Env, manifest string, serverSide bool) error {
	file, err := env.WriteFile("manifest.yaml", []byte(manifest))
	if err != nil {
		return err
	}
	return kubectlApply(t, env, env.Namespace, "--filename="+file, "--server-side="+strconv.FormatBool(serverSide))
}

// kubectlApply runs kubectl's own apply command in this process, with strict validation.
func kubectlApply(t testing.TB, env *harness.Env, namespace string, args ...string) error {
	access := genericclioptions.NewConfigFlags(true)
	access.KubeConfig, access.Namespace, access.CacheDir = &env.Kubeconfig, &namespace, new(t.TempDir())
	flags := apply.NewApplyFlags(genericiooptions.IOStreams{Out: io.Discard, ErrOut: io.Discard})
	cmd := &cobra.Command{}
	flags.AddFlags(cmd)
	if err := cmd.ParseFlags(append(args, "--validate=strict")); err != nil {
		return err
	}
	options, err := flags.ToOptions(cmdutil.NewFactory(access), cmd, "kubectl", nil)
	if err != nil {
		return err
	}
	return options.Run()
}
