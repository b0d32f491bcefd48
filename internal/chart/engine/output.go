package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/internal/chart/protocol"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/util/tree"
)

var (
	errOutputTooLarge = failf("", "the output is larger than the limit of %s", protocol.MiB(protocol.MaxOutputBytes))
	errTooManyObjects = failf("", "the output has more than the limit of %d objects", manifest.MaxObjects)
	errNotAnObject    = errors.New("is not a Kubernetes object with an apiVersion and a kind")

	yamlErrorPattern = regexp.MustCompile(`(?s)^yaml: line (\d+): (.*)`)
	// syntaxErrorPattern matches the parser's messages that quote nothing from the input.
	syntaxErrorPattern = regexp.MustCompile(`^(did not find|could not find|found|mapping|block) [^"]*$`)
)

// parsedOutputs has the objects of rendered templates, by their text.
type parsedOutputs map[string][]json.RawMessage

// outputSize holds the objects of one result to the limits.
type outputSize struct{ objects, bytes int }

func (s *outputSize) add(objects ...json.RawMessage) error {
	s.objects += len(objects)
	for _, object := range objects {
		s.bytes += len(object)
	}
	switch {
	case s.objects > manifest.MaxObjects:
		return errTooManyObjects
	case s.bytes > protocol.MaxOutputBytes:
		return errOutputTooLarge
	}
	return nil
}

// parseOutput turns rendered templates into objects. It splits and parses as Helm does, which forgives more than kubectl.
func (l *loadedChart) parseOutput(files map[string]string, crds []json.RawMessage) ([]json.RawMessage, error) {
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	textBytes := 0
	for _, content := range files {
		textBytes += len(content)
	}
	if textBytes > protocol.MaxOutputBytes {
		return nil, errOutputTooLarge
	}
	var size outputSize
	if err := size.add(crds...); err != nil {
		return nil, err
	}
	var all []json.RawMessage
	parsed := parsedOutputs{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		output := files[name]
		objects, known := l.outputs[output]
		if !known {
			var err error
			if objects, err = parseFile(name, output, size); err != nil {
				return nil, err
			}
		}
		if err := size.add(objects...); err != nil {
			return nil, err
		}
		parsed[output] = objects
		all = append(all, objects...)
	}
	l.outputs = parsed
	return all, nil
}

// parseFile stops as soon as the file would take a result of the given size over a limit.
func parseFile(name, output string, size outputSize) ([]json.RawMessage, error) {
	documents := releaseutil.SplitManifests(output)
	keys := slices.Collect(maps.Keys(documents))
	sort.Sort(releaseutil.BySplitManifestsOrder(keys))
	var all []json.RawMessage
	for _, key := range keys {
		objects, err := parseDocument(documents[key])
		if err != nil {
			return nil, documentFailure(name, output, documents[key], err)
		}
		if err := size.add(objects...); err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

func parseDocument(document string) ([]json.RawMessage, error) {
	// Helm ends each document with a line break, which becomes part of a block scalar at its end.
	content, err := yaml.YAMLToJSON([]byte(document + "\n"))
	if err != nil {
		return nil, err
	}
	var value any
	if err := utiljson.Unmarshal(content, &value); err != nil || value == nil {
		return nil, err
	}
	var objects []json.RawMessage
	for _, item := range tree.Flatten(value) {
		fields, _ := item.(tree.Map)
		if tree.String(fields, "apiVersion") == "" || tree.String(fields, "kind") == "" {
			return nil, errNotAnObject
		}
		object, err := json.Marshal(fields)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// documentFailure gives a line of the template's output. Nothing maps that back to a line of its source.
func documentFailure(file, output, document string, err error) error {
	before, _, _ := strings.Cut(output, document)
	line := 1 + strings.Count(before, "\n")
	if errors.Is(err, errNotAnObject) {
		return failf(file, "the document at line %d of its output %v", line, err)
	}
	detail := err.Error()
	if match := yamlErrorPattern.FindStringSubmatch(detail); match != nil {
		within, _ := strconv.Atoi(match[1])
		line, detail = line+within-1, match[2]
	}
	summary := fmt.Sprintf("its output is not valid YAML at line %d", line)
	if syntaxErrorPattern.MatchString(detail) {
		return failf(file, "%s: %s", summary, detail)
	}
	return &protocol.Failure{File: file, Message: summary + ": " + detail, SafeMessage: summary}
}
