package main

import (
	"fmt"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/pkg/schedconfig"
)

func newConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Check or convert a scheduler configuration",
		Args:  cobra.NoArgs,
		// Upstream logs as it loads, which is noise beside a command's own notes.
		PersistentPreRun: func(*cobra.Command, []string) { klog.SetLogger(logr.Discard()) },
		// Without a Run, cobra answers a mistyped subcommand with help and exit 0.
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newConfigCheckCommand(), newConfigConvertCommand())
	return cmd
}

func newConfigConvertCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "convert FILE",
		Short: "Print a configuration as v1",
		Long: `Print a v1beta3 or v1 configuration as v1, nested args included, with successors in
place of removed plugins. No defaults are added, and comments are not kept.`,
		Example:           "  berth config convert old.yaml > new.yaml",
		Args:              oneConfigFile,
		ValidArgsFunction: completeConfigFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			loaded, err := readConfigFile(cmd, args[0])
			if err != nil {
				return err
			}
			text, err := yaml.JSONToYAML(loaded.V1)
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(text)
			return err
		},
	}
}

var completeConfigFile = cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)

func oneConfigFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("name one file, or - for standard input: %s FILE", cmd.CommandPath())
	}
	return nil
}

// readConfigFile loads a file, or standard input for "-", and prints its notes.
func readConfigFile(cmd *cobra.Command, path string) (loaded *schedconfig.Config, err error) {
	if path != "-" {
		loaded, err = schedconfig.Load(path)
	} else if loaded, err = schedconfig.Parse(cmd.InOrStdin()); err != nil {
		err = fmt.Errorf("standard input: %w", err)
	}
	if err != nil {
		return nil, err
	}
	return loaded, printText(cmd.ErrOrStderr(), func(p *printer) {
		for _, note := range loaded.Notes {
			p.line("Note: %s", note)
		}
	})
}
