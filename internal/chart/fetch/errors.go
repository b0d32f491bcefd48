package fetch

import (
	"errors"
	"fmt"
	"time"

	"fedstack.io/fedstack/internal/util/text"
)

// RefusedError says that the Policy forbids a fetch. The caller says how to allow it.
type RefusedError struct {
	// URL is the source, without its query.
	URL string
	// LeadsTo is set if the source is allowed, but a redirect, an index entry or a token realm is not. It has only
	// a scheme, a host and a port.
	LeadsTo string
}

func (e *RefusedError) Error() string {
	if e.LeadsTo == "" {
		return e.URL + " is not an allowed source"
	}
	return fmt.Sprintf("%s leads to a URL at %s, which is not an allowed source and is not known to have a public address", e.URL, e.LeadsTo)
}

// InvalidError says that the request is wrong, so that repeating it cannot help.
type InvalidError struct {
	Message string
}

func (e *InvalidError) Error() string { return e.Message }

func invalid(format string, arguments ...any) error {
	return &InvalidError{Message: text.Line(fmt.Sprintf(format, arguments...))}
}

// UnavailableError says that a server could not be reached, or answered 429 or 5xx.
type UnavailableError struct {
	// Message stays the same for as long as the server fails in the same way.
	Message string
	// RetryAfter is how long calls will fail like this without asking the server. It is positive.
	RetryAfter time.Duration
}

func (e *UnavailableError) Error() string { return e.Message }

// responseError is an answer that cannot be used. It quotes nothing of that answer.
type responseError struct {
	message  string
	notFound bool
}

func (e *responseError) Error() string { return e.message }

func unusable(format string, arguments ...any) error {
	return &responseError{message: text.Line(fmt.Sprintf(format, arguments...))}
}

func notFound(format string, arguments ...any) error {
	return &responseError{message: text.Line(fmt.Sprintf(format, arguments...)), notFound: true}
}

func isNotFound(err error) bool {
	failure, ok := errors.AsType[*responseError](err)
	return ok && failure.notFound
}

func tooLarge(what string) error {
	return unusable("%s is larger than the limit of %d MiB", what, maxDownload/mebibyte)
}

// ownError finds an error of this package in err, or returns nil. What net/http and oras-go wrap around it has
// whole URLs, and their own errors quote answers, so neither is ever returned.
func ownError(err error) error {
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		return refused
	}
	if unavailable, ok := errors.AsType[*UnavailableError](err); ok {
		return unavailable
	}
	if failure, ok := errors.AsType[*responseError](err); ok {
		return failure
	}
	return nil
}
