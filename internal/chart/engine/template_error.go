package engine

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"

	"fedstack.io/fedstack/internal/chart/protocol"
)

// Helm flattens a template's error to text, so that is all there is to go by. If the text ever changes, these patterns stop
// matching, and more is hidden rather than less.
var (
	// verdictPattern matches a syntax error, and a call of fail or required.
	verdictPattern = regexp.MustCompile(`(?s)^(parse|execution) error at \((.+?):(\d+)(?::\d+)?\): (.*)`)
	// framePattern matches one of the nested calls that led to any other error.
	framePattern = regexp.MustCompile(`(?m)(?:^|template: )([^\n:]+):(\d+):\d+(?::|\n)\s+executing "[^"\n]*" at <(.*?)>:\s+`)
	// typeErrorPattern matches the messages that name only types, fields and functions.
	typeErrorPattern = regexp.MustCompile(`^(nil pointer evaluating|can't evaluate field|wrong type for value;|invalid value;|wrong number of args for) [\w .;:*{}\[\]]+$`)
	callErrorPattern = regexp.MustCompile(`^error calling \w+`)
	missingPattern   = regexp.MustCompile(`no template ("[^"]*") associated with template`)
)

const hidden = "(the message is hidden, because it may contain a secret value)"

// templateSources has the text of each template, by the name that Helm's errors use.
type templateSources map[string][]byte

func (s templateSources) contain(text string) bool {
	for _, source := range s {
		if bytes.Contains(source, []byte(text)) {
			return true
		}
	}
	return false
}

// templateFailure finds the file and line in an error of Helm's engine, and what of it cannot come from values or lookups.
func templateFailure(err error, c *chart.Chart) *protocol.Failure {
	sources := templateSources{}
	for _, enabled := range withSubcharts(c) {
		for _, file := range enabled.Templates {
			sources[path.Join(enabled.ChartFullPath(), file.Name)] = file.Data
		}
	}
	message := err.Error()
	if match := verdictPattern.FindStringSubmatch(message); match != nil && sources[match[2]] != nil {
		line, _ := strconv.Atoi(match[3])
		failure := &protocol.Failure{File: match[2], Line: line, Message: match[4], Executing: match[1] == "execution"}
		if match[1] == "parse" || sources.contain(strconv.Quote(failure.Message)) || sources.contain("`"+failure.Message+"`") {
			failure.SafeMessage = failure.Message
		}
		return failure
	}
	return callFailure(message, sources)
}

// callFailure reports the innermost call in the chart's own files, and names the template that led to it.
func callFailure(message string, sources templateSources) *protocol.Failure {
	failure := &protocol.Failure{Message: message, Executing: true}
	var outermost, action, detail string
	for _, indexes := range framePattern.FindAllStringSubmatchIndex(message, -1) {
		group := func(n int) string { return message[indexes[2*n]:indexes[2*n+1]] }
		if sources[group(1)] == nil {
			continue
		}
		failure.File, action, detail = group(1), group(3), strings.TrimSpace(message[indexes[1]:])
		failure.Line, _ = strconv.Atoi(group(2))
		if outermost == "" {
			outermost = failure.File + ":" + group(2)
		}
	}
	if failure.File == "" {
		return failure
	}
	caller := ""
	if outermost != fmt.Sprintf("%s:%d", failure.File, failure.Line) {
		caller = "called from " + outermost + ": "
	}
	detail, safeDetail := explain(detail, sources)
	failure.Message = fmt.Sprintf("%sat <%s>: %s", caller, action, detail)
	failure.SafeMessage = caller + safeDetail
	if sources.contain(action) {
		failure.SafeMessage = fmt.Sprintf("%sat <%s>: %s", caller, action, safeDetail)
	}
	return failure
}

// explain returns what went wrong in a call, in full and without any text that may come from values or lookups.
func explain(detail string, sources templateSources) (full, safe string) {
	const tooDeep = "the templates include each other more deeply than the limit of 1000"
	missing := missingPattern.FindStringSubmatch(detail)
	switch {
	case strings.HasSuffix(detail, errTooManyLookups.Error()):
		return errTooManyLookups.Error(), errTooManyLookups.Error()
	case strings.Contains(detail, "rendering template has a nested reference name"):
		return tooDeep, tooDeep
	case missing != nil && sources.contain(missing[1]):
		undefined := "no template is named " + missing[1]
		return undefined, undefined
	case typeErrorPattern.MatchString(detail):
		return detail, detail
	}
	return detail, strings.TrimSpace(callErrorPattern.FindString(detail) + " " + hidden)
}
