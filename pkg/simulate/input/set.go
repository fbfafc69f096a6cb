// Package input reads the objects that a simulation starts from: files, and a snapshot of a live cluster.
package input

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Ref names an object.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String gives "Kind namespace/name".
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Object is an object and where it came from.
type Object struct {
	Ref
	Value metav1.Object
	// Source is the file and document. It is empty for an object of a live cluster.
	Source string
	// Previous is the object of the same name that this one replaced, if any.
	Previous metav1.Object
}

// Fault gives an error that names the object and its source.
func (o *Object) Fault(cause error) error {
	if o.Source == "" {
		return fmt.Errorf("%s: %w", o.Ref, cause)
	}
	return fmt.Errorf("%s: %s: %w", o.Source, o.Ref, cause)
}

// Set holds objects in the order read. As with kubectl apply, a later one replaces an earlier one of the same name.
// The zero value is empty.
type Set struct {
	Objects []*Object
	// Skipped counts the objects of each kind that has no bearing on scheduling.
	Skipped map[string]int
	// Notes tells of input that could not be read or used.
	Notes []string

	byRef map[Ref]*Object
	// generated counts the names made from a generateName.
	generated int
	documents int
}

// maxNotes keeps a fault that every object shares from burying the result.
const maxNotes = 50

// Add puts an object in the set.
func (s *Set) Add(kind string, value metav1.Object, source string) {
	ref := Ref{Kind: kind, Namespace: value.GetNamespace(), Name: value.GetName()}
	if old := s.byRef[ref]; old != nil {
		if old.Source != "" {
			s.Note("%s is given twice: %s replaces %s.", ref, source, old.Source)
		}
		old.Value, old.Source, old.Previous = value, source, old.Value
		return
	}
	if s.byRef == nil {
		s.byRef = map[Ref]*Object{}
	}
	s.byRef[ref] = &Object{Ref: ref, Value: value, Source: source}
	s.Objects = append(s.Objects, s.byRef[ref])
}

// Get finds an object, or gives nil.
func (s *Set) Get(ref Ref) *Object { return s.byRef[ref] }

// Note records something that the user should know, once.
func (s *Set) Note(format string, args ...any) {
	if len(s.Notes) > maxNotes {
		return
	}
	switch note := fmt.Sprintf(format, args...); {
	case slices.Contains(s.Notes, note):
	case len(s.Notes) == maxNotes:
		s.Notes = append(s.Notes, "Further notes are left out.")
	default:
		s.Notes = append(s.Notes, note)
	}
}

// Find gives the named object if the set has it.
func Find[T metav1.Object](s *Set, kind, namespace, name string) (value T, found bool) {
	if object := s.Get(Ref{Kind: kind, Namespace: namespace, Name: name}); object != nil {
		value, found = object.Value.(T)
	}
	return value, found
}

// All lists the set's objects of one type.
func All[T metav1.Object](s *Set) []T {
	var values []T
	for _, object := range s.Objects {
		if value, ok := object.Value.(T); ok {
			values = append(values, value)
		}
	}
	return values
}
