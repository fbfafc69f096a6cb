package document

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
)

// budget is the text that a file's YAML aliases may add to it.
type budget struct {
	limit int64
	spent atomic.Int64
}

func newBudget(limit int64) *budget { return &budget{limit: limit} }

// encode gives the JSON of a YAML value that was written in size bytes.
func encode(value any, size int, aliases *budget) ([]byte, error) {
	var text int64
	value, err := withStringKeys(value, &text)
	if err != nil {
		return nil, err
	}
	if added := text - int64(size); added > 0 && aliases.spent.Add(added) > aliases.limit {
		return nil, fmt.Errorf("its YAML aliases make it %w", tooLarge(aliases.limit))
	}
	return json.Marshal(value)
}

// withStringKeys gives value with keys that JSON allows, and adds the length
// of its strings to text.
func withStringKeys(value any, text *int64) (any, error) {
	var err error
	switch value := value.(type) {
	case string:
		*text += int64(len(value))
	case []any:
		for i := range value {
			if value[i], err = withStringKeys(value[i], text); err != nil {
				return nil, err
			}
		}
	case map[any]any:
		return toObject(value, text)
	}
	return value, nil
}

func toObject(mapping map[any]any, text *int64) (map[string]any, error) {
	object := make(map[string]any, len(mapping))
	for key, value := range mapping {
		name, ok := key.(string)
		if !ok {
			name = fmt.Sprint(key)
		}
		*text += int64(len(name))
		var err error
		if object[name], err = withStringKeys(value, text); err != nil {
			return nil, err
		}
	}
	if len(object) < len(mapping) {
		return nil, fmt.Errorf("one of the keys %q is written both with and without quotes: keep one", slices.Sorted(maps.Keys(object)))
	}
	return object, nil
}
