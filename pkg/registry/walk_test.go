package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/pkg/platform"
	"github.com/berth-scheduler/berth/test/fakeregistry"
)

const imageConfigType = "application/vnd.oci.image.config.v1+json"

// store holds documents in memory.
type store struct {
	bodies map[string][]byte
	reads  int
}

func newStore() *store { return &store{bodies: map[string][]byte{}} }

func (s *store) manifest(_ context.Context, identifier string) ([]byte, error) {
	s.reads++
	if body, ok := s.bodies[identifier]; ok {
		return body, nil
	}
	return nil, NotFound
}

func (s *store) blob(ctx context.Context, identifier string) ([]byte, error) {
	return s.manifest(ctx, identifier)
}

func (s *store) put(body string) string {
	d := fakeregistry.Digest([]byte(body))
	s.bodies[d] = []byte(body)
	return d
}

// child stores a document and gives an entry for it that has no platform.
func (s *store) child(body string) string { return fmt.Sprintf(`{"digest":%q}`, s.put(body)) }

func (s *store) image(configType, config string) string {
	return fmt.Sprintf(`{"schemaVersion":2,"config":{"mediaType":%q,"digest":%q}}`, configType, s.put(config))
}

func index(entries ...string) string {
	return `{"schemaVersion":2,"manifests":[` + strings.Join(entries, ",") + `]}`
}

func labelled(os, arch, variant string) string {
	return fmt.Sprintf(`{"platform":{"os":%q,"architecture":%q,"variant":%q}}`, os, arch, variant)
}

type walkCase struct{ root, want string }

func walkCases(s *store) map[string]walkCase {
	arm := s.image(imageConfigType, `{"os":"linux","architecture":"arm64"}`)
	x86 := labelled("linux", "amd64", "")
	gone := newStore().child("gone")
	nested := func(levels int) string {
		root := arm
		for range levels {
			root = index(s.child(root))
		}
		return root
	}
	var builds []string
	for build := range maxPlatforms + 1 {
		builds = append(builds, fmt.Sprintf(`{"platform":{"os":"windows","architecture":"amd64","os.version":"10.0.%d.1"}}`, build))
	}
	return map[string]walkCase{
		"single manifest":         {arm, arm64},
		"other spellings":         {index(labelled("Linux", "x86_64", ""), labelled("linux", "aarch64", "v8")), both},
		"no OS means Linux":       {s.image(imageConfigType, `{"architecture":"amd64"}`), amd64},
		"no architecture":         {s.image(imageConfigType, `{}`), "no_platform"},
		"empty index":             {index(), "no_platform"},
		"only amd64/v3":           {index(labelled("linux", "amd64", "v3")), "none"},
		"amd64/v1 beside v3":      {index(labelled("linux", "amd64", "v3"), labelled("linux", "amd64", "v1")), amd64},
		"v3 outside an index":     {s.image(imageConfigType, `{"os":"linux","architecture":"amd64","variant":"v3"}`), "linux/amd64/v3"},
		"text for a platform":     {index(x86, labelled("linux", "<b>hello</b>", "")), amd64},
		"attestation":             {index(x86, labelled("unknown", "unknown", "")), amd64},
		"attestation by note":     {index(x86, `{"annotations":{"vnd.docker.reference.type":"attestation-manifest"}}`), amd64},
		"artifact entry":          {index(x86, `{"artifactType":"application/spdx+json"}`), amd64},
		"artifact":                {s.image("application/vnd.cncf.helm.config.v1+json", `{"architecture":"amd64"}`), "any"},
		"wasm":                    {index(labelled("wasip1", "wasm", "")), "any"},
		"wasm beside native":      {index(labelled("wasi", "wasm32", ""), x86), amd64},
		"schema 1":                {`{"schemaVersion":1,"architecture":"amd64"}`, amd64},
		"unlabelled entry":        {index(x86, s.child(arm)), both},
		"a child is gone":         {index(x86, gone), amd64},
		"every child is gone":     {index(gone), "not_found"},
		"nested to the limit":     {nested(maxDepth - 1), arm64},
		"nested beyond it":        {nested(maxDepth), "too_large"},
		"too many children":       {index(strings.Repeat(s.child(arm)+",", maxChildren) + s.child(arm)), "too_large"},
		"too many entries":        {index(strings.Repeat(x86+",", maxEntries) + x86), "too_large"},
		"too many platforms":      {index(builds...), "too_large"},
		"path for a digest":       {index(`{"digest":"../../other/manifests/v1"}`), "malformed"},
		"path for a config":       {`{"schemaVersion":2,"config":{"digest":"../x"}}`, "malformed"},
		"config that is not JSON": {s.image(imageConfigType, "<html>"), "malformed"},
		"not JSON":                {"<html>", "malformed"},
		"other JSON":              {`{"errors":[]}`, "malformed"},
	}
}

