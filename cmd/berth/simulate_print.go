package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/pkg/simulate"
	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// maxListed is how many names a line of text holds. JSON has them all.
const maxListed = 6

func printSimulation(p *printer, r *simulate.Result, listPods bool) {
	s, colour := r.Summary, green
	if s.Pending > 0 {
		colour = red
	}
	p.styled(colour, "%s placed, %d Pending, %d preempted, %d already bound, on %s.", count(s.Placed, "pod"), s.Pending, s.Preempted, s.Bound, count(s.Nodes, "node"))
	if r.Stock != nil {
		printComparison(p, r.Berth, *r.Stock)
	} else if r.Berth.PinnedNodes > 0 {
		p.line("%s pinned against an autoscaler, with %g idle cores.", count(r.Berth.PinnedNodes, "node"), r.Berth.PinnedIdleCores)
	}
	pods := slices.DeleteFunc(slices.Clone(r.Pods), func(pod simulate.Pod) bool { return pod.Status == simulate.Bound })
	if listPods {
		printPods(p, pods)
	} else {
		printWorkloads(p, pods)
	}
	printGangs(p, r.Gangs)
	printEvictions(p, "Preempted", r.Preempted)
	printPending(p, pods)
	printInputs(p, r.Inputs)
}

func printComparison(p *printer, berth, stock simulate.Measures) {
	rows := [][]string{{"", "STOCK", "BERTH"}}
	add := func(name string, stock, berth int) {
		rows = append(rows, []string{name, strconv.Itoa(stock), strconv.Itoa(berth)})
	}
	add("Pods placed", stock.Placed, berth.Placed)
	add("Pods Pending", stock.Pending, berth.Pending)
	add("On a wrong architecture", stock.WrongArchitecture, berth.WrongArchitecture)
	add("On reserved nodes", stock.OnReserved, berth.OnReserved)
	add("On unstable nodes", stock.OnUnstable, berth.OnUnstable)
	add("On departing nodes", stock.OnDeparting, berth.OnDeparting)
	add("Pods evicted", stock.Evicted, berth.Evicted)
	add("Protected pods evicted", stock.ProtectedEvicted, berth.ProtectedEvicted)
	add("Gangs placed in part", stock.PartialGangs, berth.PartialGangs)
	add("Nodes pinned", stock.PinnedNodes, berth.PinnedNodes)
	p.line("")
	p.table("", append(rows, []string{"Idle cores pinned", fmt.Sprint(stock.PinnedIdleCores), fmt.Sprint(berth.PinnedIdleCores)}))
}

func printWorkloads(p *printer, pods []simulate.Pod) {
	if len(pods) == 0 {
		return
	}
	rows := [][]string{{"NAMESPACE", "WORKLOAD", "PLACED", "NODES"}}
	compared := pods[0].StockNode != nil
	if compared {
		rows[0] = append(rows[0], "STOCK'S NODES")
	}
	for _, group := range groupBy(pods, func(pod simulate.Pod) input.Ref { return pod.Workload }) {
		own, stock := map[string]int{}, map[string]int{}
		for _, pod := range group {
			if own[pod.Node]++; compared {
				stock[*pod.StockNode]++
			}
		}
		row := []string{group[0].Namespace, shortName(group[0].Workload), fmt.Sprintf("%d/%d", len(group)-own[""], len(group)), nodeCounts(own)}
		if compared {
			row = append(row, nodeCounts(stock))
		}
		rows = append(rows, row)
	}
	p.line("")
	p.table("", rows)
}

func printPods(p *printer, pods []simulate.Pod) {
	if len(pods) == 0 {
		return
	}
	rows := [][]string{{"NAMESPACE", "POD", "NODE"}}
	if pods[0].StockNode != nil {
		rows[0] = append(rows[0], "STOCK'S NODE")
	}
	for _, pod := range pods {
		row := []string{pod.Namespace, pod.Name, cmp.Or(pod.Node, none)}
		if pod.StockNode != nil {
			row = append(row, cmp.Or(*pod.StockNode, none))
		}
		rows = append(rows, row)
	}
	p.line("")
	p.table("", rows)
}

