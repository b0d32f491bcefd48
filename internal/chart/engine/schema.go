package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"fedstack.io/fedstack/internal/chart/protocol"
	"fedstack.io/fedstack/internal/util/tree"
)

// schemaURL is the name that Helm gives a schema, which its references are relative to.
const schemaURL = "file:///values.schema.json"

// noLoader reads no file and no URL.
type noLoader struct{}

func (noLoader) Load(url string) (any, error) {
	// Helm lets any value pass for a URN.
	if strings.HasPrefix(url, "urn:") {
		return true, nil
	}
	return nil, errors.New("a $ref may not lead out of the schema")
}

// validate checks merged values against the schemas of a chart and of the subcharts that it still has.
func (l *loadedChart) validate(c *chart.Chart, values tree.Map) error {
	if c.Schema != nil {
		file := c.ChartFullPath() + "/values.schema.json"
		schema, err := l.compile(c.Schema)
		if err != nil {
			return failf(file, "the schema cannot be used: %v", err)
		}
		if err := schema.Validate(values); err != nil {
			return schemaFailure(file, c.Schema, err)
		}
	}
	for _, subchart := range c.Dependencies() {
		if own := tree.Object(values, subchart.Name()); own != nil {
			if err := l.validate(subchart, own); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *loadedChart) compile(source []byte) (*jsonschema.Schema, error) {
	if schema := l.schemas[string(source)]; schema != nil {
		return schema, nil
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(source))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(schemaURL)
	if err != nil {
		return nil, err
	}
	l.schemas[string(source)] = schema
	return schema, nil
}

func schemaFailure(file string, source []byte, err error) error {
	root, isViolation := errors.AsType[*jsonschema.ValidationError](err)
	if !isViolation {
		return err
	}
	printer := message.NewPrinter(language.English)
	var full, safe []string
	for _, violation := range leaves(root) {
		detail := violation.ErrorKind.LocalizedString(printer)
		full = append(full, fmt.Sprintf("at /%s: %s", strings.Join(violation.InstanceLocation, "/"), detail))
		switch violation.ErrorKind.(type) {
		case *kind.Type, *kind.Required, *kind.Enum, *kind.Const, *kind.FalseSchema, *kind.Not:
			// These quote only the schema.
		default:
			detail = "violates " + strings.Join(violation.ErrorKind.KeywordPath(), "/")
		}
		safe = append(safe, fmt.Sprintf("at /%s: %s", safeLocation(violation.InstanceLocation, source), detail))
	}
	// The validator walks maps, and a message that changed with each render would be written again and again.
	slices.Sort(full)
	slices.Sort(safe)
	const summary = "the values do not match the schema: "
	return &protocol.Failure{File: file, Message: summary + strings.Join(full, "; "), SafeMessage: summary + strings.Join(safe, "; ")}
}

func leaves(violation *jsonschema.ValidationError) []*jsonschema.ValidationError {
	if len(violation.Causes) == 0 {
		return []*jsonschema.ValidationError{violation}
	}
	var all []*jsonschema.ValidationError
	for _, cause := range violation.Causes {
		all = append(all, leaves(cause)...)
	}
	return all
}

// safeLocation hides the keys that the schema does not name.
func safeLocation(location []string, source []byte) string {
	safe := slices.Clone(location)
	for i, key := range safe {
		if !bytes.Contains(source, []byte(strconv.Quote(key))) {
			safe[i] = "*"
		}
	}
	return strings.Join(safe, "/")
}
