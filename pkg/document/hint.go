package document

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
)

// slips are what the YAML parser's messages do not name, often because the
// writer cannot see them either.
var slips = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile(`^ *\t`), "is indented with a tab: use spaces"},
	{regexp.MustCompile(`\x{A0}`), "has a no-break space: use a plain one"},
	{regexp.MustCompile("^```"), "is a Markdown fence: remove it"},
}

// withHint adds to a parser's error the slip on or beside its line, if any.
func withHint(err error, text []byte) error {
	at := 1
	if _, where, found := strings.Cut(err.Error(), "line "); found {
		_, _ = fmt.Sscan(strings.Replace(where, ":", " ", 1), &at) // with no number, look at the top
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; number > at+1 {
			break
		}
		for _, slip := range slips {
			if number >= at-1 && slip.pattern.Match(line) {
				return fmt.Errorf("%w; line %d %s", err, number, slip.hint)
			}
		}
	}
	return err
}
