// Package text shortens and formats names and messages. It does no I/O.
package text

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const (
	// MaxMessage is the longest status message, in bytes. Fifty such messages fit in a status, and one fits in an
	// Event.
	MaxMessage = 768

	namesShown = 3
	hashLength = 20
	ellipsis   = "…"
)

// Hash returns a short hexadecimal digest. It is part of stored names and annotations, so it must never change.
func Hash(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])[:hashLength]
}

// Fit returns name if it has at most limit bytes. Otherwise it truncates it, and appends a hash of the whole name.
func Fit(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	return strings.TrimRight(name[:limit-hashLength-1], ".-") + "-" + Hash([]byte(name))
}

// Line makes a message safe to show in a table or a terminal: one line, with no control
// characters, of at most MaxMessage bytes.
func Line(message string) string {
	message = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(message, "?"), func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsPrint(r)
	}), " ")
	return Shorten(message, MaxMessage)
}

// Shorten cuts a message to at most limit bytes, including the ellipsis that then ends it.
func Shorten(message string, limit int) string {
	if len(message) <= limit {
		return message
	}
	return strings.ToValidUTF8(message[:limit-len(ellipsis)], "") + ellipsis
}

// List joins the first few names and counts the rest, as in "a, b, c and 2 more".
func List(names []string) string {
	if len(names) <= namesShown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:namesShown], ", "), len(names)-namesShown)
}

// Count returns a number with a noun that has a regular plural, as in "1 cluster" or "2 clusters".
func Count(number int, noun string) string {
	if number != 1 {
		noun += "s"
	}
	return strconv.Itoa(number) + " " + noun
}
