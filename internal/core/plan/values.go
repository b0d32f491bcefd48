package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/scheduler"
)

// A per-cluster value is written as $(fedstack.cluster.name) or $(fedstack.cluster.labels.KEY), and an input as
// $(fedstack.inputs.NAME). A second dollar sign in front escapes either.
const (
	valuePrefix          = "$(fedstack."
	clusterNameReference = valuePrefix + "cluster.name)"
	clusterLabelPrefix   = valuePrefix + "cluster.labels."
	inputPrefix          = valuePrefix + "inputs."
)

// valueReference also matches escaped and malformed references, so that the latter can be reported.
var valueReference = regexp.MustCompile(`\$?\$\(fedstack\.[-\w./]*\)?`)

// labelKeyOf returns the key of the label that a reference names, and false if it names none.
func labelKeyOf(reference string) (key string, isLabel bool) {
	return argumentOf(reference, clusterLabelPrefix)
}

func argumentOf(reference, prefix string) (argument string, found bool) {
	argument, hasPrefix := strings.CutPrefix(reference, prefix)
	argument, closed := strings.CutSuffix(argument, ")")
	return argument, hasPrefix && closed && argument != ""
}

// scanValueReferences validates the per-cluster values in some JSON, and adds the labels they use to labelKeys.
func scanValueReferences(encoded []byte, labelKeys sets.Set[string]) error {
	for _, match := range valueReference.FindAll(encoded, -1) {
		reference := string(match)
		if key, isLabel := labelKeyOf(reference); isLabel {
			labelKeys.Insert(key)
		} else if _, isInput := inputNameOf(reference); !isInput && reference != clusterNameReference && !strings.HasPrefix(reference, "$$") {
			// The reference may be part of a Secret, so it is not quoted.
			return fmt.Errorf("a per-cluster value must be %s or %sKEY), and an input %sNAME); write $%s for the literal text",
				clusterNameReference, clusterLabelPrefix, inputPrefix, valuePrefix)
		}
	}
	return nil
}

// substituteValues replaces the per-cluster values in an object, and reports whether there were any. It works on
// the JSON text, which is safe only because cluster names and label values have no character that JSON escapes. So it
// leaves inputs as they are. See substitution for those.
func substituteValues(encoded []byte, cluster scheduler.Cluster) (result []byte, substituted bool, err error) {
	if !bytes.Contains(encoded, []byte(valuePrefix)) {
		return encoded, false, nil
	}
	result = valueReference.ReplaceAllFunc(encoded, func(match []byte) []byte {
		if bytes.HasPrefix(match, []byte(inputPrefix)) {
			return match
		}
		value, valueErr := clusterValueOf(string(match), cluster)
		err = cmp.Or(err, valueErr)
		return []byte(value)
	})
	return result, true, err
}

// clusterValueOf returns what a per-cluster value, or an escaped reference, stands for.
func clusterValueOf(reference string, cluster scheduler.Cluster) (string, error) {
	if strings.HasPrefix(reference, "$$") {
		return reference[1:], nil
	}
	key, isLabel := labelKeyOf(reference)
	if !isLabel && cluster.Name == anyCluster {
		return "", errNeedsClusterName
	}
	if !isLabel {
		return cluster.Name, nil
	}
	value, found := cluster.Labels[key]
	if !found {
		return "", fmt.Errorf("cluster %s has no label %s", cluster.Name, key)
	}
	return value, nil
}

// EscapeValues escapes everything in some JSON that would be read as a per-cluster value.
func EscapeValues(encoded []byte) []byte {
	return bytes.ReplaceAll(encoded, []byte(valuePrefix), []byte("$"+valuePrefix))
}
