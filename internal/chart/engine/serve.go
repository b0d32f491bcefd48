// Package engine is the inside of fedstack-renderer, and the only package that imports Helm. It works in memory, on one
// request at a time, and changes settings of the whole process, so no other program may import it.
package engine

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"

	"fedstack.io/fedstack/internal/chart/protocol"
)

// spentBytes is how much memory a process may keep between requests. Above it, a new process is the cheaper way to free it.
const spentBytes = 128 << 20

var errAborted = errors.New("the parent ended the render")

// server answers the parent's requests.
type server struct {
	encoder *gob.Encoder
	decoder *gob.Decoder
	charts  chartCache
}

// Serve answers requests on standard input and output, and ends the process when the input closes.
func Serve(memoryLimit uint64) error {
	if err := confine(memoryLimit); err != nil {
		return err
	}
	// Reading all the time is what notices the parent's death while a template loops.
	input, forward := io.Pipe()
	go func() {
		_, _ = io.Copy(forward, os.Stdin)
		os.Exit(0)
	}()
	// Nothing that a library prints may get into the protocol.
	output := os.Stdout
	os.Stdout = os.Stderr
	if _, err := output.WriteString(protocol.Greeting); err != nil {
		return err
	}
	s := &server{encoder: gob.NewEncoder(output), decoder: gob.NewDecoder(bufio.NewReader(input))}
	for {
		var request protocol.Request
		if err := s.decoder.Decode(&request); err != nil {
			return err
		}
		stopWatching := watchMemory(memoryLimit)
		result, err := s.handle(&request)
		stopWatching()
		if err != nil {
			result = &protocol.Result{Failure: asFailure(err)}
		}
		// Kustomize keeps a kustomization's OpenAPI schema in a global variable.
		result.Spent = request.Operation == protocol.BuildManifests || memoryInUse() > min(spentBytes, memoryLimit/2)
		if err := s.encoder.Encode(&protocol.Message{Result: result}); err != nil {
			return err
		}
	}
}

func (s *server) handle(request *protocol.Request) (result *protocol.Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the input caused a panic: %v", cause)
		}
	}()
	if chart := s.charts.get(request.InputDigest); chart != nil && request.Operation == protocol.RenderChart {
		return chart.render(&request.Release, s.lookup)
	}
	input, err := s.ask(&protocol.Message{WantsInput: true})
	if err != nil {
		return nil, err
	}
	switch request.Operation {
	case protocol.RenderChart:
		chart, err := loadChart(input)
		if err != nil {
			return nil, err
		}
		s.charts.add(request.InputDigest, chart)
		return chart.render(&request.Release, s.lookup)
	case protocol.LoadChart:
		return findChart(input, request.Path)
	case protocol.BuildManifests:
		return buildManifests(input, request.Path)
	case protocol.ReadIndex:
		return readIndex(input)
	}
	return nil, fmt.Errorf("unknown operation %q", request.Operation)
}

func (s *server) lookup(question protocol.Lookup) ([]byte, error) {
	return s.ask(&protocol.Message{Lookup: &question})
}

func (s *server) ask(question *protocol.Message) ([]byte, error) {
	if err := s.encoder.Encode(question); err != nil {
		return nil, err
	}
	var answer protocol.Answer
	if err := s.decoder.Decode(&answer); err != nil {
		return nil, err
	}
	if answer.Abort {
		return nil, errAborted
	}
	return answer.Content, nil
}
