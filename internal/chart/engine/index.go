package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"fedstack.io/fedstack/internal/chart/protocol"
)

// indexPieceBytes is how much of an index is parsed at once. The parser needs some thirty times the size of its input.
const indexPieceBytes = 256 << 10

var linePattern = regexp.MustCompile(`line \d+`)

type indexFile struct {
	APIVersion string                           `json:"apiVersion" yaml:"apiVersion"`
	Entries    map[string][]protocol.IndexEntry `json:"entries"    yaml:"entries"`
}

// readIndex quotes nothing in its errors, because the content may be any page that a URL led to.
func readIndex(content []byte) (*protocol.Result, error) {
	content = bytes.TrimPrefix(content, []byte("\xef\xbb\xbf"))
	var index indexFile
	var err error
	if json.Valid(content) {
		// Decoding goes on after a value of the wrong type, and one bad entry should not hide the others.
		_ = json.Unmarshal(content, &index)
	} else if index, err = parseIndexPieces(splitIndex(content)); err != nil {
		// An alias or a quoted string may reach across pieces.
		index, err = parseIndexPieces([][]byte{content})
	}
	if err != nil {
		if line := linePattern.FindString(err.Error()); line != "" {
			return nil, failf("", "the index is not valid YAML at %s", line)
		}
		return nil, failf("", "the index is not valid YAML")
	}
	if index.APIVersion == "" && len(index.Entries) == 0 {
		return nil, failf("", "the file is not the index of a chart repository: it has no apiVersion and no entries")
	}
	for name, versions := range index.Entries {
		index.Entries[name] = slices.DeleteFunc(versions, func(entry protocol.IndexEntry) bool { return entry.Version == "" })
	}
	return &protocol.Result{Index: index.Entries}, nil
}

func parseIndexPieces(pieces [][]byte) (indexFile, error) {
	index := indexFile{Entries: map[string][]protocol.IndexEntry{}}
	for _, piece := range pieces {
		var part indexFile
		err := yaml.Unmarshal(piece, &part)
		if _, onlyWrongTypes := errors.AsType[*yaml.TypeError](err); err != nil && !onlyWrongTypes {
			return indexFile{}, err
		}
		if part.APIVersion != "" {
			index.APIVersion = part.APIVersion
		}
		for name, versions := range part.Entries {
			index.Entries[name] = append(index.Entries[name], versions...)
		}
	}
	return index, nil
}

// splitIndex cuts an index in block style between the versions of its charts. Each piece is an index of its own.
func splitIndex(content []byte) [][]byte {
	var (
		pieces                  [][]byte
		piece, chartLine        []byte
		inEntries               bool
		chartIndent, itemIndent int
	)
	cutIfFull := func(header []byte) {
		if len(piece) >= indexPieceBytes {
			pieces = append(pieces, piece)
			piece = append([]byte("entries:\n"), header...)
		}
	}
	for line := range bytes.Lines(content) {
		trimmed := bytes.TrimSpace(line)
		indent := len(line) - len(bytes.TrimLeft(line, " "))
		isItem := bytes.HasPrefix(trimmed, []byte("- ")) || string(trimmed) == "-"
		switch {
		case len(trimmed) == 0 || trimmed[0] == '#':
		case indent == 0:
			inEntries, chartIndent = string(trimmed) == "entries:", 0
		case !inEntries:
		case !isItem && (chartIndent == 0 || indent == chartIndent):
			cutIfFull(nil)
			chartLine, chartIndent, itemIndent = line, indent, 0
		case isItem && itemIndent == 0:
			itemIndent = indent
		case isItem && indent == itemIndent:
			cutIfFull(chartLine)
		}
		piece = append(piece, line...)
	}
	return append(pieces, piece)
}
