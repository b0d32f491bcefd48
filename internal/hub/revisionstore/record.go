package revisionstore

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

// Record is the metadata of a stored revision, which can be read without opening it.
type Record struct {
	Hash   string
	Number int64
	// StackUID is the UID of the stack whose bindings last took the revision into account. After a restore from a
	// backup it differs from that of the live stack.
	StackUID types.UID
	// SelectedFor is the UID of the stack whose selectors last produced this content. It is empty if there are none.
	SelectedFor types.UID
	// Derived is true for a revision that the controller has made for an inventory. It is not part of the history.
	Derived bool
	// DependsOn lists, separated by commas, the stacks that the revision depends on across clusters. It is also empty
	// if an earlier release stored the revision.
	DependsOn string
	// ChangeCause is why the revision was given its number, in a user's words.
	ChangeCause string
	// sources has the revision's charts and artifacts as JSON, or is empty.
	sources string
}

func encodeSources(content *plan.Revision) string {
	sources := content.Sources()
	if sources == nil {
		return ""
	}
	encoded, _ := json.Marshal(sources) //nolint:errchkjson // An API type always encodes.
	return string(encoded)
}

// Sources returns the revision's charts and artifacts, or nil if it has none.
func (r Record) Sources() (sources *v1alpha1.RevisionSources) {
	if json.Unmarshal([]byte(r.sources), &sources) != nil {
		return nil
	}
	return sources
}

// shortenChangeCause bounds the size of a stack's status, which lists the cause of each revision.
func shortenChangeCause(cause string) string {
	return text.Shorten(text.Line(cause), v1alpha1.MaxChangeCauseLength)
}

func dependsOn(content *plan.Revision) string { return strings.Join(content.RemoteStacks(), ",") }

// IsRestored reports whether the revision has come from a backup, and is not yet reflected in the bindings of the
// live stack.
func (r Record) IsRestored(stackUID types.UID) bool { return r.StackUID != stackUID }

// Assignment returns an assignment of the revision, with nothing specific to a cluster yet.
func (r Record) Assignment() v1alpha1.Assignment {
	return v1alpha1.Assignment{Revision: r.Hash, Number: r.Number, SelectedFor: r.SelectedFor}
}

// annotations returns the stored form of all fields but the hash, which never changes.
func (r Record) annotations() map[string]string {
	numberKey := numberAnnotation
	if r.Derived {
		numberKey = derivedNumberAnnotation
	}
	annotations := map[string]string{numberKey: strconv.FormatInt(r.Number, 10), stackUIDAnnotation: string(r.StackUID)}
	if r.DependsOn != "" {
		annotations[dependsOnAnnotation] = r.DependsOn
	}
	if r.sources != "" {
		annotations[sourcesAnnotation] = r.sources
	}
	if r.ChangeCause != "" {
		annotations[changeCauseAnnotation] = r.ChangeCause
	}
	if r.SelectedFor != "" {
		annotations[selectedForAnnotation] = string(r.SelectedFor)
	}
	return annotations
}

// parseRecord reads the annotations of a Secret. It finds a record only on the first Secret of a revision.
func parseRecord(annotations map[string]string) (record Record, found bool) {
	number, err := strconv.ParseInt(cmp.Or(annotations[numberAnnotation], annotations[derivedNumberAnnotation]), 10, 64)
	if err != nil {
		return Record{}, false
	}
	return Record{
		Hash:        annotations[hashAnnotation],
		Number:      number,
		StackUID:    types.UID(annotations[stackUIDAnnotation]),
		SelectedFor: types.UID(annotations[selectedForAnnotation]),
		Derived:     annotations[numberAnnotation] == "",
		DependsOn:   annotations[dependsOnAnnotation],
		ChangeCause: annotations[changeCauseAnnotation],
		sources:     annotations[sourcesAnnotation],
	}, true
}
