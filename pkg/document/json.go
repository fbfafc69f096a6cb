package document

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
)

// fromJSON reads a section that is a stream of JSON objects. YAML also allows
// comments, bare words and trailing commas between braces, so a section short
// enough to have been typed is left to YAML where its first value is not JSON.
func fromJSON(s section) (result converted, isJSON bool) {
	text := bytes.TrimPrefix(s.text, []byte("---"))
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return converted{}, false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		value, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			return result, true
		}
		if err != nil {
			result.err, result.start = jsonFault(text, err), s.start
			return result, len(result.values) > 1 || len(text) > longSection || errors.Is(err, jsontext.ErrDuplicateName)
		}
		end := int(decoder.InputOffset())
		result.values = append(result.values, text[end-len(value):end:end])
	}
}

func jsonFault(text []byte, err error) error {
	fault, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return err
	}
	line := 1 + bytes.Count(text[:min(int(fault.ByteOffset), len(text))], []byte("\n"))
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return fmt.Errorf("line %d: key %q is repeated: keep one", line, fault.JSONPointer.LastToken())
	}
	return fmt.Errorf("not valid JSON: line %d: %w", line, fault.Err)
}
