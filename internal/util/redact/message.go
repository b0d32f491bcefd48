package redact

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Placeholder replaces whatever has been redacted.
const Placeholder = "[redacted]"

const (
	// maxMessageSize is more than a status shows. It bounds the cost of searching a large Secret.
	maxMessageSize = 2 << 10
	// A shorter value is redacted only as a whole word, because redacting it inside other words would give it away.
	minSubstringLength = 4
	// A word that shares this many bytes in a row with a value is taken to quote it.
	minOverlap = 6
	// A longer word is taken to be encoded data.
	maxWordLength = 24
)

var (
	quotedPattern         = regexp.MustCompile(`"(\\.|[^"\\])*"`)
	wordPattern           = regexp.MustCompile(regexp.QuoteMeta(Placeholder) + `|[\pL\pN]+`)
	placeholderRunPattern = regexp.MustCompile(regexp.QuoteMeta(Placeholder) + `([^\pL\pN\[]{0,3}` + regexp.QuoteMeta(Placeholder) + `)*=*`)

	// The API server prints a mistyped field in Go's syntax, and a refused value in JSON's.
	mistypedFieldPattern = regexp.MustCompile(`(?m)(expected \w+), got .*$|(unknown type|element \d+: associative list).*$`)
	refusedValuePattern  = regexp.MustCompile(`((?:Invalid|Unsupported|Duplicate) value: )("(\\.|[^"\\])*"|[\[{].*?[\]}](: |$))`)
	// The text after this match was written by an admission webhook or policy, or quotes its response.
	admissionPattern = regexp.MustCompile(`denied (the )?request:?|failed calling webhook "[^"]*":`)
	plainWordPattern = regexp.MustCompile(`^(\p{Lu}?\p{Ll}{2,})+$|^\p{Lu}{2,5}$|^[aAI]$|^\d{1,3}$`)
	byteListPattern  = regexp.MustCompile(`\b(0x)?[0-9a-fA-F]{2,3}([ ,:]+(0x)?[0-9a-fA-F]{2,3}\b){2,}`)
)

var schemaWords = []string{"secret", "secrets", "metadata", "name", "namespace", "labels", "annotations", "data", "type", "immutable", "v1"}

// Quoted redacts everything that is in double quotes.
func Quoted(message string) string {
	return quotedPattern.ReplaceAllLiteralString(message, Placeholder)
}

// Message redacts the content of a Secret from an API server's message. It takes several versions of the Secret, any of
// which may be nil.
//
// It finds parts of values as well as whole ones. A webhook may encode what it quotes in any way, so only plain words
// are kept of a webhook's text.
func Message(message string, secrets ...*unstructured.Unstructured) string {
	return contentOf(secrets).redactMessage(message)
}

func (c *secretContent) redactMessage(message string) string {
	message = mistypedFieldPattern.ReplaceAllString(message, "$1$2")
	message = refusedValuePattern.ReplaceAllString(message, "${1}"+Placeholder+"$4")
	for _, value := range c.values {
		// A value that is a single word is left to redactWords, which does not cut into longer words.
		if len(value) >= minSubstringLength && wordPattern.FindString(value) != value && !c.names.Has(value) {
			message = strings.ReplaceAll(message, value, Placeholder)
		}
	}
	if len(message) > maxMessageSize {
		message = strings.ToValidUTF8(message[:maxMessageSize], "")
	}

	var fromWebhook string
	if match := admissionPattern.FindStringIndex(message); match != nil {
		message, fromWebhook = message[:match[1]], byteListPattern.ReplaceAllLiteralString(message[match[1]:], Placeholder)
	}
	message = c.redactWords(message, false) + c.redactWords(fromWebhook, true)
	return placeholderRunPattern.ReplaceAllLiteralString(message, Placeholder)
}
