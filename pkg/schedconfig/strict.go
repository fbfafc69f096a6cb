package schedconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"
)

// decodeStrict decodes data, found at path, into a pointer, and names each field at fault.
func decodeStrict(path *field.Path, data []byte, into any) error {
	unknown, err := kjson.UnmarshalStrict(data, into)
	if err != nil {
		return locate(path, data, func(part []byte) error {
			return kjson.UnmarshalCaseSensitivePreserveInts(part, reflect.New(reflect.TypeOf(into).Elem()).Interface())
		})
	}
	for i, fault := range unknown {
		if named, ok := errors.AsType[kjson.FieldError](fault); ok {
			unknown[i] = fmt.Errorf("%s: unknown field: check its spelling and indent, or remove it", path.Child(named.FieldPath()))
		}
	}
	return errors.Join(unknown...)
}

// locate narrows a value that try refuses to the innermost part that it still
// refuses. The decoder's own errors give no list index, and for a duration no
// field at all.
func locate(path *field.Path, value []byte, try func([]byte) error) error {
	var object map[string]json.RawMessage
	if json.Unmarshal(value, &object) == nil && try([]byte("{}")) == nil {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			quoted, _ := json.Marshal(key) // a string always marshals
			if within := func(v []byte) error { return try(fmt.Appendf(nil, "{%s:%s}", quoted, v)) }; within(object[key]) != nil {
				return locate(path.Child(key), object[key], within)
			}
		}
	}
	var list []json.RawMessage
	if json.Unmarshal(value, &list) == nil && try([]byte("[]")) == nil {
		within := func(v []byte) error { return try(fmt.Appendf(nil, "[%s]", v)) }
		for i, item := range list {
			if within(item) != nil {
				return locate(path.Index(i), item, within)
			}
		}
	}
	err := try(value)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: must be %s, not %.60s", path, describe(mismatch.Type), value)
	}
	return fmt.Errorf("%s: %w", path, err)
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "a mapping"
	case reflect.Slice:
		return "a list"
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	default:
		return "a number of type " + t.Kind().String()
	}
}
