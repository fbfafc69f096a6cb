package resolve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/berth-scheduler/berth/pkg/platform"
	"github.com/berth-scheduler/berth/pkg/registry"
)

func TestResolve(t *testing.T) {
	t.Parallel()
	cfg := Config{ExemptRuntimeClasses: []string{"qemu"}, Rules: []Rule{{Match: "*/ruled", Platforms: []string{"linux/s390x"}}}}
	w := newWorld(t, cfg, public, mixedNodes()...)
	r := w.registry
	multi, x86, arm := r.Push("multi:v1", amd64, arm64), r.Push("x86:v1", amd64), r.Push("arm:v1", arm64)
	const windows2019 = "windows/amd64:10.0.17763.5"
	hostProcess := func(p *v1.Pod) {
		p.Spec.SecurityContext = &v1.PodSecurityContext{WindowsOptions: &v1.WindowsSecurityContextOptions{HostProcess: new(true)}}
	}
	for name, tc := range map[string]struct {
		pod  *v1.Pod
		want string
	}{
		"index":                       {newPod("p", multi), both},
		"init container":              {newPod("p", multi, withInit(arm)), arm64},
		"nothing in common":           {newPod("p", x86, withInit(arm)), fmt.Sprintf("Blocked: %q is for linux/arm64, %q is for linux/amd64", arm, x86)},
		"nothing to pull":             {newPod("p", r.PushIndex("v3:v1", "linux/amd64/v3")), "Blocked: no platform that a node would pull"},
		"wasm":                        {newPod("p", r.Push("wasm:v1", "wasip1/wasm")), "any"},
		"wasm with a native sidecar":  {newPod("p", r.Ref("wasm:v1"), withInit(arm)), arm64},
		"windows":                     {newPod("p", r.Push("win:v1", windows2019)), "windows(10.0.17763)/amd64"},
		"host process":                {newPod("p", r.Ref("win:v1"), hostProcess), "windows/amd64"},
		"host process from an index":  {newPod("p", r.PushIndex("win:v2", windows2019), hostProcess), "windows(10.0.17763)/amd64"},
		"rule beats registry":         {newPod("p", r.Push("ruled:v1", amd64)), "linux/s390x"},
		"rule covers Never":           {newPod("p", r.Ref("ruled:v1"), pulled(v1.PullNever)), "linux/s390x"},
		"annotation beats rule":       {newPod("p", r.Ref("ruled:v1"), annotated(" linux/aarch64, linux/amd64\n")), both},
		"annotation any":              {newPod("p", x86, annotated("any")), "any"},
		"misspelt annotation":         {newPod("p", x86, annotated("linux/amd46")), `Blocked: berth/platforms is invalid: "linux/amd46"`},
		"empty annotation":            {newPod("p", x86, annotated("")), "Blocked: no platform is given"},
		"huge annotation":             {newPod("p", x86, annotated(strings.Repeat("linux/amd64,", 1000))), "Blocked: longer than 1024"},
		"exempt RuntimeClass":         {newPod("p", x86, withRuntimeClass("qemu")), "any"},
		"other RuntimeClass":          {newPod("p", x86, withRuntimeClass("gvisor")), amd64},
		"annotation beats exemption":  {newPod("p", x86, withRuntimeClass("qemu"), annotated(arm64)), arm64},
		"missing image":               {newPod("p", r.Ref("gone:v1")), `Blocked: gone:v1": the registry has no such image; correct the name, push the image, or annotate`},
		"Never":                       {newPod("p", multi, pulled(v1.PullNever)), "Blocked: imagePullPolicy is Never"},
		"invalid name":                {newPod("p", "Not An\nImage"), `Blocked: "Not An\nImage": it is not a valid image name`},
		"host that is not allowed":    {newPod("p", "registry.invalid/app"), "Blocked: images.allowedHosts"},
		"other image leaves only one": {newPod("p", r.Ref("gone:v1"), withInit(arm)), arm64},
	} {
		if got := w.Await(t.Context(), tc.pod); !matches(got, tc.want) {
			t.Errorf("%s: got %+v, want %s", name, got, tc.want)
		}
	}
}

func TestOverridesAskNoRegistry(t *testing.T) {
	t.Parallel()
	w := newWorld(t, Config{Rules: []Rule{{Match: "*/ruled", Platforms: []string{"any"}}}}, public, newNode("arm", "arm64"))
	w.want(newPod("p", w.registry.Ref("ruled")), "any")
	w.want(newPod("p", w.registry.Ref("app"), annotated(amd64)), amd64)
	w.want(newPod("p", w.registry.Ref("app"), pulled(v1.PullNever)), arm64)
	if n := w.registry.Counts().Total; n != 0 {
		t.Errorf("%d requests", n)
	}
}

