package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/simulate"
	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// simulationFlags are those that simulate and explain share.
type simulationFlags struct {
	cluster clusterFlags
	output  outputFormat
	files   input.Files
	options simulate.Options
}

// silenceLog keeps the scheduler's libraries, some of which log globally, off standard error.
var silenceLog = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

func (f *simulationFlags) addTo(cmd *cobra.Command) {
	cmd.PreRun = func(*cobra.Command, []string) { silenceLog() }
	f.cluster.addTo(cmd)
	f.output.addTo(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.files.Paths, "filename", "f", nil, "file or directory of manifests, or - for standard input; may be repeated")
	flags.BoolVarP(&f.files.Recursive, "recursive", "R", false, "read the subdirectories of -f too")
	flags.StringVar(&f.options.ConfigFile, "config", "", "scheduler configuration (default: the installed Berth's, or else Berth's defaults)")
	flags.BoolVar(&f.options.Offline, "offline", false, "ask no registry for an image's platforms")
	manifests := cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)
	completeFlag(cmd, "filename", manifests)
	completeFlag(cmd, "config", manifests)
}

// read gives the cluster's objects, if live, with those of the files on top. Files alone need no kubeconfig.
func (f *simulationFlags) read(cmd *cobra.Command, live bool, progress *progress) (*input.Set, error) {
	objects := &input.Set{}
	f.options.Progress = progress.show
	f.files.Stdin, f.files.Namespace = cmd.InOrStdin(), f.cluster.namespace
	if live {
		var err error
		if f.options.Live, err = f.cluster.client(); err != nil {
			return nil, err
		}
		if f.files.Namespace, err = f.cluster.currentNamespace(); err != nil {
			return nil, err
		}
		progress.show("reading the cluster")
		if err := objects.ReadCluster(cmd.Context(), f.options.Live); err != nil {
			return nil, err
		}
	}
	progress.show("reading files")
	if err := objects.ReadFiles(f.files); err != nil {
		return nil, err
	}
	if len(f.files.Paths) > 0 && !slices.ContainsFunc(objects.Objects, func(o *input.Object) bool { return o.Source != "" }) {
		return nil, errors.New("the input has no node, pod or workload: give what kubectl get -o yaml or helm template prints")
	}
	return objects, nil
}

// progress keeps one line of a terminal up to date. Anywhere else it writes nothing.
type progress struct{ terminal io.Writer }

func startProgress(w io.Writer) *progress {
	if !isTerminal(w) {
		w = io.Discard
	}
	return &progress{terminal: w}
}

func (p *progress) show(activity string) {
	_, _ = fmt.Fprint(p.terminal, "\r\x1b[K", activity) // a lost line of progress harms nothing
}

func (p *progress) clear() { p.show("") }
