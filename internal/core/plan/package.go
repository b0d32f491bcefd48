package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
)

// Origin says exactly which chart or artifact a member has. Its form is stored.
type Origin struct {
	// Name is the name in a chart's Chart.yaml.
	Name    string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`
	Digest  string `json:"digest,omitempty"`
	// Commit is the revision of the source that it was built from, if that is known.
	Commit string `json:"commit,omitempty"`
	// SourceDigest is the digest of the Flux artifact that it was built from.
	SourceDigest string `json:"sourceDigest,omitempty"`
}

// Package is what was fetched for a chart or an artifact. An artifact's objects are among the SourceObjects.
type Package struct {
	Origin
	// Archive is the packaged chart.
	Archive []byte
	// ValuesFrom has the content of each entry of the chart's valuesFrom.
	ValuesFrom []ValuesLayer
	// Emptied is true for an artifact that gives no objects and may not. Its SourceObjects are those that it had.
	Emptied bool
}

// ValuesLayer is one file of a chart's values. Its form is stored.
type ValuesLayer struct {
	Values tree.Map `json:"values"`
	// Secret is true if the values were read from a Secret.
	Secret bool `json:"secret,omitempty"`
}

// UnmarshalJSON keeps integers exact, so that a stored revision gives the values that it was compiled from.
func (l *ValuesLayer) UnmarshalJSON(encoded []byte) error {
	type withoutMethods ValuesLayer
	return utiljson.Unmarshal(encoded, (*withoutMethods)(l))
}

// storedPackage is the part of a Package that counts as a revision's content.
type storedPackage struct {
	// Digest is set only for a URL. That of a Flux source changes with each commit, whatever the commit touches.
	Digest     string        `json:"digest,omitempty"`
	Archive    []byte        `json:"archive,omitempty"`
	ValuesFrom []ValuesLayer `json:"valuesFrom,omitempty"`
	Emptied    bool          `json:"emptied,omitempty"`
	// Removal is set only by MergeRevisions. It is the removal setting of all the chart's objects.
	Removal *removalSetting `json:"removal,omitempty"`
}

// LocationOf returns where a member's chart or artifact is fetched from. It is nil for any other member.
func LocationOf(member *v1alpha1.Member) *v1alpha1.Location {
	switch {
	case member.Chart != nil:
		return &member.Chart.Location
	case member.Artifact != nil:
		return &member.Artifact.Location
	}
	return nil
}

// validateLocation checks the fields of a chart or an artifact that say where it comes from.
func validateLocation(member *v1alpha1.Member) error {
	location, chart := LocationOf(member), cmp.Or(member.Chart, &v1alpha1.Chart{})
	isOCI := strings.HasPrefix(location.URL, "oci://")
	isHTTP := strings.HasPrefix(location.URL, "http://") || strings.HasPrefix(location.URL, "https://")
	switch count := countTrue(location.URL != "", location.SourceRef != nil, chart.Archive != nil); {
	case count != 1 && member.Chart != nil:
		return errors.New("set exactly one of url, sourceRef and archive")
	case count != 1:
		return errors.New("set exactly one of url and sourceRef")
	case location.URL != "" && !isOCI && member.Chart == nil:
		return errors.New("url must start with oci://; for Git, use sourceRef with a Flux GitRepository")
	case location.URL != "" && !isOCI && !isHTTP:
		return errors.New("url must start with oci://, https:// or http://")
	case isHTTP && chart.Name == "":
		return errors.New("name is required with the URL of an HTTP repository")
	case location.URL == "" && (location.Version != "" || location.SecretRef != nil || location.Insecure):
		return errors.New("version, secretRef and insecure apply only to url")
	case member.Chart != nil && location.SourceRef == nil && location.Path != "":
		return errors.New("path applies only to sourceRef")
	case location.Interval != nil && location.Interval.Duration <= 0:
		return errors.New("interval must be positive")
	}
	return nil
}

func countTrue(conditions ...bool) (count int) {
	for _, condition := range conditions {
		if condition {
			count++
		}
	}
	return count
}

// addPackage stores what was fetched for the member that was added last.
func (s *storedRevision) addPackage(fetched Package, found bool) {
	member := &s.Members[len(s.Members)-1]
	location := LocationOf(&member.Member)
	if location == nil {
		return
	}
	// How and when something is fetched is not content, so an edit of these fields makes no revision.
	location.Interval, location.SecretRef, location.Insecure = nil, nil, false
	if chart := member.Chart; chart != nil {
		chart.ReleaseName, chart.Namespace = cmp.Or(chart.ReleaseName, fetched.Name), cmp.Or(chart.Namespace, s.Namespace)
	}
	if !found {
		return
	}
	member.Package = &storedPackage{Archive: fetched.Archive, ValuesFrom: fetched.ValuesFrom, Emptied: fetched.Emptied}
	if location.URL != "" {
		member.Package.Digest = fetched.Digest
	}
	if s.appendix.Origins == nil {
		s.appendix.Origins = map[string]Origin{}
	}
	s.appendix.Origins[member.Name] = fetched.Origin
}

// Origins returns, by member, the charts and artifacts of the revision. The result must not be modified.
func (r *Revision) Origins() map[string]Origin { return r.stored.appendix.Origins }

// Sources returns the origins for a stack's status, or nil if there are none. Their text comes from outside, and the
// status lists up to a hundred revisions, so both the text and the list are cut short.
func (r *Revision) Sources() *v1alpha1.RevisionSources {
	const maxListed, maxLength = 20, 128
	members := slices.Sorted(maps.Keys(r.Origins()))
	if len(members) == 0 {
		return nil
	}
	sources, fit := &v1alpha1.RevisionSources{}, func(field string) string { return text.Line(field[:min(len(field), maxLength)]) }
	for _, member := range members[:min(len(members), maxListed)] {
		origin := r.Origins()[member]
		sources.Members = append(sources.Members, v1alpha1.MemberSource{
			Member: member, Name: fit(origin.Name), Version: fit(origin.Version), Digest: fit(origin.Digest), Commit: fit(origin.Commit),
		})
	}
	return sources
}

// Pinned returns what the revision has for the chart or artifact that a member of a spec asks for, under any member
// name. The package has no ValuesFrom. objects has those of an artifact, or those that an Emptied one keeps.
func (r *Revision) Pinned(wanted *v1alpha1.Member) (pinned Package, objects []tree.Map, found bool) {
	for _, member := range r.members {
		if member.Package == nil || member.Package.Removal != nil || !equality.Semantic.DeepEqual(addressOf(&member.Member), addressOf(wanted)) {
			continue
		}
		if objects, found = member.decodeObjects(); !found {
			break
		}
		return Package{Origin: r.Origins()[member.Name], Archive: member.Package.Archive, Emptied: member.Package.Emptied}, objects, true
	}
	return Package{}, nil, false
}

// SourceObjectsOf returns the objects that a member was compiled from. A chart has none.
func (r *Revision) SourceObjectsOf(name string) (objects []tree.Map) {
	if member := r.member(name); member != nil {
		objects, _ = member.decodeObjects()
	}
	return objects
}

func (m *compiledMember) decodeObjects() (objects []tree.Map, valid bool) {
	for _, encoded := range m.storedMember.Objects {
		var object tree.Map
		if utiljson.Unmarshal(encoded, &object) != nil {
			return nil, false
		}
		objects = append(objects, object)
	}
	return objects, true
}

// addressOf returns a member with only the fields that say which chart or artifact it has.
func addressOf(member *v1alpha1.Member) (address v1alpha1.Member) {
	from := cmp.Or(LocationOf(member), &v1alpha1.Location{})
	location := v1alpha1.Location{URL: from.URL, Version: from.Version, SourceRef: from.SourceRef, Path: from.Path}
	if chart := member.Chart; chart != nil {
		return v1alpha1.Member{Chart: &v1alpha1.Chart{Location: location, Name: chart.Name, Archive: chart.Archive}}
	}
	return v1alpha1.Member{Artifact: &v1alpha1.Artifact{Location: location}}
}

// size is how many bytes the package adds to a revision.
func (p Package) size() (int64, error) {
	values, err := json.Marshal(p.ValuesFrom)
	if err != nil {
		return 0, fmt.Errorf("valuesFrom: %w", err)
	}
	return int64(len(p.Archive) + len(values)), nil
}
