package main

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/logs"
	"k8s.io/component-base/term"
	"k8s.io/component-base/version/verflag"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"

	"github.com/berth-scheduler/berth/pkg/server"
)

// everydayFlags are the scheduler's flags that --help shows; the rest are one flag away.
var everydayFlags = []string{"config", "kubeconfig", "v", "version", "help", "help-scheduler"}

func newRootCommand(program string) *cobra.Command {
	opts := options.NewOptions()
	cmd := &cobra.Command{
		Use:   "berth",
		Short: "Berth is a kube-scheduler that places a pod where it can run and finish.",
		Long: "Berth is a kube-scheduler that places a pod where it can run and finish.\n\n" +
			"With no command it runs the scheduler, and takes every flag of kube-scheduler.",
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          func(cmd *cobra.Command, _ []string) error { return runScheduler(cmd, opts) },
	}
	if strings.HasPrefix(filepath.Base(program), "kubectl-") {
		cmd.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl berth"}
	}
	addSchedulerFlags(cmd, opts.Flags)
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	cmd.AddCommand(newSimulateCommand(), newExplainCommand(), newPlatformsCommand(), newConfigCommand(), newUngateCommand())
	return cmd
}

func addSchedulerFlags(cmd *cobra.Command, named *cliflag.NamedFlagSets) {
	global := named.FlagSet("global")
	verflag.AddFlags(global)
	globalflag.AddGlobalFlags(global, cmd.Name(), logs.SkipLoggingConfigurationFlags())
	global.Bool("help-scheduler", false, "List all the flags of kube-scheduler, which Berth takes too.")
	named.FlagSet("misc").Lookup("config").Usage = "A KubeSchedulerConfiguration file, v1 or v1beta3."
	named.FlagSet("deprecated").Lookup("kubeconfig").Usage = "The kubeconfig for running outside the cluster. It overrides the one in --config."
	global.Lookup("version").Usage = "Print the versions of Berth and Kubernetes."

	cmd.Flags().SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	for _, set := range named.FlagSets {
		cmd.Flags().AddFlagSet(set)
	}
	cobra.CheckErr(cmd.MarkFlagFilename("config", "yaml", "yml", "json"))
	help := cmd.HelpFunc()
	cmd.SetHelpFunc(func(asked *cobra.Command, args []string) {
		cmd.Flags().VisitAll(func(f *pflag.Flag) { f.Hidden = !slices.Contains(everydayFlags, f.Name) })
		help(asked, args)
	})
}

func runScheduler(cmd *cobra.Command, opts *options.Options) error {
	out := cmd.OutOrStdout()
	if all, _ := cmd.Flags().GetBool("help-scheduler"); all {
		columns, _, _ := term.TerminalSize(out)
		cliflag.PrintSections(out, *opts.Flags, columns)
		return nil
	}
	if cmd.Flags().Lookup("version").Value.String() == string(verflag.VersionTrue) {
		_, err := fmt.Fprintln(out, server.Version())
		return err
	}
	verflag.PrintAndExitIfRequested()
	logs.InitLogs()
	return server.Run(cmd.Context(), opts)
}

func printError(w io.Writer, err error) {
	for line := range strings.SplitSeq("Error: "+err.Error(), "\n") {
		// Cobra indents its suggestions with a tab.
		_, _ = fmt.Fprintln(w, printable(strings.ReplaceAll(line, "\t", "  ")))
	}
}
