package resolve

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/registry"
	"github.com/berth-scheduler/berth/test/fakeregistry"
)

// BenchmarkWarmResolve reports the cost of a container whose image has been looked up.
func BenchmarkWarmResolve(b *testing.B) {
	var nodes []*v1.Node
	for i := range 5000 {
		nodes = append(nodes, newNode(fmt.Sprint(i), []string{"amd64", "arm64"}[i%2]))
	}
	w := newWorld(b, Config{}, public, nodes...)
	multi, arm := w.registry.Push("multi:v1", amd64, arm64, "linux/s390x"), w.registry.Push("arm:v1", arm64)
	for name, pod := range map[string]*v1.Pod{
		"public":     newPod("p", multi),
		"secret":     newPod("p", multi, withSecrets("login")),
		"two images": newPod("p", multi, withInit(arm)),
		"annotation": newPod("p", multi, annotated(both)),
		"inferred":   newPod("p", multi, pulled(v1.PullNever), selecting(v1.LabelArchStable, "arm64")),
	} {
		b.Run(name, func(b *testing.B) {
			w.Await(b.Context(), pod)
			b.ReportAllocs()
			for b.Loop() {
				if got := w.Resolve(pod); got.State != Known {
					b.Fatalf("got %+v", got)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*(1+len(pod.Spec.InitContainers))), "ns/container")
		})
	}
}

// BenchmarkDistinctImages reports the heap that 100,000 images hold, each with a digest of its own.
func BenchmarkDistinctImages(b *testing.B) {
	const images, batch = 100_000, 500
	// This registry stores nothing, so that the heap is Berth's alone.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = fmt.Fprintf(w, `{"schemaVersion":2,"annotations":{"path":%q},"manifests":[
			{"platform":{"os":"linux","architecture":"amd64"}},{"platform":{"os":"linux","architecture":"arm64"}}]}`, req.URL.Path)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	cfg := Config{Registries: []registry.Host{{Host: host, PlainHTTP: true}}}
	cfg.Recheck.Duration = time.Hour
	for b.Loop() {
		w := newWorld(b, cfg, public)
		before := liveHeap()
		for first := 0; first < images; first += batch {
			resolveAll(w, batch, func(i int) string {
				return fmt.Sprintf("%s/some-team/some-service-%d:2026.10.1-0123abc", host, first+i)
			}, both)
		}
		b.ReportMetric((liveHeap()-before)/(1<<20), "MiB")
		if held := len(w.table.all()); held != images {
			b.Fatalf("%d images are held", held)
		}
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkColdBacklog times 1,000 new images at 50 ms a request. Single manifests behind tokens
// take the most requests: four.
func BenchmarkColdBacklog(b *testing.B) {
	const images = 1000
	for b.Loop() {
		b.StopTimer()
		w := newWorld(b, Config{}, fakeregistry.Options{Auth: fakeregistry.Bearer})
		refs := make([]string, images)
		for i := range refs {
			refs[i] = w.registry.Push(fmt.Sprintf("app-%d:v1", i), arm64)
		}
		w.registry.SetLatency(50 * time.Millisecond)
		b.StartTimer()
		resolveAll(w, images, func(i int) string { return refs[i] }, arm64)
	}
}

func resolveAll(w *world, count int, image func(int) string, want string) {
	for i := range count {
		w.Resolve(newPod("p", image(i)))
	}
	for i := range count {
		w.want(newPod("p", image(i)), want)
	}
}
