package resolve

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/pkg/platform"
	"github.com/berth-scheduler/berth/pkg/registry"
)

// patternForm keeps out what no image name has, so that a regular expression or URL is not
// taken for a rule that never matches.
var patternForm = regexp.MustCompile(`^[\w*][\w*./:@-]{0,1000}$`)

type rule struct {
	pattern   *regexp.Regexp
	platforms platform.Set
}

func compilePattern(match string) (*regexp.Regexp, error) {
	if !patternForm.MatchString(match) || strings.Contains(match, "//") || strings.HasSuffix(match, "/") {
		return nil, errors.New(`must be an image name with no scheme, in which "*" stands for any text, such as "registry.example/legacy/*"`)
	}
	return regexp.Compile("^" + strings.ReplaceAll(regexp.QuoteMeta(match), `\*`, ".*") + "$")
}

// matchRules gives the platforms of the first rule that matches any spelling of the image.
func matchRules(rules []rule, image string) (platform.Set, bool) {
	if len(rules) == 0 {
		return platform.Set{}, false
	}
	names := spellings(image)
	for _, r := range rules {
		if slices.ContainsFunc(names, r.pattern.MatchString) {
			return r.platforms, true
		}
	}
	return platform.Set{}, false
}

// spellings lists an image as written, and its full and short names with and without tag and digest.
func spellings(image string) []string {
	names := []string{image}
	ref, ok := registry.ParseReference(image)
	if !ok {
		return names
	}
	tagged, _, _ := strings.Cut(ref.String(), "@")
	for _, full := range []string{ref.String(), tagged, ref.Repository()} {
		names = append(names, full)
		if path, onHub := strings.CutPrefix(full, "docker.io/"); onHub {
			short := strings.TrimPrefix(path, "library/")
			names = append(names, path, short, "docker.io/"+short)
		}
	}
	return names
}
