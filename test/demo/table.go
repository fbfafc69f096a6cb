package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/berth-scheduler/berth/test/demo/scenario"
)

// print writes a row for each pod, and a last one that counts the problems.
func (c comparison) print(out io.Writer) error {
	rows := []string{"", "POD\tWHAT IT IS\tKUBE-SCHEDULER\tPROBLEM\tBERTH\tPROBLEM"}
	seen := map[string]int{}
	for i, stock := range c.stock {
		workload := stock.Workload
		name := workload.Name
		if workload.Pods > 1 {
			name = fmt.Sprintf("%s-%d", name, seen[name])
			seen[workload.Name]++
		}
		rows = append(rows, strings.Join([]string{name, workload.About, cells(stock), cells(c.berth[i])}, "\t"))
	}
	rows = append(rows, fmt.Sprintf("\t\t\t%d of %d pods\t\t%d of %[2]d pods", problems(c.stock), len(c.stock), problems(c.berth)))

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(rows, "\n")); err != nil {
		return err
	}
	return table.Flush()
}

func cells(p scenario.Placement) string {
	node := p.Pod.Spec.NodeName
	if p.Evicted {
		node += ", evicted"
	}
	return node + "\t" + cmp.Or(p.Problem, "-")
}

func problems(placements []scenario.Placement) (count int) {
	for _, p := range placements {
		if p.Problem != "" {
			count++
		}
	}
	return count
}
