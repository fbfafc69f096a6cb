package document

import (
	"bytes"
	"errors"
	"regexp"
	"strconv"
)

// section is a run of whole lines that can be parsed alone.
type section struct {
	text []byte
	// start is the number of lines of the file before it.
	start int
}

var byteOrderMark = []byte("\uFEFF")

// splitDocuments cuts text before each "---" line. YAML allows no such line
// inside a value, and JSON none at all.
func splitDocuments(text []byte) []section {
	afterDirective := false
	sections := section{text: text}.split(func(line []byte, _ int) bool {
		cut := !afterDirective && (line[0] == '%' || opensWith(line, "---"))
		afterDirective = line[0] == '%'
		// Files joined with cat keep their byte order marks.
		return cut || bytes.HasPrefix(line, byteOrderMark)
	})
	for i := range sections {
		sections[i].text = bytes.TrimPrefix(sections[i].text, byteOrderMark)
	}
	return sections
}

// split cuts s before the lines that cut picks, given each line and the size
// of the section so far.
func (s section) split(cut func(line []byte, size int) bool) []section {
	var sections []section
	size, lines := 0, 0
	for line := range bytes.Lines(s.text) {
		if cut(line, size) && size > 0 {
			sections = append(sections, section{text: s.text[:size], start: s.start})
			s, size, lines = section{text: s.text[size:], start: s.start + lines}, 0, 0
		}
		size += len(line)
		lines++
	}
	return append(sections, s)
}

// opensWith reports whether the first word of line is word, with no indent.
func opensWith(line []byte, word string) bool {
	rest, found := bytes.CutPrefix(line, []byte(word))
	return found && (len(rest) == 0 || rest[0] <= ' ')
}

var linePrefix = regexp.MustCompile(`\bline \d+\b`)

// explain gives the fault, with its lines counted from the top of the file.
func (c converted) explain() error {
	if errors.Is(c.err, ErrTooLarge) {
		return c.err
	}
	return errors.New(linePrefix.ReplaceAllStringFunc(c.err.Error(), func(match string) string {
		line, _ := strconv.Atoi(match[len("line "):]) // digits, by the pattern
		return "line " + strconv.Itoa(c.start+line)
	}))
}