func TestWalk(t *testing.T) {
	s := newStore()
	for name, tc := range walkCases(s) {
		t.Run(name, func(t *testing.T) {
			set, _, err := platformsOf(t.Context(), s, []byte(tc.root))
			got := set.String()
			if err != nil {
				got = string(classify(err))
			}
			if got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func FuzzWalk(f *testing.F) {
	s := newStore()
	for _, tc := range walkCases(s) {
		f.Add([]byte(tc.root))
	}
	f.Fuzz(func(t *testing.T, root []byte) {
		s.reads = 0
		set, _, err := platformsOf(t.Context(), s, root)
		if s.reads > 2*maxChildren {
			t.Errorf("read %d documents", s.reads)
		}
		if err != nil || set.IsEmpty() {
			return
		}
		// Only words that Berth knows may reach an event.
		if again, err := platform.ParseSet(set.String()); err != nil || !again.Equal(set) {
			t.Errorf("%q reads back as %q, %v", set, again, err)
		}
	})
}

func TestCorpus(t *testing.T) {
	const windowsBuilds = "windows(10.0.17763)/amd64,windows(10.0.20348)/amd64"
	w := newWorld(t)
	r := w.registry("registry.example", fakeregistry.Options{})
	corpus := pushCorpus(t, r)
	// The corpus has only the config of this case.
	r.PutManifest("corpus:18", []byte(newStore().image(imageConfigType, string(corpus["18-wasm.config.json"]))))
	for tag, want := range map[string]string{
		"01": "linux/amd64,linux/arm/v6,linux/arm/v7,linux/arm64",
		"02": "linux/386,linux/amd64,linux/arm/v5,linux/arm/v6,linux/arm/v7,linux/arm64,linux/mips64le,linux/ppc64le,linux/riscv64,linux/s390x",
		"03": windowsBuilds,
		"04": "linux/386",
		"05": "linux/arm/v6",
		"06": amd64,
		"07": "not_found", // Without its children.
		"08": amd64 + "," + windowsBuilds,
		"09": amd64,
		"10": arm64,
		"11": amd64,
		"12": amd64,
		"13": "linux/386,linux/amd64,linux/arm/v5,linux/arm/v6,linux/arm64,linux/ppc64le,linux/s390x",
		"14": "linux/amd64,linux/arm/v6,linux/arm/v7",
		"15": "linux/amd64,linux/ppc64le",
		"16": "any",
		"17": "any",
		"18": "any",
		"19": "linux/386,linux/amd64,linux/arm/v5,linux/arm/v7,linux/arm64,linux/mips64le,linux/ppc64le,linux/s390x",
		"20": "linux/ppc64le",
	} {
		w.want("registry.example/corpus:"+tag, want)
	}

	// Case 07 with children made up from its answer key, case 08.
	var key struct {
		Manifests []struct {
			Digest   string
			Platform json.RawMessage
		}
	}
	if err := json.Unmarshal(corpus["08-linux-and-windows.index.json"], &key); err != nil {
		t.Fatal(err)
	}
	s := newStore()
	for _, e := range key.Manifests {
		s.bodies[e.Digest] = []byte(s.image(imageConfigType, string(e.Platform)))
	}
	if set, _, err := platformsOf(t.Context(), s, corpus["07-no-platform-fields.index.json"]); set.String() != amd64+","+windowsBuilds {
		t.Errorf("case 07 with children: got %s, %v", set, err)
	}
}

// pushCorpus stores every document, tags the top one of each case with its number, and returns them by file name.
func pushCorpus(t *testing.T, r *fakeregistry.Registry) map[string][]byte {
	dir := os.Getenv("BERTH_CORPUS")
	if dir == "" {
		t.Skip("BERTH_CORPUS is not set")
	}
	paths, err := filepath.Glob(filepath.Join(dir, "images", "*.json"))
	if err != nil {
		t.Fatal(err)
	}
	corpus := map[string][]byte{}
	for _, path := range paths { // In order of name, so that an outer index comes last.
		name := filepath.Base(path)
		if corpus[name], err = os.ReadFile(path); err != nil {
			t.Fatal(err)
		}
		if strings.HasSuffix(name, ".config.json") {
			r.PutBlob("corpus", corpus[name])
		} else {
			r.PutManifest("corpus:"+name[:2], corpus[name])
		}
	}
	return corpus
}
