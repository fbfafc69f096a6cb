package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/pkg/simulate"
)

func newSimulateCommand() *cobra.Command {
	var flags simulationFlags
	var all bool
	cmd := &cobra.Command{
		Use:   "simulate [-f FILE|DIR|-]... [--context NAME]",
		Short: "Show where pods would go, from files or a snapshot of a cluster",
		Long: `Runs Berth's scheduler in memory, and prints each workload's nodes and each Pending pod's reason and fix.

It reads what kubectl get and helm template print. With --kubeconfig or --context it starts from a snapshot of
that cluster, which it only reads. The exit code is 0 if every pod has a node, 1 if any is Pending, 2 for bad input.`,
		Example: `  # Where would this job go?
  kubectl get nodes,pods -A -o yaml | berth simulate -f - -f job.yaml

  # Would this release fit in production?
  helm template ./chart | berth simulate --context prod -f -

  # What would Berth do with all that runs there, beside the stock scheduler?
  berth simulate --context prod --replace --compare`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return runSimulate(cmd, &flags, all) },
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&flags.options.Compare, "compare", false, "set the stock scheduler's placement beside Berth's")
	cmd.Flags().BoolVar(&flags.options.Replace, "replace", false, "place running pods afresh as well")
	cmd.Flags().BoolVar(&all, "pods", false, "list every placed pod with its node")
	return cmd
}

func runSimulate(cmd *cobra.Command, flags *simulationFlags, listPods bool) error {
	if len(flags.files.Paths) == 0 && !flags.cluster.named() {
		return errors.New("nothing to simulate: pass files with -f, or a cluster with --context or --kubeconfig")
	}
	progress := startProgress(cmd.ErrOrStderr())
	defer progress.clear()
	objects, err := flags.read(cmd, flags.cluster.named(), progress)
	if err != nil {
		return err
	}
	result, err := simulate.Simulate(cmd.Context(), objects, flags.options)
	if err != nil {
		return err
	}
	progress.clear()
	if err := flags.output.print(cmd.OutOrStdout(), result, func(p *printer) { printSimulation(p, result, listPods) }); err != nil {
		return err
	}
	if result.Summary.Pending > 0 {
		return errReported
	}
	return nil
}
