package document

import (
	"bytes"
	"slices"
	"strings"
)

const (
	// longSection is the size past which a section was surely printed by a program.
	longSection = 1 << 20
	// batchSize is about how much of a long list is parsed at a time.
	batchSize = 64 << 10
)

// fromLongList reads a long YAML document with a top-level "items" sequence a
// batch of items at a time. Parsed whole, the output of "kubectl get -o yaml"
// would use one processor and some thirty times its size in memory.
func fromLongList(s section, aliases *budget) (result converted, isList bool) {
	if len(s.text) <= longSection {
		return converted{}, false
	}
	head, batches, tail := splitItems(s)
	if len(batches) == 0 {
		return converted{}, false
	}
	// The stand-in makes a second "items" key a fault, and marks the items' place.
	const standIn = `"items":"\u0000"`
	rest := fromYAML(section{text: slices.Concat(head, []byte("items: \"\\0\"\n"), tail)}, aliases)
	if rest.err != nil || len(rest.values) != 1 || bytes.Count(rest.values[0], []byte(standIn)) != 1 {
		return converted{}, false
	}
	before, after, _ := bytes.Cut(rest.values[0], []byte(standIn))
	parts := [][]byte{before, []byte(`"items":[`)}
	for _, batch := range convertAll(batches, func(s section) converted { return fromYAML(s, aliases) }) {
		if batch.err != nil || len(batch.values) != 1 {
			// An alias may name an anchor in another batch.
			return converted{err: batch.err, start: batch.start}, batch.err != nil && !strings.Contains(batch.err.Error(), "unknown anchor")
		}
		items := batch.values[0]
		parts = append(parts, items[1:len(items)-1], []byte(","))
	}
	parts[len(parts)-1] = []byte("]")
	return converted{values: [][]byte{slices.Concat(append(parts, after)...)}}, true
}

// splitItems cuts s into the text before its "items:" line, batches of whole
// items, and the text after them. It gives no batches for any other layout.
func splitItems(s section) (head []byte, batches []section, tail []byte) {
	offset, lines := 0, 0
	for line := range bytes.Lines(s.text) {
		if lines++; string(bytes.TrimRight(line, " \r\n")) == "items:" {
			head, s = s.text[:offset], section{text: s.text[offset+len(line):], start: s.start + lines}
			break
		}
		offset += len(line)
	}
	// kubectl does not indent the dashes, but yq does.
	dash := string(s.text[:len(s.text)-len(bytes.TrimLeft(s.text, " "))]) + "-"
	if head == nil || !opensWith(s.text, dash) {
		return nil, nil, nil
	}
	end := 0
	for line := range bytes.Lines(s.text) {
		if line[0] > ' ' && line[0] != '#' && !opensWith(line, dash) {
			break
		}
		end += len(line)
	}
	items := section{text: s.text[:end], start: s.start}
	return head, items.split(func(line []byte, size int) bool { return size >= batchSize && opensWith(line, dash) }), s.text[end:]
}
