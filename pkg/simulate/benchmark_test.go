package simulate

import (
	"fmt"
	"runtime"
	"testing"
)

// BenchmarkSimulate reads YAML and places its pods, in workloads of 1,000 or, if small, of 10. A third of the workloads
// are Deployments, a third are Jobs for amd64, and a third are protected Jobs. Run one case at a time for its memory,
// which is the most that the process has taken from the system.
func BenchmarkSimulate(b *testing.B) {
	for _, size := range []struct {
		name                   string
		nodes, pods, workloads int
		cpu                    string
	}{
		{"10x10", 10, 10, 2, "100m"},
		{"5000x5000", 5000, 5000, 5, "100m"},
		{"5000x50000", 5000, 50_000, 50, "100m"},
		{"5000x500000", 5000, 500_000, 500, "100m"},
		{"5000x15000-Small", 5000, 15_000, 1500, "100m"},
		{"5000x150000-Small", 5000, 150_000, 15_000, "100m"},
		{"5000x50000-Pending", 5000, 50_000, 50, "100"},
	} {
		b.Run(size.name, func(b *testing.B) {
			var documents []string
			for i := range size.nodes {
				documents = append(documents, node(fmt.Sprint([]string{"amd", "arm", "amd", "amd"}[i%4], i), 32, ""))
			}
			for i := range size.workloads {
				name, pods := fmt.Sprint("w", i), size.pods/size.workloads
				documents = append(documents, []string{
					app("Deployment", name, pods, size.cpu, anywhere, "", ""), job(name, pods, size.cpu, amd64Only, ""), job(name, pods, size.cpu, protected, ""),
				}[i%3])
			}
			for b.Loop() {
				summary := run(b, Options{}, documents...).Summary
				if summary.Placed+summary.Pending != size.pods {
					b.Fatalf("got %+v for %d pods", summary, size.pods)
				}
				b.ReportMetric(float64(summary.Pending), "Pending")
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys>>20), "peak-MiB")
		})
	}
}
