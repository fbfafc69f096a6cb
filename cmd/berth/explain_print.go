package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/pkg/resolve"
	"github.com/berth-scheduler/berth/pkg/simulate"
)

func printExplanation(p *printer, x *simulate.Explanation) {
	printVerdict(p, x)
	p.line("")
	p.table("", facts(x))
	printImages(p, x.Images)
	if len(x.Refusals) > 0 {
		p.section("Refused nodes")
	}
	for _, r := range x.Refusals {
		p.line("  %s: %d %s", r.Plugin, r.Count, r.Reason)
		p.line("    Nodes: %s", firstFew(r.Nodes, r.Count))
		if x.Status == simulate.Pending {
			p.line("    Fix:   %s", r.Fix)
		}
	}
	printCandidates(p, x)
	printEvictions(p, "It preempts", x.Preempts)
	if x.Preemption != "" || len(x.Blockers) > 0 {
		p.section("Preemption")
		p.line("  %s", x.Preemption)
	}
	for _, b := range x.Blockers {
		p.line("  %s/%s on %s is protected: %s", b.Namespace, b.Name, b.Node, b.Protection)
	}
	printInputs(p, x.Inputs)
}

func printVerdict(p *printer, x *simulate.Explanation) {
	name := x.Namespace + "/" + x.Name
	switch {
	case x.PreviousNode != "" && x.Node != "":
		p.styled(green, "%s runs on %s. Placed afresh, it would go to %s.", name, x.PreviousNode, x.Node)
	case x.PreviousNode != "":
		p.styled(red, "%s runs on %s. Placed afresh, it would be Pending.", name, x.PreviousNode)
	case x.Node != "":
		p.styled(green, "%s would go to %s.", name, x.Node)
	default:
		p.styled(red, "%s is Pending.", name)
	}
	if x.Status == simulate.Pending {
		p.line("  Reason: %s", x.Reason)
		p.line("  Fix:    %s", x.Fix)
	}
	if x.Observed != "" {
		p.line("  In the cluster: %s", x.Observed)
	}
}

func facts(x *simulate.Explanation) [][]string {
	profile := x.Profile
	if x.SchedulerName != x.Profile {
		profile += fmt.Sprintf(" (the pod names %s, so Berth will not be asked unless it is routed there)", x.SchedulerName)
	}
	rows := [][]string{
		{"Workload:", shortName(x.Workload)},
		{"Profile:", profile},
		{"Priority:", strconv.Itoa(int(x.Priority))},
		{"Kinds:", cmp.Or(strings.Join(x.Kinds, ", "), "none, so only its platform counts")},
		{"Platforms:", cmp.Or(strings.Join(x.Platforms, ", "), "not known")},
	}
	if g := x.Gang; g != nil {
		gang := fmt.Sprintf("%s: %d of %d members placed, minMember %d", g.Name, g.Placed, g.Members, g.MinMember)
		if g.Architecture != "" {
			gang += ", all on " + g.Architecture
		}
		rows = append(rows, []string{"Gang:", gang})
	}
	return rows
}

func printImages(p *printer, images []simulate.Image) {
	if len(images) == 0 {
		return
	}
	rows := [][]string{{"IMAGE", "PLATFORMS", "SOURCE"}}
	for _, image := range images {
		platforms, source := strings.Join(image.Platforms, ","), image.Source
		if source == resolve.SourceUnreadable {
			platforms = "?"
		}
		if image.Problem != "" {
			source += " (" + image.Problem + ")"
		}
		rows = append(rows, []string{image.Name, platforms, source})
	}
	p.section("Images")
	p.table("  ", rows)
}

// printCandidates gives each node a column, as plugins outnumber the nodes shown.
func printCandidates(p *printer, x *simulate.Explanation) {
	if len(x.Candidates) == 0 {
		return
	}
	var rows [][]string
	add := func(name string, value func(simulate.Candidate) string) {
		row := []string{name}
		for _, c := range x.Candidates {
			row = append(row, value(c))
		}
		rows = append(rows, row)
	}
	add("Node", func(c simulate.Candidate) string { return c.Node })
	add("Tier", func(c simulate.Candidate) string { return fmt.Sprintf("%d %s", c.Tier, c.TierName) })
	add("Pinned", func(c simulate.Candidate) string { return strconv.FormatBool(c.Pinned) })
	add("Idle cores", func(c simulate.Candidate) string { return fmt.Sprint(c.IdleCores) })
	add("Score", func(c simulate.Candidate) string { return strconv.FormatInt(c.Score, 10) })
	for _, plugin := range slices.Sorted(maps.Keys(x.Candidates[0].Scores)) {
		add("  "+plugin, func(c simulate.Candidate) string { return strconv.FormatInt(c.Scores[plugin], 10) })
	}
	p.section("Best nodes, of %d that fit", x.Feasible)
	p.table("  ", rows)
}
