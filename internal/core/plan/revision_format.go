package plan

import (
	"bytes"
	"encoding/json"
	"fmt"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
)

// Format is the version of the stored form of a revision.
const Format = 1

// storedRevision is the stored form of a revision. Every release must read what earlier releases wrote. The
// hash of this JSON identifies the revision, so the order and the tags of the fields must not change.
type storedRevision struct {
	Format             int                    `json:"format"`
	Namespace          string                 `json:"namespace"`
	Name               string                 `json:"name"`
	Dependencies       *v1alpha1.Dependencies `json:"dependencies,omitempty"`
	OnRemoval          v1alpha1.RemovalPolicy `json:"onRemoval,omitempty"`
	Protection         *v1alpha1.Protection   `json:"protection,omitempty"`
	ServiceAccountName string                 `json:"serviceAccountName,omitempty"`
	Overrides          []v1alpha1.Override    `json:"overrides,omitempty"`
	HealthChecks       []v1alpha1.HealthCheck `json:"healthChecks,omitempty"`
	Members            []storedMember         `json:"members"`

	// Rules says how the content is read. It is zero in a revision with legacy rules.
	Rules                 int                  `json:"rules,omitempty"`
	Drift                 v1alpha1.DriftPolicy `json:"drift,omitempty"`
	RestartOnConfigChange bool                 `json:"restartOnConfigChange,omitempty"`

	appendix appendix
}

// appendix is stored on a second line, and is not part of the hash. It has what may differ although the content is
// the same: an outline can be random, and a commit may change nothing that the stack reads. Both maps are by member.
type appendix struct {
	Origins  map[string]Origin       `json:"origins,omitempty"`
	Outlines map[string]ChartOutline `json:"outlines,omitempty"`
}

type storedMember struct {
	// Member is stored without its replicas, which are not part of a revision, and without its template.
	v1alpha1.Member
	// Objects has the objects of the template, or those that were read from the member's source.
	Objects []json.RawMessage `json:"objects"`
	// Removals is set only by MergeRevisions. It has the removal setting of each entry of Objects.
	Removals []removalSetting `json:"removals,omitempty"`
	// Package is set for a chart or an artifact.
	Package *storedPackage `json:"package,omitempty"`
}

// removalSetting has the onRemoval of an object's member and that of its stack.
type removalSetting struct {
	Member v1alpha1.RemovalPolicy `json:"member,omitempty"`
	Stack  v1alpha1.RemovalPolicy `json:"stack,omitempty"`
	// Hook is set if the object is a hook.
	Hook hookRemoval `json:"hook,omitempty"`
}

// hookRemoval says when a hook that a later revision lacks is pruned.
type hookRemoval string

const (
	prunedAtOnce    hookRemoval = "AtOnce"
	prunedWithGroup hookRemoval = "WithGroup"
)

// Encode returns the stored form of the revision.
func (r *Revision) Encode() ([]byte, error) {
	content, err := json.Marshal(r.stored)
	if err != nil || len(r.stored.appendix.Origins) == 0 {
		return content, err
	}
	appendix, err := json.Marshal(r.stored.appendix)
	return bytes.Join([][]byte{content, appendix}, newline), err
}

var newline = []byte("\n")

// HashOfEncoded returns the hash of the revision that has a stored form.
func HashOfEncoded(encoded []byte) string {
	content, _, _ := bytes.Cut(encoded, newline)
	return text.Hash(content)
}

// DecodeRevision reads the stored form of a revision.
func DecodeRevision(encoded []byte) (*Revision, error) {
	var stored storedRevision
	content, appendix, hasAppendix := bytes.Cut(encoded, newline)
	err := json.Unmarshal(content, &stored)
	if err == nil && hasAppendix {
		err = json.Unmarshal(appendix, &stored.appendix)
	}
	if err != nil {
		return nil, fmt.Errorf("reading revision: %w", err)
	}
	if stored.Format != Format {
		return nil, fmt.Errorf("revision has format %d, but this release reads format %d: upgrade the controller", stored.Format, Format)
	}
	return compileStored(stored, text.Hash(content))
}

// newRevision hashes and compiles a revision that has not been stored yet.
func newRevision(stored storedRevision) (*Revision, error) {
	hash, err := stored.hash()
	if err != nil {
		return nil, err
	}
	return compileStored(stored, hash)
}

func (s storedRevision) hash() (string, error) {
	encoded, err := json.Marshal(s)
	if err != nil {
		return "", fmt.Errorf("encoding revision: %w", err)
	}
	return text.Hash(encoded), nil
}
