package multicluster

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"sigs.k8s.io/yaml"
)

// These are the values of --output that all three commands have.
const (
	FormatJSON = "json"
	FormatYAML = "yaml"
)

var colorSequence = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// isHarmless is false for what could move the cursor, send the terminal a command, or reorder the text around it.
func isHarmless(r rune) bool { return r == '\t' || unicode.IsGraphic(r) }

// escapeLine keeps a line's spacing and its length, unlike text.Line, because those matter in a log. It drops colors,
// and shows any other control character as Go would write it.
func escapeLine(line string) string {
	line = strings.ToValidUTF8(line, string(unicode.ReplacementChar))
	if !strings.ContainsFunc(line, func(r rune) bool { return !isHarmless(r) }) {
		return line
	}
	var escaped strings.Builder
	for _, r := range colorSequence.ReplaceAllLiteralString(line, "") {
		if isHarmless(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return escaped.String()
}

// writeDocument writes YAML, or JSON. In a stream, that is one line of JSON, or YAML after a separator.
func writeDocument[T any](out io.Writer, format string, value T, inStream bool) error {
	encode := json.Marshal
	if !inStream {
		encode = func(value any) ([]byte, error) { return json.MarshalIndent(value, "", "  ") }
	}
	encoded, err := encode(value)
	if err != nil {
		return err
	}
	document := escapeJSON(string(encoded)) + "\n"
	if format == FormatYAML {
		if encoded, err = yaml.Marshal(value); err != nil {
			return err
		}
		if document = string(encoded); inStream {
			document = "---\n" + document
		}
	}
	_, err = io.WriteString(out, document)
	return err
}

// escapeJSON escapes the control characters that JSON allows in a string, which does not change its value.
func escapeJSON(encoded string) string {
	var escaped strings.Builder
	escaped.Grow(len(encoded))
	for _, r := range encoded {
		if r == '\n' || isHarmless(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}
