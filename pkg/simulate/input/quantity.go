package input

import (
	"bytes"
	"fmt"
	"regexp"

	kjson "sigs.k8s.io/json"
)

// hugeExponent matches a number such as 1e2000000000, which the parser of quantities would work out digit by digit.
var hugeExponent = regexp.MustCompile(`^[-+]?[0-9.]*[eE][-+]?[0-9]{4,}$`)

// checkQuantities refuses such a number in a quantity. It may as well be a commit's hash in a label, so the object is
// first decoded with text that is no quantity in its place.
func (k Kind) checkQuantities(data []byte) error {
	var first, masked []byte
	for start, end := 0, 0; start < len(data); start = end + 1 {
		for end = start; end < len(data) && inWord[data[end]]; {
			end++
		}
		if word := data[start:end]; len(word) > 4 && word[len(word)-1] <= '9' && hugeExponent.Match(word) {
			if masked == nil {
				first, masked = word, bytes.Clone(data)
			}
			masked[end-1] = 'x'
		}
	}
	if masked == nil {
		return nil
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(masked, k.New()); err != nil {
		return fmt.Errorf("%s: %w; if %.40s is a quantity, it is out of range", k.Kind, plain(err), first)
	}
	return nil
}

// inWord marks the bytes of a word, so that a number is not found within a longer one.
var inWord = func() (table [256]bool) {
	for b := range table {
		table[b] = b > ' ' && !bytes.ContainsRune([]byte(`",:[]{}`), rune(b))
	}
	return table
}()
