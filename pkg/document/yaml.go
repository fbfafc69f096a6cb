package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
)

// fromYAML reads a section with the parser that kubectl uses, so that "yes"
// and "0644" mean here what they mean there.
func fromYAML(s section, aliases *budget) converted {
	result := decodeYAML(s, aliases, true)
	repeated, ok := errors.AsType[*yamlv2.TypeError](result.err)
	if !ok {
		return result
	}
	// That parser also counts a key that overrides a merged one as repeated.
	faults := repeated.Errors
	if bytes.Contains(s.text, []byte("<<")) {
		faults = repeatedKeys(s.text)
	}
	if len(faults) == 0 {
		return decodeYAML(s, aliases, false)
	}
	result.err = fmt.Errorf("%s: keep one, or put --- between two documents", faults[0])
	return result
}

func decodeYAML(s section, aliases *budget, strict bool) converted {
	result := converted{start: s.start}
	decoder := yamlv2.NewDecoder(bytes.NewReader(s.text))
	decoder.SetStrict(strict)
	for {
		var value any
		switch err := decoder.Decode(&value); {
		case errors.Is(err, io.EOF):
			return result
		case err != nil:
			result.err = withHint(err, s.text)
			return result
		case value == nil:
			continue
		}
		encoded, err := encode(value, len(s.text), aliases)
		if err != nil {
			result.err = err
			return result
		}
		result.values = append(result.values, encoded)
	}
}

// repeatedKeys describes the keys that are written twice in one mapping.
func repeatedKeys(text []byte) []string {
	var root yamlv3.Node
	if err := yamlv3.Unmarshal(text, &root); err != nil {
		return []string{strings.TrimPrefix(err.Error(), "yaml: ")}
	}
	return appendRepeatedKeys(nil, &root)
}

func appendRepeatedKeys(faults []string, node *yamlv3.Node) []string {
	seen := map[string]bool{}
	for i, child := range node.Content {
		if node.Kind == yamlv3.MappingNode && i%2 == 0 && child.Value != "<<" {
			if seen[child.Value] {
				faults = append(faults, fmt.Sprintf("line %d: key %q already set in map", child.Line, child.Value))
			}
			seen[child.Value] = true
		}
		faults = appendRepeatedKeys(faults, child)
	}
	return faults
}
