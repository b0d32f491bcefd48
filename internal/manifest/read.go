// Package manifest reads Kubernetes objects from users' files, as their editors and tools save them.
package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/internal/tree"
)

// The limits are for all that one command reads. Bytes are counted after YAML aliases are expanded.
const (
	MaxBytes   = 128 << 20
	MaxObjects = 20_000
)

var errTooLarge = fmt.Errorf("the input is larger than %d MiB", MaxBytes>>20)

// Document is one object, and the words that say where it came from.
type Document struct {
	Source string
	Object *unstructured.Unstructured
}

// Read reads files, the YAML and JSON files below folders, and for "-" standard input.
func Read(paths []string, stdin io.Reader) ([]Document, error) {
	r := &reader{bytesLeft: MaxBytes}
	for _, root := range paths {
		var err error
		if root == "-" {
			err = r.read("standard input", stdin)
		} else {
			err = r.readPath(root)
		}
		if err != nil {
			return nil, err
		}
	}
	return r.documents, nil
}

type reader struct {
	documents []Document
	bytesLeft int
}

func (r *reader) readPath(root string) error {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return r.readFile(root)
	}
	return fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root, err)
		case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			return nil
		}
		return r.readFile(filepath.Join(root, path))
	})
}

func (r *reader) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.read(path, file)
}

func (r *reader) read(name string, input io.Reader) error {
	// A byte-order mark says which Unicode it is. Without one, the bytes pass as they are.
	decoded := transform.NewReader(input, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	content, err := io.ReadAll(io.LimitReader(decoded, int64(r.bytesLeft)+1))
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case len(content) > r.bytesLeft:
		return fmt.Errorf("%s: %w", name, errTooLarge)
	case !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0:
		return fmt.Errorf("%s: is not text in UTF-8, or in UTF-16 with a byte-order mark", name)
	}
	r.bytesLeft -= len(content)

	// Both YAML and JSON read any line ending alike, but the splitting of documents does not.
	parts, err := split([]byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content))))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for i, part := range parts {
		source := fmt.Sprintf("%s: document %d", name, i+1)
		if err := r.parse(source, part); err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
	}
	return nil
}

// split cuts a stream of JSON values, or else of YAML documents as kubectl does.
func split(content []byte) (parts [][]byte, err error) {
	for decoder := json.NewDecoder(bytes.NewReader(content)); err == nil; {
		var value json.RawMessage
		if err = decoder.Decode(&value); err == nil {
			parts = append(parts, value)
		}
	}
	if errors.Is(err, io.EOF) {
		return parts, nil
	}
	parts = nil
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(content))); ; {
		part, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return parts, nil
		}
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
}

func (r *reader) parse(source string, part []byte) error {
	if !json.Valid(part) {
		growth, err := inspect(part)
		if err != nil {
			return err
		}
		if r.bytesLeft -= growth; r.bytesLeft < 0 {
			return fmt.Errorf("with its aliases expanded, %w", errTooLarge)
		}
		if part, err = yaml.YAMLToJSON(part); err != nil {
			return err
		}
	}
	var value any
	if err := utiljson.Unmarshal(part, &value); err != nil || value == nil {
		return err
	}
	for _, item := range tree.Flatten(value) {
		fields, isObject := item.(tree.Map)
		object := &unstructured.Unstructured{Object: fields}
		switch {
		case !isObject:
			return errors.New("is not a Kubernetes object")
		case object.GetKind() == "" || object.GetAPIVersion() == "":
			return errors.New("needs a kind and an apiVersion")
		case len(r.documents) == MaxObjects:
			return fmt.Errorf("the input has more than %d objects", MaxObjects)
		}
		r.documents = append(r.documents, Document{Source: source, Object: object})
	}
	return nil
}
