package registry

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"k8s.io/component-base/metrics/testutil"

	"github.com/berth-scheduler/berth/test/fakeregistry"
)

const app = "registry.example/app:v1"

// worldWithApp has one public registry, on which app is for amd64 and arm64.
func worldWithApp(t *testing.T) (*world, *fakeregistry.Registry) {
	w := newWorld(t)
	r := w.registry("registry.example", fakeregistry.Options{})
	r.Push("app:v1", amd64, arm64)
	return w, r
}

func wantCount(t *testing.T, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %d, want %d", what, got, want)
	}
}

func TestConcurrentLookupsShareOneRequest(t *testing.T) {
	w, r := worldWithApp(t)
	w.start()
	var lookups sync.WaitGroup
	for range 200 {
		lookups.Go(func() { w.want(app, both) })
	}
	lookups.Wait()
	wantCount(t, "manifest requests", r.Counts().Manifests(), 1)
}

func TestWideIndexCostsNoMore(t *testing.T) {
	w, r := worldWithApp(t)
	r.Push("wide:v1", amd64, arm64, "linux/386", "linux/arm/v7", "linux/ppc64le", "linux/riscv64", "linux/s390x")
	w.want(app, both)
	narrow := r.Counts().Total
	wantCount(t, "platforms", len(w.lookup("registry.example/wide:v1").Platforms.Members()), 7)
	wantCount(t, "requests", r.Counts().Total-narrow, narrow)
}

func TestTagIsCheckedByHeadAndPlatformsKeptByDigest(t *testing.T) {
	w, r := worldWithApp(t)
	w.want(app, both)
	w.advance(maxAge)
	w.want(app, both)
	wantCount(t, "HEADs", r.Counts().ManifestHeads, 1)
	wantCount(t, "GETs", r.Counts().ManifestGets, 1)

	r.Push("app:v1", arm64)
	w.want(app, both)
	w.advance(maxAge)
	w.want(app, arm64)

	r.Push("app:v1", amd64, arm64)
	w.advance(maxAge)
	w.want(app, both)
	wantCount(t, "GETs after the tag moved back", r.Counts().ManifestGets, 2)
}

func TestDigestBeatsTagAndIsReadOnce(t *testing.T) {
	w, r := worldWithApp(t)
	r.Push("app:old", arm64)
	old := w.lookup("registry.example/app:old").Digest.String()
	before := r.Counts().Total
	w.advance(100 * maxAge)
	w.want(app+"@"+old, arm64)
	wantCount(t, "requests", r.Counts().Total, before)
}

func TestLastGoodAnswerStands(t *testing.T) {
	for want, fault := range map[string]fakeregistry.Fault{
		"unavailable":  fakeregistry.Unavailable,
		"rate_limited": fakeregistry.Status(http.StatusTooManyRequests),
		"malformed":    fakeregistry.Garbage,
	} {
		t.Run(want, func(t *testing.T) {
			w, r := worldWithApp(t)
			w.want(app, both)
			r.SetFault(fault)
			for range 2 {
				w.advance(maxAge)
				if got := w.lookup(app); outcome(got) != both || string(got.Failure) != want {
					t.Errorf("got %+v", got)
				}
			}
			w.want("registry.example/other:v1", want)
		})
	}
}

func TestAnswerFallsWithTheImage(t *testing.T) {
	w, r := worldWithApp(t)
	w.want(app, both)
	r.SetFault(fakeregistry.Status(http.StatusNotFound))
	w.advance(maxAge)
	w.want(app, "not_found")
}

func TestAnswerFallsWhenTheTagMovesToWhatCannotBeRead(t *testing.T) {
	w, r := worldWithApp(t)
	w.want(app, both)
	r.PutManifest("app:v1", []byte("not a manifest"))
	for range 2 {
		w.advance(maxAge)
		if got := w.lookup(app); got.Known() || !got.Moved {
			t.Errorf("got %+v", got)
		}
	}
}