const none = "<none>"

// nodeCounts lists nodes with the most pods first.
func nodeCounts(counts map[string]int) string {
	nodes := slices.DeleteFunc(slices.Collect(maps.Keys(counts)), func(node string) bool { return node == "" })
	slices.SortFunc(nodes, func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	for i, node := range nodes {
		if counts[node] > 1 {
			nodes[i] = fmt.Sprintf("%s (%d)", node, counts[node])
		}
	}
	return cmp.Or(firstFew(nodes, len(nodes)), none)
}

func printGangs(p *printer, gangs []simulate.Gang) {
	if len(gangs) == 0 {
		return
	}
	rows := [][]string{{"NAMESPACE", "PODGROUP", "PLACED", "MIN", "ARCHITECTURE"}}
	for _, g := range gangs {
		rows = append(rows, []string{g.Namespace, g.Name, fmt.Sprintf("%d/%d", g.Placed, g.Members), strconv.Itoa(g.MinMember), cmp.Or(g.Architecture, "-")})
	}
	p.section("Gangs")
	p.table("  ", rows)
}

func printEvictions(p *printer, heading string, evictions []simulate.Eviction) {
	if len(evictions) > 0 {
		p.section("%s", heading)
	}
	for _, e := range evictions {
		p.line("  %s/%s on %s, for %s/%s", e.Namespace, e.Name, e.Node, e.By.Namespace, e.By.Name)
	}
}

func printPending(p *printer, pods []simulate.Pod) {
	type cause struct {
		workload input.Ref
		reason   string
	}
	pending := slices.DeleteFunc(slices.Clone(pods), func(pod simulate.Pod) bool { return pod.Status != simulate.Pending })
	if len(pending) > 0 {
		p.section("Pending")
	}
	for _, group := range groupBy(pending, func(pod simulate.Pod) cause { return cause{pod.Workload, pod.Reason} }) {
		names := make([]string, len(group))
		for i, pod := range group {
			names[i] = pod.Name
		}
		p.line("  %s/%s", group[0].Namespace, firstFew(names, len(names)))
		p.line("    Reason: %s", group[0].Reason)
		p.line("    Fix:    %s", group[0].Fix)
	}
}

func printInputs(p *printer, in simulate.Inputs) {
	if len(in.Missing) > 0 {
		p.section("Missing from the input")
	}
	for _, m := range in.Missing {
		var users []string
		for _, user := range m.NeededBy {
			users = append(users, shortName(user))
		}
		p.line("  %s, for %s: %s.", m.Ref, strings.Join(users, ", "), m.Effect)
	}
	p.section("Notes")
	p.line("  Configuration: %s.", in.Configuration)
	var skipped []string
	for _, kind := range slices.Sorted(maps.Keys(in.Skipped)) {
		skipped = append(skipped, fmt.Sprintf("%d %s", in.Skipped[kind], kind))
	}
	if len(skipped) > 0 {
		p.line("  Skipped: %s.", strings.Join(skipped, ", "))
	}
	for _, note := range in.Notes {
		p.line("  %s", note)
	}
}

// groupBy gathers items with equal keys, in the order in which the keys first appear.
func groupBy[T any, K comparable](items []T, keyOf func(T) K) [][]T {
	var groups [][]T
	places := map[K]int{}
	for _, item := range items {
		i, seen := places[keyOf(item)]
		if !seen {
			i, places[keyOf(item)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// firstFew lists the first of so many names.
func firstFew(names []string, total int) string {
	shown := names[:min(len(names), maxListed)]
	if total > len(shown) {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), total-len(shown))
	}
	return strings.Join(shown, ", ")
}

// shortName names a workload as kubectl does.
func shortName(ref input.Ref) string { return strings.ToLower(ref.Kind) + "/" + ref.Name }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
