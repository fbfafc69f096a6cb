package platform

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

const anyText = "any"

// Set is an immutable set of platforms. The zero value is "any": it constrains nothing.
type Set struct {
	members []Platform
	text    string
}

// NewSet gives the set of exactly these platforms. With none, it allows no node.
func NewSet(members ...Platform) Set {
	if len(members) == 0 {
		return Set{text: "none"}
	}
	members = slices.SortedFunc(slices.Values(members), func(a, b Platform) int {
		return strings.Compare(a.String(), b.String())
	})
	members = slices.Clip(slices.Compact(members))
	return Set{members: members, text: strings.Join(names(members), ",")}
}

// ParseSet reads "any", or platforms separated by commas or spaces. Several texts are one list.
func ParseSet(texts ...string) (Set, error) {
	fields := strings.FieldsFunc(strings.Join(texts, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(fields) == 0 {
		return Set{}, errors.New("no platform is given; write linux/amd64, linux/amd64,linux/arm64 or any")
	}
	if len(fields) == 1 && strings.EqualFold(fields[0], anyText) {
		return Set{}, nil
	}
	members := make([]Platform, len(fields))
	for i, field := range fields {
		var err error
		if members[i], err = Parse(field); err != nil {
			return Set{}, err
		}
	}
	return NewSet(members...), nil
}

// IsAny reports whether the set constrains nothing.
func (s Set) IsAny() bool { return s.text == "" }

// IsEmpty reports whether the set allows no node at all.
func (s Set) IsEmpty() bool { return !s.IsAny() && len(s.members) == 0 }

// Equal reports whether two sets have the same members.
func (s Set) Equal(other Set) bool { return s.text == other.text }

// Members lists the platforms in order; it is empty for "any".
func (s Set) Members() []Platform { return slices.Clone(s.members) }

// Strings lists the platforms in order, or just "any".
func (s Set) Strings() []string {
	if s.IsAny() {
		return []string{anyText}
	}
	return names(s.members)
}

// String gives the form that ParseSet reads, or "none". It does not allocate.
func (s Set) String() string {
	if s.IsAny() {
		return anyText
	}
	return s.text
}

// Allows reports whether some member runs on a node.
func (s Set) Allows(node Platform) bool {
	return s.IsAny() || slices.ContainsFunc(s.members, func(p Platform) bool { return p.RunsOn(node) })
}

// Intersect gives the set that allows the nodes which both allow.
func (s Set) Intersect(other Set) Set {
	if other.IsAny() || s.Equal(other) {
		return s
	}
	if s.IsAny() {
		return other
	}
	var common []Platform
	for _, a := range s.members {
		for _, b := range other.members {
			if both, ok := meet(a, b); ok {
				common = append(common, both)
			}
		}
	}
	return NewSet(common...)
}

// meet gives the more demanding of two platforms, if a node of that one runs the other.
func meet(a, b Platform) (Platform, bool) {
	if a.Build > b.Build || a.Build == b.Build && a.Variant > b.Variant {
		a, b = b, a
	}
	return b, a.RunsOn(b)
}

func names(members []Platform) []string {
	texts := make([]string, len(members))
	for i, p := range members {
		texts[i] = p.String()
	}
	return texts
}