func TestFailuresBackOff(t *testing.T) {
	w, r := worldWithApp(t)
	r.SetFault(fakeregistry.Unavailable)
	for range 120 {
		w.want(app, "unavailable")
		w.advance(time.Second)
	}
	if n := r.Counts().Total; n < 8 || n > 16 {
		t.Errorf("%d requests in two minutes of outage", n)
	}
	r.SetFault(fakeregistry.Healthy)
	w.advance(15 * time.Second)
	w.want(app, both)
}

func TestRetryAfterPausesTheHost(t *testing.T) {
	w, r := worldWithApp(t)
	r.Push("other:v1", amd64)
	r.SetFault(fakeregistry.RateLimited(time.Hour))
	w.want(app, "rate_limited")
	r.SetFault(fakeregistry.Healthy)
	w.advance(59 * time.Minute)
	w.want(app, "rate_limited")
	w.want("registry.example/other:v1", "rate_limited")
	wantCount(t, "requests", r.Counts().Total, 1)
	w.want(app, both, login("registry.example", "has a quota of its own"))
	w.advance(10 * time.Minute)
	w.want(app, both)
}

func TestHangingRegistryDelaysNoOther(t *testing.T) {
	w, _ := worldWithApp(t)
	slow := w.registry("slow.example", fakeregistry.Options{})
	slow.SetFault(fakeregistry.Hang)
	client := w.start()
	var lookups sync.WaitGroup
	for i := range 3 * lookupsPerHost {
		slow.Push(fmt.Sprintf("app:%d", i), arm64)
		lookups.Go(func() { w.want(fmt.Sprintf("slow.example/app:%d", i), arm64) })
	}
	for deadline := time.Now().Add(time.Minute); slow.Counts().Total < lookupsPerHost && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	w.want(app, both)
	wantCount(t, "requests that hang", slow.Counts().Total, lookupsPerHost)
	slow.SetFault(fakeregistry.Healthy)
	lookups.Wait()
	wantCount(t, "hosts that the limiter remembers", len(client.lookups.hosts), 0)
}

func TestMirrors(t *testing.T) {
	w := newWorld(t)
	origin := w.registry("registry.example", fakeregistry.Options{}, "dead.example", "mirror.example/cache")
	mirror := w.registry("mirror.example", fakeregistry.Options{})
	mirror.Push("cache/app:v1", arm64)
	origin.Push("other:v1", amd64)

	w.want(app, arm64)
	wantCount(t, "requests to the origin", origin.Counts().Total, 0)
	w.want("registry.example/other:v1", amd64)

	ref, _ := ParseReference(app)
	if sources := w.client.Query(t.Context(), ref, nil).sources; sources[2].ref.host != "dead.example" {
		t.Errorf("the dead mirror is not last in %+v", sources)
	}
}

func TestMirrorOfDockerHubInAnAirGap(t *testing.T) {
	w := newWorld(t)
	w.Registries = []Host{{Host: "docker.io", Mirrors: []string{"mirror.example"}}}
	w.registry("mirror.example", private(fakeregistry.Basic)).Push("library/busybox:latest", arm64)
	w.want("busybox", "denied", login("docker.io", "right"))
	w.want("busybox", arm64, login("mirror.example", "right"))
	w.want("missing", "not_found", login("mirror.example", "right"))
}

func TestMetrics(t *testing.T) {
	w, _ := worldWithApp(t)
	w.start()
	lookups.Reset()
	lookupFailures.Reset()
	w.want(app, both)
	w.want(app, both)
	w.advance(maxAge)
	w.want(app, both)
	w.want("registry.example/missing", "not_found")
	for _, result := range []string{"fetched", "unchanged", "failed"} {
		got, _ := testutil.GetCounterMetricValue(lookups.WithLabelValues(result))
		wantCount(t, result, int(got), 1)
	}
	got, _ := testutil.GetCounterMetricValue(lookupFailures.WithLabelValues("not_found"))
	wantCount(t, "not_found", int(got), 1)
}