func TestImagesAndStatedKeepInferencesApart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, Config{}, public, mixedNodes()...)
	multi, gone := w.registry.Push("multi:v1", amd64, arm64), w.registry.Ref("gone:v1")
	pod := newPod("p", gone, withInit(multi), withInit(multi), selecting("pool", "arm"))
	if got := w.Await(t.Context(), pod); got.Platforms.String() != arm64 || got.Stated.String() != both {
		t.Errorf("got %+v", got)
	}
	want := []Image{
		{Name: multi, Platforms: mustParse(t, both), Source: SourceRegistry},
		{Name: gone, Platforms: mustParse(t, arm64), Source: SourceOnlyPlatform, Failure: registry.NotFound, Problem: registry.NotFound.Error()},
	}
	if diff := cmp.Diff(want, w.Images(pod), cmpopts.IgnoreFields(Image{}, "Digest")); diff != "" {
		t.Error(diff)
	}
}

func mustParse(t *testing.T, text string) platform.Set {
	t.Helper()
	set, err := platform.ParseSet(text)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestTenThousandPodsOfOneImage(t *testing.T) {
	t.Parallel()
	w := newWorld(t, Config{}, private)
	image := w.registry.Push("app:v1", amd64, arm64)
	pods := make([]*v1.Pod, 10_000)
	for i := range pods {
		pods[i] = newPod(fmt.Sprint(i), image, in(fmt.Sprint("team-", i%20)), withSecrets("login"))
		if i < 20 {
			secret := newSecret("login", w.registry.DockerConfig())
			secret.Namespace = pods[i].Namespace
			w.must(w.client.Tracker().Add(secret))
		}
		w.Resolve(pods[i])
	}
	for _, pod := range pods {
		w.want(pod, both)
	}
	if manifests, gets := w.registry.Counts().Manifests(), w.countActions("get"); manifests != 1 || gets != 20 {
		t.Errorf("%d manifest requests and %d reads of secrets, want 1 and 20", manifests, gets)
	}
}

func TestWarmResolveDoesNotAllocate(t *testing.T) {
	w := newWorld(t, Config{}, public)
	pod := newPod("p", w.registry.Push("multi:v1", amd64, arm64), withInit(w.registry.Push("arm:v1", arm64)))
	w.want(pod, arm64)
	if allocations := testing.AllocsPerRun(1000, func() { w.Resolve(pod) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestNothingIsInferredBeforeTheInformersSync(t *testing.T) {
	t.Parallel()
	client := fake.NewSimpleClientset(newNode("arm", "arm64"))
	factory := informers.NewSharedInformerFactory(client, 0)
	cfg := Config{Offline: true, Unknown: Any}
	var profiles [2]*Resolver
	for i := range profiles {
		var err error
		if profiles[i], err = New(t.Context(), cfg, client, factory); err != nil {
			t.Fatal(err)
		}
	}
	pod := newPod("p", "app")
	if got := profiles[0].Resolve(pod); got.State != LookingUp || len(client.Actions()) > 0 {
		t.Errorf("got %+v after %v", got, client.Actions())
	}
	factory.Start(t.Context().Done())
	for _, r := range profiles {
		if got := r.Await(t.Context(), pod); !matches(got, arm64) {
			t.Errorf("got %+v", got)
		}
	}
}

func FuzzAnnotation(f *testing.F) {
	for _, seed := range []string{"any", both, "linux/arm/v7 windows(10.0.20348)/amd64", "any,linux/amd64", "", "linux/\x1b[2J", "\xff/\n"} {
		f.Add(seed)
	}
	w := newWorld(f, Config{}, public)
	f.Fuzz(func(t *testing.T, text string) {
		got := w.Resolve(newPod("p", "app", annotated(text)))
		if got.State == Blocked {
			if len(got.Reason) > 1024 || strings.ContainsAny(got.Reason, "\n\x1b") {
				t.Errorf("reason %q", got.Reason)
			}
			return
		}
		if got.State != Known || got.Platforms.IsEmpty() || !mustParse(t, got.Platforms.String()).Equal(got.Stated) {
			t.Errorf("got %+v", got)
		}
	})
}
