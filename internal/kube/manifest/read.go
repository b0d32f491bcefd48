package manifest

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/core/plan"
)

// These limits apply to a whole Input: all the files of one command, or all the bundles of one stack. Bytes are counted
// after gzip and YAML aliases are expanded.
const (
	MaxBytes   = plan.MaxBytes
	MaxObjects = plan.MaxObjects
)

const (
	// maxRawDocuments leaves room for the empty documents that generators such as Helm emit.
	maxRawDocuments = 2 * MaxObjects

	gzipMagic = "\x1f\x8b"
)

var (
	errTooLarge       = fmt.Errorf("the input is larger than %d MiB", MaxBytes>>20)
	errTooManyObjects = fmt.Errorf("the input has more than %d objects", MaxObjects)

	// YAML and JSON parsers accept every line ending, but the splitting of a stream into documents does not.
	lineEndingNormalizer = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// Document is one object, and where it came from.
type Document struct {
	// Source names the file and the position in it, for error messages.
	Source string
	// Group is the Group of the File.
	Group  string
	Object *unstructured.Unstructured
}

// File describes one stream of documents.
type File struct {
	// Name is what error messages call the file.
	Name string
	// Group is copied to each Document, so that the caller can tell which of its files an object came from.
	Group string
	// Secret keeps the file's content out of error messages.
	Secret bool
}

// Input collects files under one set of limits. Nothing is parsed until all are added, so that an input that is
// too large is refused quickly. The zero value is ready to use.
type Input struct {
	rawDocuments []rawDocument
	totalBytes   int
}

// Read returns the objects in some paths. A path is a file, a directory that is searched recursively for YAML and JSON
// files, or "-" for stdin.
func Read(paths []string, stdin io.Reader) ([]Document, error) {
	var input Input
	if err := input.AddPaths(paths, stdin); err != nil {
		return nil, err
	}
	return input.Parse()
}

// AddPaths adds paths of the kinds that Read accepts.
func (in *Input) AddPaths(paths []string, stdin io.Reader) error {
	for _, path := range paths {
		if err := in.addPath(path, stdin); err != nil {
			return err
		}
	}
	return nil
}

func (in *Input) addPath(path string, stdin io.Reader) error {
	if path == "-" {
		return in.Add(File{Name: "standard input"}, stdin)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return in.addDirectory(path)
	}
	return in.addFile(path)
}

// addDirectory skips hidden directories, such as .git.
func (in *Input) addDirectory(root string) error {
	return fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root, err)
		case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() || !HasExtension(path):
			return nil
		}
		return in.addFile(filepath.Join(root, path))
	})
}

// HasExtension reports whether a file in a directory is read as a manifest.
func HasExtension(path string) bool {
	extension := strings.ToLower(filepath.Ext(strings.TrimSuffix(path, ".gz")))
	return extension == ".yaml" || extension == ".yml" || extension == ".json"
}

func (in *Input) addFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return in.Add(File{Name: path}, file)
}

// Add adds one file, which may be gzipped.
func (in *Input) Add(file File, reader io.Reader) error {
	content, err := in.readText(reader)
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name, err)
	}
	documents, err := splitDocuments([]byte(lineEndingNormalizer.Replace(string(content))))
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name, redactParseError(err, file, content))
	}
	for i, document := range documents {
		in.rawDocuments = append(in.rawDocuments, rawDocument{file: file, number: i + 1, content: document})
	}
	if len(in.rawDocuments) > maxRawDocuments {
		return fmt.Errorf("%s: %w", file.Name, errTooManyObjects)
	}
	return nil
}

// readText returns a file's content decompressed and in UTF-8, and counts it against MaxBytes.
func (in *Input) readText(reader io.Reader) ([]byte, error) {
	reader, err := decompressIfGzip(reader)
	if err != nil {
		return nil, fmt.Errorf("is not a valid gzip file: %w", err)
	}
	// A byte-order mark selects the encoding. Without one, the bytes pass through unchanged.
	decoded := transform.NewReader(reader, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	content, err := io.ReadAll(io.LimitReader(decoded, int64(MaxBytes-in.totalBytes)+1))
	in.totalBytes += len(content)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot be read completely: %w", err)
	case in.totalBytes > MaxBytes:
		return nil, errTooLarge
	case !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0:
		return nil, errors.New("is not a text file in a supported encoding: save it as UTF-8, or as UTF-16 with a byte-order mark")
	}
	return content, nil
}

func decompressIfGzip(reader io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(reader)
	if magic, _ := buffered.Peek(len(gzipMagic)); string(magic) == gzipMagic {
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}
