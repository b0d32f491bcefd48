package engine

import (
	"errors"
	"fmt"

	"fedstack.io/fedstack/internal/chart/protocol"
	"fedstack.io/fedstack/internal/util/text"
)

// failf returns a failure whose message has nothing from values or lookups. The file may be empty.
func failf(file, format string, args ...any) *protocol.Failure {
	message := fmt.Sprintf(format, args...)
	return &protocol.Failure{File: file, Message: message, SafeMessage: message}
}

// asFailure makes an error fit for a status. One of unknown origin gets no safe message.
func asFailure(err error) *protocol.Failure {
	failure, known := errors.AsType[*protocol.Failure](err)
	if !known {
		failure = &protocol.Failure{Message: err.Error()}
	}
	return &protocol.Failure{
		File:        text.Line(failure.File),
		Line:        failure.Line,
		Message:     text.Line(failure.Message),
		SafeMessage: text.Line(failure.SafeMessage),
		Executing:   failure.Executing,
	}
}
