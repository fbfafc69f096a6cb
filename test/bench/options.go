package main

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

const (
	// mainSize is the number of nodes that every workload runs on.
	mainSize = 5000
	// inProcessFactor is how many times more pods a run in process takes.
	inProcessFactor = 2
)

var modes = []string{"inprocess", "api", "gate", "latency", "gang"}

type options struct {
	modes, workloads   []string
	sizes              []int
	pods, repeats, qps int
	seed               uint64
	stockTime          time.Duration
	profileDir         string
}

func workloadNames() []string {
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return names
}

func parseOptions(args []string) (options, error) {
	var o options
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.StringSliceVar(&o.modes, "mode", modes, "what to measure")
	flags.StringSliceVar(&o.workloads, "workloads", workloadNames(), "workloads for the modes inprocess and api")
	flags.IntSliceVar(&o.sizes, "sizes", nil, "numbers of nodes (default 5000; for jobs also 100, 1000 and, in process, 50000)")
	flags.IntVar(&o.pods, "pods", 0, "pods in each run (default: the workload's own number)")
	flags.IntVar(&o.repeats, "repeats", 3, "runs of Berth and of the baseline")
	flags.IntVar(&o.qps, "qps", 5000, "every scheduler's client rate; the burst is twice this")
	flags.Uint64Var(&o.seed, "seed", 1, "seed of the nodes and their resident pods")
	flags.DurationVar(&o.stockTime, "stock-time", time.Second, "end each of stock's in-process runs after this much deciding")
	flags.StringVar(&o.profileDir, "cpuprofile", "", "write a CPU profile of each of Berth's trials to this `directory`")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected %q: lists are separated by commas alone", flags.Arg(0))
	}
	if slices.Min(append([]int{o.repeats, o.qps, o.pods + 1}, o.sizes...)) < 1 {
		return o, errors.New("--sizes, --pods, --repeats and --qps must be positive")
	}
	return o, errors.Join(allKnown("mode", o.modes, modes), allKnown("workloads", o.workloads, workloadNames()))
}

func allKnown(flag string, given, known []string) error {
	for _, name := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("--%s: %q is not one of %s", flag, name, strings.Join(known, ", "))
		}
	}
	return nil
}

// trials lists the chosen workloads at the chosen sizes.
func (o options) trials(inProcess bool) []trial {
	var trials []trial
	for _, w := range workloads {
		if !slices.Contains(o.workloads, w.name) {
			continue
		}
		if inProcess && !w.uncut {
			w.pods *= inProcessFactor
		}
		for _, nodes := range o.sizesFor(w, inProcess) {
			trials = append(trials, o.trial(w, nodes))
		}
	}
	return trials
}

func (o options) trial(w workload, nodes int) trial {
	t := w.on(nodes)
	if o.pods > 0 {
		t.pods = o.pods
	}
	return t
}

func (o options) sizesFor(w workload, inProcess bool) []int {
	switch {
	case o.sizes != nil:
		return o.sizes
	case w.name != jobs.name:
		return []int{mainSize}
	case inProcess:
		return []int{mainSize, 100, 1000, 10 * mainSize}
	default:
		return []int{mainSize, 100, 1000}
	}
}

// byShape groups trials, so that each cluster is built once. The first
// trial's size comes first.
func byShape(trials []trial) iter.Seq2[shape, []trial] {
	return func(yield func(shape, []trial) bool) {
		var shapes []shape
		groups := map[shape][]trial{}
		for _, t := range trials {
			if groups[t.shape] == nil {
				shapes = append(shapes, t.shape)
			}
			groups[t.shape] = append(groups[t.shape], t)
		}
		for _, s := range shapes {
			if !yield(s, groups[s]) {
				return
			}
		}
	}
}
