package input

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/workqueue"
	kjson "sigs.k8s.io/json"
)

// maxListDepth bounds lists within lists, as each level reads its text again.
const maxListDepth = 4

// item is a document, or a member of a list.
type item struct {
	json   []byte
	source string
	// implied is the type of a member of a list such as PodList, which states none.
	implied metav1.TypeMeta
}

// decoded is what an item turned out to be: an object, a list, a kind to skip, or an error.
type decoded struct {
	kind    string
	value   metav1.Object
	members []item
	skipped bool
	notes   []string
	err     error
}

type header struct {
	metav1.TypeMeta `json:",inline"`
	Items           json.RawMessage `json:"items"`
}

func (s *Set) addItems(items []item, namespace string, depth int) error {
	results := make([]decoded, len(items))
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(items), func(i int) {
		results[i] = items[i].decode(namespace)
	})
	for i, result := range results {
		if err := s.addDecoded(result, items[i].source, namespace, depth); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) addDecoded(result decoded, source, namespace string, depth int) error {
	for _, note := range result.notes {
		s.Note("%s: %s", source, note)
	}
	switch {
	case result.err != nil:
		return fmt.Errorf("%s: %w", source, result.err)
	case result.skipped:
		if s.Skipped == nil {
			s.Skipped = map[string]int{}
		}
		s.Skipped[result.kind]++
	case result.value != nil:
		s.addNamed(result.kind, result.value, source)
	case depth == maxListDepth:
		return fmt.Errorf("%s: lists are nested more than %d deep: flatten them", source, maxListDepth)
	default:
		return s.addItems(result.members, namespace, depth+1)
	}
	return nil
}

// addNamed adds an object, naming it if it has only a generateName.
func (s *Set) addNamed(kind string, value metav1.Object, source string) {
	for value.GetName() == "" {
		name := fmt.Sprint(value.GetGenerateName(), s.generated)
		if s.generated++; s.Get(Ref{Kind: kind, Namespace: value.GetNamespace(), Name: name}) == nil {
			value.SetName(name)
		}
	}
	s.Add(kind, value, source)
}

func (it item) decode(namespace string) decoded {
	if bytes.HasPrefix(it.json, []byte("[")) {
		return it.decodeList(it.json, metav1.TypeMeta{})
	}
	if !bytes.HasPrefix(it.json, []byte("{")) {
		return decoded{err: errors.New("not a Kubernetes object: give what kubectl get -o yaml or helm template prints")}
	}
	head := header{TypeMeta: it.implied}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(it.json, &head); err != nil {
		return decoded{err: plain(err)}
	}
	if member, isList := strings.CutSuffix(head.Kind, "List"); isList && (head.Items != nil || member == "") {
		return it.decodeList(head.Items, metav1.TypeMeta{APIVersion: head.APIVersion, Kind: member})
	}
	if head.Kind == "" || head.APIVersion == "" {
		return decoded{err: errors.New("not a Kubernetes object: it needs both apiVersion and kind")}
	}
	kind, known := kindOf(head.GroupVersionKind())
	switch {
	case !known:
		return skip(head.TypeMeta)
	case kind.GroupVersionKind == head.GroupVersionKind() || head.APIVersion == "ray.io/v1alpha1":
		return kind.decode(it.json, namespace)
	}
	fault := fmt.Errorf("%s is not read as %s: use apiVersion %s", head.Kind, head.APIVersion, kind.GroupVersion())
	if kind.is(makesPods) {
		return decoded{err: fault}
	}
	return decoded{kind: head.Kind, skipped: true, notes: []string{fault.Error() + "."}}
}

// skip passes over a kind, unless it is one of Kubernetes' own misspelt.
func skip(meta metav1.TypeMeta) decoded {
	result, gvk := decoded{kind: meta.Kind, skipped: true}, meta.GroupVersionKind()
	if !scheme.Scheme.IsVersionRegistered(gvk.GroupVersion()) || scheme.Scheme.Recognizes(gvk) {
		return result
	}
	for _, kind := range Kinds {
		if strings.EqualFold(kind.Kind, strings.Trim(meta.Kind, " .")) {
			return decoded{err: fmt.Errorf("there is no kind %q: write %s", meta.Kind, kind.Kind)}
		}
	}
	result.notes = []string{fmt.Sprintf("%s has no kind %q that Berth knows; check its spelling.", meta.APIVersion, meta.Kind)}
	return result
}

func (it item) decodeList(array []byte, implied metav1.TypeMeta) decoded {
	var members []json.RawMessage
	if len(array) > 0 && json.Unmarshal(array, &members) != nil {
		return decoded{err: errors.New("items must be a list of objects")}
	}
	var result decoded
	for i, member := range members {
		result.members = append(result.members, item{json: member, source: fmt.Sprintf("%s, item %d", it.source, i+1), implied: implied})
	}
	return result
}

func (k Kind) decode(data []byte, namespace string) decoded {
	if err := k.checkQuantities(data); err != nil {
		return decoded{err: err}
	}
	result := decoded{kind: k.Kind, value: k.New()}
	unknown, err := kjson.UnmarshalStrict(data, result.value, kjson.DisallowUnknownFields)
	if err != nil {
		return decoded{err: fmt.Errorf("%s: %w", strings.TrimSpace(k.Kind+" "+result.value.GetName()), plain(err))}
	}
	if result.value.GetName() == "" && result.value.GetGenerateName() == "" {
		return decoded{err: fmt.Errorf("%s has no metadata.name", k.Kind)}
	}
	// An object that a server stored has no misspelt fields, only newer ones.
	if !k.is(partial) && result.value.GetResourceVersion() == "" {
		for _, field := range unknown {
			result.notes = append(result.notes, fmt.Sprintf("%s %s: %v is ignored; check its spelling and indentation.", k.Kind, result.value.GetName(), field))
		}
	}
	if k.is(clusterWide) {
		result.value.SetNamespace("")
	} else {
		result.value.SetNamespace(cmp.Or(result.value.GetNamespace(), namespace, metav1.NamespaceDefault))
	}
	result.value.SetManagedFields(nil)
	Default(result.value)
	if secret, ok := result.value.(*v1.Secret); ok {
		mergeStringData(secret)
	}
	return result
}

// mergeStringData does what the API server does to a secret that is written as text.
func mergeStringData(secret *v1.Secret) {
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, text := range secret.StringData {
		secret.Data[key] = []byte(text)
	}
}

// plain words a type mismatch for someone who wrote YAML, not Go.
func plain(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	hint := ""
	if mismatch.Type.Kind().String() == "string" && mismatch.Value != "object" && mismatch.Value != "array" {
		hint = ": put the value in quotes"
	}
	return fmt.Errorf("%s: got %s, want %s%s", mismatch.Field, mismatch.Value, mismatch.Type, hint)
}
