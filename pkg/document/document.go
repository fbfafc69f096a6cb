// Package document turns the bytes of a user's file into JSON documents.
//
// It reads what kubectl reads: YAML 1.1 or JSON, one document or several, in
// UTF-8 or, after a byte order mark, UTF-16. Unlike kubectl it refuses a
// repeated key, and never drops text that follows a document.
package document

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/api/resource"
)

// ErrTooLarge is wrapped by the error for input past the limit given to Read.
var ErrTooLarge = errors.New("larger than the limit")

// Document is one document of a file.
type Document struct {
	// Number counts the file's non-empty documents from 1.
	Number int
	// JSON is the document's value, which need not be an object.
	JSON []byte
}

// window is how many sections are converted ahead of the caller.
const window = 256

// Read yields the non-empty documents of r, and stops after the first error.
// The text may be up to limit bytes long, before and after YAML aliases are
// expanded.
func Read(r io.Reader, limit int64) iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		text, err := readText(r, limit)
		if err != nil {
			yield(Document{}, err)
			return
		}
		number := 1
		for value, err := range values(text, newBudget(limit)) {
			if err != nil {
				yield(Document{Number: number}, fmt.Errorf("document %d: %w", number, err))
				return
			}
			if !yield(Document{Number: number, JSON: value}, nil) {
				return
			}
			number++
		}
	}
}

func readText(r io.Reader, limit int64) ([]byte, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(text)) > limit {
		return nil, tooLarge(limit)
	}
	return text, nil
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w of %sB", ErrTooLarge, resource.NewQuantity(limit, resource.BinarySI))
}

func values(text []byte, aliases *budget) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for sections := range slices.Chunk(splitDocuments(text), window) {
			for _, result := range convertAll(sections, func(s section) converted { return convert(s, aliases) }) {
				for _, value := range result.values {
					if !yield(value, nil) {
						return
					}
				}
				if result.err != nil {
					yield(nil, result.explain())
					return
				}
			}
		}
	}
}

// converted is a section's JSON values, up to its first fault.
type converted struct {
	values [][]byte
	err    error
	// start is the number of lines that err does not count.
	start int
}

func convert(s section, aliases *budget) converted {
	if result, isJSON := fromJSON(s); isJSON {
		return result
	}
	if result, isList := fromLongList(s, aliases); isList {
		return result
	}
	return fromYAML(s, aliases)
}

// convertAll converts sections on every processor, and keeps their order.
func convertAll(sections []section, convert func(section) converted) []converted {
	results := make([]converted, len(sections))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, s := range sections {
		group.Go(func() error {
			results[i] = convert(s)
			return nil
		})
	}
	_ = group.Wait() // faults are in the results
	return results
}
