// Command model replays seeded days of arrivals and completions against the real scheduling code,
// with a simple autoscaler and consolidator, and prints what each scheduler's placements cost.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"slices"
)

func main() {
	first := flag.Uint64("seed", 101, "the first day's seed; the packing formula was chosen on 1 to 5")
	days := flag.Uint64("days", 5, "how many days, each with the next seed")
	flag.Parse()

	costs := map[string][]cost{}
	for seed := *first; seed < *first+*days; seed++ {
		for _, c := range contenders {
			day, err := replay(context.Background(), c, seed)
			if err != nil {
				log.Fatalf("%s, seed %d: %v", c.name, seed, err)
			}
			log.Printf("seed %d, %s: %+v", seed, c.name, day)
			costs[c.name] = append(costs[c.name], day)
		}
	}
	fmt.Println("| Scheduler | Node-hours | Core-hours | Pinned idle core-hours | Beside stock (range) |\n|---|---|---|---|---|")
	for _, c := range contenders {
		var mean cost
		var shares []float64
		for i, day := range costs[c.name] {
			mean.add(day, 1/float64(*days))
			shares = append(shares, day.pinnedIdleCores/costs[stock.name][i].pinnedIdleCores)
		}
		fmt.Printf("| %s | %.0f | %.0f | %.0f | %.2f to %.2f |\n", c.name, mean.nodes, mean.cores, mean.pinnedIdleCores, slices.Min(shares), slices.Max(shares))
	}
}
