package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/simulate"
)

func newExplainCommand() *cobra.Command {
	var flags simulationFlags
	cmd := &cobra.Command{
		Use:   "explain POD|KIND/NAME [-f FILE|DIR|-]...",
		Short: "Show why a pod is Pending, or why it goes where it does",
		Long: `Runs Berth's scheduler in memory, and shows one pod's kinds and platforms, the nodes that each filter refused,
the best nodes with their scores, the protected pods that block preemption, and what to change.

It reads the current cluster, or with -f only files; add --context or --kubeconfig for both. Of a workload it explains
the first pod that stays Pending. The exit code is 0 if the pod gets a node, 1 if not, 2 for bad input.`,
		Example: `  berth explain train-7xk2p -n ml
  berth explain job/train -f nodes.yaml -f job.yaml`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: flags.cluster.completePods,
		RunE:              func(cmd *cobra.Command, args []string) error { return runExplain(cmd, &flags, args[0]) },
	}
	flags.addTo(cmd)
	return cmd
}

func runExplain(cmd *cobra.Command, flags *simulationFlags, name string) error {
	progress := startProgress(cmd.ErrOrStderr())
	defer progress.clear()
	live := flags.cluster.named() || len(flags.files.Paths) == 0
	objects, err := flags.read(cmd, live, progress)
	if err != nil {
		return err
	}
	target := simulate.Target{
		Name: name, Namespace: cmp.Or(flags.files.Namespace, metav1.NamespaceDefault), AnyNamespace: !live && flags.cluster.namespace == "",
	}
	explanation, err := simulate.Explain(cmd.Context(), objects, target, flags.options)
	if err != nil {
		return err
	}
	progress.clear()
	if err := flags.output.print(cmd.OutOrStdout(), explanation, func(p *printer) { printExplanation(p, explanation) }); err != nil {
		return err
	}
	if explanation.Status == simulate.Pending {
		return errReported
	}
	return nil
}

// completionTimeout keeps a cluster that does not answer from hanging the shell.
const completionTimeout = 3 * time.Second

func (f *clusterFlags) completePods(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 || cmd.Flags().Changed("filename") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	names, err := f.podNames(ctx, prefix)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (f *clusterFlags) podNames(ctx context.Context, prefix string) ([]string, error) {
	client, err := f.client()
	if err != nil {
		return nil, err
	}
	namespace, err := f.currentNamespace()
	if err != nil {
		return nil, err
	}
	pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var names []string
	for i := range pods.Items {
		if strings.HasPrefix(pods.Items[i].Name, prefix) {
			names = append(names, pods.Items[i].Name)
		}
	}
	return names, nil
}
