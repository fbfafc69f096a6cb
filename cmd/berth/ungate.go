package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/gate"
)

func newUngateCommand() *cobra.Command {
	var (
		cluster clusterFlags
		dryRun  bool
	)
	cmd := &cobra.Command{
		Use:   "ungate",
		Short: "Free every pod that waits at Berth's scheduling gate",
		Long: `Remove the scheduling gate ` + gate.Name + ` from every pod, for an outage or an uninstall.

No node affinity is written and other gates stay. Turn off the admission policy that adds
the gate first, or new pods get it again. A pod that names Berth as its scheduler still
needs Berth to be placed.`,
		Example: "  berth ungate --dry-run\n  berth ungate -n batch",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := cluster.client()
			if err != nil {
				return err
			}
			pods, err := gate.List(cmd.Context(), client, cluster.namespace)
			if err != nil {
				return err
			}
			if dryRun {
				return reportUngated(cmd, pods, make([]error, len(pods)), "would be ungated")
			}
			return reportUngated(cmd, pods, gate.Free(cmd.Context(), client, pods), "ungated")
		},
	}
	cluster.addTo(cmd)
	cmd.Flags().Lookup("namespace").Usage = "only this namespace (default: all)"
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list the gated pods and change nothing")
	return cmd
}

func reportUngated(cmd *cobra.Command, pods []types.NamespacedName, errs []error, outcome string) error {
	failed := 0
	err := printText(cmd.OutOrStdout(), func(p *printer) {
		if len(pods) == 0 {
			p.line("No pod has the gate %s.", gate.Name)
		}
		for i, pod := range pods {
			if errs[i] != nil {
				failed++
				p.styled(red, "%s is still gated: %v", pod, errs[i])
			} else {
				p.line("%s %s", pod, outcome)
			}
		}
	})
	if failed > 0 {
		return fmt.Errorf("%d of %d pods are still gated: remove the cause and run berth ungate again", failed, len(pods))
	}
	return err
}
