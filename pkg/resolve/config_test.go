package resolve

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"
)

func TestValidate(t *testing.T) {
	for text, want := range map[string]string{
		`{}`: "",
		`{unknown: Assume, assume: [linux/amd64], clusterPlatforms: [linux/arm64], allowedHosts: ["*.example", "a.example:5000"],
		  registries: [{host: "[::1]:5000", plainHTTP: true}, {host: docker.io, mirrors: ["m.example:5000/hub/cache"]}]}`: "",
		`{unknown: wait}`:                                               `images.unknown: Unsupported value: "wait"`,
		`{unknown: Assume}`:                                             "images.assume: Invalid value",
		`{assume: [linux/amd64]}`:                                       "images.assume: Forbidden",
		`{rules: [{match: a, platforms: [amd64]}]}`:                     "images.rules[0].platforms",
		`{rules: [{match: a}]}`:                                         "images.rules[0].platforms",
		`{rules: [{match: "^a.+$", platforms: [any]}]}`:                 "images.rules[0].match",
		`{rules: [{match: "https://a/*", platforms: [any]}]}`:           "images.rules[0].match",
		`{clusterPlatforms: [any]}`:                                     "images.clusterPlatforms",
		`{exemptRuntimeClasses: [Wasm]}`:                                "images.exemptRuntimeClasses[0]",
		`{deadline: -1s}`:                                               "images.deadline",
		`{recheck: 1ms}`:                                                "images.recheck",
		`{registries: [{host: "https://a.example"}]}`:                   "images.registries[0].host",
		`{registries: [{host: docker.io}, {host: index.docker.io}]}`:    "images.registries[1].host: Duplicate",
		`{registries: [{host: a.example, plainHTTP: true, caFile: x}]}`: "images.registries[0].caFile",
		`{registries: [{host: a.example, mirrors: ["http://m"]}]}`:      "images.registries[0].mirrors[0]",
		`{allowedHosts: [a.example/team]}`:                              "images.allowedHosts[0]",
		`{credentialProviders: {configFile: x}}`:                        "images.credentialProviders.binDir",
	} {
		var cfg Config
		if err := yaml.UnmarshalStrict([]byte(text), &cfg); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		cfg.Default()
		errs := cfg.Validate(field.NewPath("images"))
		if want == "" && len(errs) > 0 || want != "" && (len(errs) != 1 || !strings.HasPrefix(errs[0].Error(), want)) {
			t.Errorf("%s: got %v, want %q", text, errs, want)
		}
	}
}

var ruleCases = []struct {
	match, image string
	want         bool
}{
	{"registry.example/legacy/*", "registry.example/legacy/a/b:v1", true},
	{"registry.example/legacy/*", "registry.example/legacy-2/a", false},
	{"registry.example/*", "registryxexample/a", false},
	{"registry.example:5000/a", "registry.example:5000/a:v1", true},
	{"registry.example/a", "registry.example/ab", false},
	{"registry.example/a:v1", "registry.example/a:v2", false},
	{"registry.example/a:v1", "registry.example/a:v1@sha256:" + strings.Repeat("0", 64), true},
	{"*:*-aarch64", "rayproject/ray:2.46.0-aarch64", true},
	{"docker.io/library/busybox:latest", "busybox", true},
	{"docker.io/busybox", "busybox:1.36", true},
	{"busybox", "index.docker.io/library/busybox:1.36", true},
	{"busybox", "registry.example/busybox", false},
	{"rayproject/*", "docker.io/rayproject/ray", true},
	{"*", "Not An Image", true},
}

func TestRuleMatching(t *testing.T) {
	for _, tc := range ruleCases {
		pattern, err := compilePattern(tc.match)
		if err != nil {
			t.Fatal(err)
		}
		if _, got := matchRules([]rule{{pattern: pattern}}, tc.image); got != tc.want {
			t.Errorf("%s on %s: got %v", tc.match, tc.image, got)
		}
	}
}

func TestFirstRuleWins(t *testing.T) {
	reader, err := NewReader(Config{Rules: []Rule{{"a:v1", []string{arm64}}, {"*", []string{amd64}}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for image, want := range map[string]string{"a:v1": arm64, "a:v2": amd64} {
		if got, _ := matchRules(reader.rules, image); got.String() != want {
			t.Errorf("%s: got %s, want %s", image, got, want)
		}
	}
}

func FuzzRules(f *testing.F) {
	for _, tc := range ruleCases {
		f.Add(tc.match, tc.image)
	}
	f.Fuzz(func(t *testing.T, match, image string) {
		pattern, err := compilePattern(match)
		if err != nil {
			return
		}
		rules := []rule{{pattern: pattern}}
		if _, ok := matchRules(rules, strings.ReplaceAll(match, "*", "x/y")); !ok {
			t.Errorf("%q does not match its own instance", match)
		}
		// Nothing but the star is special, so each literal part must be in some spelling.
		if _, ok := matchRules(rules, image); ok {
			for part := range strings.SplitSeq(match, "*") {
				if !strings.Contains(strings.Join(spellings(image), " "), part) {
					t.Errorf("%q matches %q", match, image)
				}
			}
		}
	})
}
