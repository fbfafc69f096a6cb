package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// The client library's own limit, 5 requests a second, would make a snapshot or an ungate crawl.
const (
	commandQPS   = 200
	commandBurst = 400
)

var errNoKubeconfig = errors.New("no cluster is configured: pass --kubeconfig or set KUBECONFIG")

// clusterFlags select a cluster and a namespace as kubectl's flags of the same names do.
type clusterFlags struct {
	kubeconfig string
	context    string
	namespace  string
}

// addTo adds --kubeconfig, --context and -n to a command.
func (f *clusterFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig file (default $KUBECONFIG, then ~/.kube/config)")
	flags.StringVar(&f.context, "context", "", "kubeconfig context to use")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "namespace (default: the context's)")
	completeFlag(cmd, "context", f.completeContexts)
	completeFlag(cmd, "namespace", cobra.NoFileCompletions)
}

// named reports whether the command line itself names a cluster.
func (f *clusterFlags) named() bool {
	return f.kubeconfig != "" || f.context != ""
}

func (f *clusterFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.context}
	overrides.Context.Namespace = f.namespace
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// restConfig returns the selected cluster's address and credentials, or errNoKubeconfig.
func (f *clusterFlags) restConfig() (*rest.Config, error) {
	config, err := f.loader().ClientConfig()
	if err != nil {
		return nil, kubeconfigError(err)
	}
	config.QPS, config.Burst = commandQPS, commandBurst
	config.WarningHandler = rest.NoWarnings{}
	return config, nil
}

// client connects to the selected cluster.
func (f *clusterFlags) client() (kubernetes.Interface, error) {
	config, err := f.restConfig()
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}

// currentNamespace returns -n, or else the context's namespace, or else "default".
func (f *clusterFlags) currentNamespace() (string, error) {
	namespace, _, err := f.loader().Namespace()
	if err != nil {
		return "", kubeconfigError(err)
	}
	return namespace, nil
}

func kubeconfigError(err error) error {
	if clientcmd.IsEmptyConfig(err) {
		return errNoKubeconfig
	}
	return fmt.Errorf("reading the kubeconfig: %w", err)
}

func (f *clusterFlags) completeContexts(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	config, err := f.loader().RawConfig()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

// completeFlag registers a flag's shell completion, which can fail only if the flag's name is misspelt here.
func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
}
