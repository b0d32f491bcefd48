package plan

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
)

// These are the reasons of the warnings about what looks like a per-cluster value, but is applied as it is written.
const (
	ReasonReferenceInBase64   = "ReferenceInBase64"
	ReasonReferenceMisspelled = "ReferenceMisspelled"
)

// misspelledReference matches the forms that other tools have for variables.
var misspelledReference = regexp.MustCompile(`(\$\{ *|\{\{ *\.?|\$\( +)fedstack\.(cluster|inputs)\.`)

// unreplacedValueWarnings names fields and never quotes them, because they may be secret.
func (r *Revision) unreplacedValueWarnings() (warnings []v1alpha1.Warning) {
	check := func(member, subject string, root tree.Pointer, encoded []byte) {
		inBase64, misspelled := findUnreplacedValues(root, encoded)
		if len(inBase64) > 0 {
			warnings = append(warnings, v1alpha1.Warning{Reason: ReasonReferenceInBase64, Member: member, Message: fmt.Sprintf(
				"%s: a $(fedstack.…) reference inside base64 is not replaced, in %s: write it as plain text, such as in a Secret's stringData", subject, text.List(inBase64))})
		}
		if len(misspelled) > 0 {
			warnings = append(warnings, v1alpha1.Warning{Reason: ReasonReferenceMisspelled, Member: member, Message: fmt.Sprintf(
				"%s: a reference is not replaced, in %s: write it as %s or %sKEY), or an input as %sNAME)", subject, text.List(misspelled), clusterNameReference, clusterLabelPrefix, inputPrefix)})
		}
	}
	checkOverrides := func(member, field string, overrides []v1alpha1.Override) {
		for i, override := range overrides {
			for _, patch := range override.ClusterOverrides {
				if patch.Value != nil {
					check(member, fmt.Sprintf("%s[%d]", field, i), tree.ParsePointer(patch.Path), patch.Value.Raw)
				}
			}
		}
	}
	checkOverrides("", "spec.overrides", r.stored.Overrides)
	for _, member := range r.members {
		checkOverrides(member.Name, "overrides", member.Overrides)
		if member.Chart != nil {
			check(member.Name, "chart.values", nil, encodeValues(member.chart.values))
			continue
		}
		// The contents will not do: they have a Secret's stringData in base64, although its references are replaced.
		for i, encoded := range member.Objects {
			check(member.Name, IDOf(member.contents[i].Object).String(), nil, encoded)
		}
	}
	return warnings
}

// findUnreplacedValues returns the sorted paths of the strings in some JSON that have each mistake.
func findUnreplacedValues(root tree.Pointer, encoded []byte) (inBase64, misspelled []string) {
	var decoded any
	if json.Unmarshal(encoded, &decoded) != nil {
		return nil, nil
	}
	walkStrings(slices.Clip(root), decoded, func(path []string, value string) {
		switch {
		case strings.Contains(value, "fedstack.") && misspelledReference.MatchString(value):
			misspelled = append(misspelled, strings.Join(path, "."))
		case hasReferenceInBase64(value):
			inBase64 = append(inBase64, strings.Join(path, "."))
		}
	})
	slices.Sort(inBase64)
	slices.Sort(misspelled)
	return inBase64, misspelled
}

func hasReferenceInBase64(value string) bool {
	if len(value) < len(inputPrefix) || strings.ContainsAny(value, " .:-") {
		return false
	}
	decoded, err := base64.StdEncoding.DecodeString(value)
	if err != nil {
		return false
	}
	// An escaped reference is not meant to be replaced.
	return bytes.Count(decoded, []byte(valuePrefix)) > bytes.Count(decoded, []byte("$"+valuePrefix))
}

// walkStrings visits the strings in a decoded JSON value. A path is valid only during the visit.
func walkStrings(path []string, value any, visit func(path []string, value string)) {
	switch typed := value.(type) {
	case string:
		visit(path, typed)
	case tree.Map:
		for key, child := range typed {
			walkStrings(append(path, key), child, visit)
		}
	case []any:
		for i, child := range typed {
			walkStrings(append(path, strconv.Itoa(i)), child, visit)
		}
	}
}
