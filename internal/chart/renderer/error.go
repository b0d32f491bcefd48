package renderer

import "fmt"

// Error is a failure of the input, so the same request fails again. Any other error of a Pool may pass.
type Error struct {
	// File is the path of the file at fault in the chart or the source, if one is known.
	File string
	// Line is zero if it is not known.
	Line    int
	Message string
	// SafeMessage is Message without any text that may come from values or lookups.
	SafeMessage string
	// Executing is true if a template failed while it ran, as with fail, required or a nil pointer.
	Executing bool
}

func (e *Error) Error() string { return e.at(e.Message) }

// Redacted describes the failure of a sensitive render.
func (e *Error) Redacted() string {
	if e.SafeMessage == "" {
		return e.at("the message is hidden, because it may contain a secret value")
	}
	return e.at(e.SafeMessage)
}

func (e *Error) at(message string) string {
	switch {
	case e.File == "":
		return message
	case e.Line == 0:
		return fmt.Sprintf("%s: %s", e.File, message)
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, message)
}

// limitExceeded is a failure whose message has nothing from the input.
func limitExceeded(format string, args ...any) *Error {
	message := fmt.Sprintf(format, args...)
	return &Error{Message: message, SafeMessage: message}
}
