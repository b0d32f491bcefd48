package chartfiles

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"fedstack.io/fedstack/internal/chart/protocol"
)

const (
	// entryBytes is what any file counts, so that the number of files is limited too.
	entryBytes = 512
	// maxSubchartDepth stops a packaged chart that contains itself.
	maxSubchartDepth = 20
)

// Files is the content of a chart, by slash-separated paths from the chart's root. A packaged subchart is unpacked: its
// files are below its own path, as in charts/db-1.0.0.tgz/Chart.yaml.
type Files map[string][]byte

// Reader collects the files of one chart under one limit.
type Reader struct {
	// Files has what has been read, even after an error.
	Files               Files
	maxBytes, usedBytes int64
}

// NewReader returns a Reader for a chart that may have maxBytes with its subcharts.
func NewReader(maxBytes int64) *Reader { return &Reader{Files: Files{}, maxBytes: maxBytes} }

// Unpack returns the files of a packaged chart, under the renderer's limit.
func Unpack(archive []byte) (Files, error) {
	r := NewReader(protocol.MaxUnpackedBytes)
	return r.Files, r.AddArchive("", bytes.NewReader(archive))
}

// AddArchive adds the files of a packaged chart below a directory.
func (r *Reader) AddArchive(directory string, archive io.Reader) error {
	decompressed, err := gzip.NewReader(archive)
	if err != nil {
		return errors.New("it is not a packaged chart, which is a gzipped tar file")
	}
	entries := tar.NewReader(decompressed)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// The checksum comes after the last entry.
			if _, err = io.CopyN(io.Discard, decompressed, r.maxBytes); errors.Is(err, io.EOF) {
				return nil
			}
		}
		if err != nil {
			return fmt.Errorf("the packaged chart is damaged: %w", err)
		}
		if header == nil {
			return r.tooLarge()
		}
		// The first step is the chart's folder, whatever it is called.
		_, name, _ := strings.Cut(strings.TrimPrefix(strings.ReplaceAll(header.Name, `\`, "/"), "./"), "/")
		switch {
		// macOS's tar writes a file's extended attributes as a second file.
		case header.Typeflag != tar.TypeReg, strings.HasPrefix(path.Base(header.Name), "._"):
			err = r.count(entryBytes)
		case !filepath.IsLocal(name):
			err = fmt.Errorf("%s is outside the chart's folder: package the chart with helm package", header.Name)
		default:
			err = r.Add(path.Join(directory, name), entries)
		}
		if err != nil {
			return err
		}
	}
}

// Add adds one file, and unpacks it if it is a packaged subchart.
func (r *Reader) Add(name string, reader io.Reader) error {
	if isPackagedSubchart(name) {
		if strings.Count(name, ".tgz/") > maxSubchartDepth {
			return errors.New("its subcharts are nested too deeply")
		}
		if err := r.AddArchive(name, reader); err != nil {
			return fmt.Errorf("%s: %w", path.Base(name), err)
		}
		return nil
	}
	content, err := io.ReadAll(io.LimitReader(reader, r.maxBytes-r.usedBytes+1))
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	r.Files[name] = bytes.TrimPrefix(content, []byte("\ufeff"))
	return r.count(int64(len(content)) + entryBytes)
}

func (r *Reader) count(size int64) error {
	if r.usedBytes += size; r.usedBytes > r.maxBytes {
		return r.tooLarge()
	}
	return nil
}

func (r *Reader) tooLarge() error {
	return fmt.Errorf("the chart is larger than %d MiB: list what it does not need in .helmignore", r.maxBytes>>20)
}

// isPackagedSubchart is true for charts/x.tgz, also in a subchart.
func isPackagedSubchart(name string) bool {
	steps := strings.Split(name, "/")
	for i, step := range steps {
		if i%2 == 0 && step != "charts" || i%2 == 1 && isHiddenSubchart(step) {
			return false
		}
	}
	return len(steps)%2 == 0 && path.Ext(name) == ".tgz"
}

// isHiddenSubchart is true for an entry of charts/ that Helm does not load.
func isHiddenSubchart(entry string) bool {
	return strings.HasPrefix(entry, "_") || strings.HasPrefix(entry, ".")
}

// subcharts returns the files of each chart in charts/, by its entry there.
func (f Files) subcharts() map[string]Files {
	all := map[string]Files{}
	for name, content := range f {
		steps := strings.SplitN(name, "/", 3)
		if len(steps) < 3 || steps[0] != "charts" || isHiddenSubchart(steps[1]) {
			continue
		}
		if all[steps[1]] == nil {
			all[steps[1]] = Files{}
		}
		all[steps[1]][steps[2]] = content
	}
	return all
}

// Pack returns a packaged chart that depends on nothing but the names and the content of the files.
func (f Files) Pack(folder string) []byte {
	var archive bytes.Buffer
	// The writers write to memory, so they cannot fail.
	compressor := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressor)
	entries := f.withPackagedSubcharts()
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		_ = writer.WriteHeader(&tar.Header{Name: folder + "/" + name, Mode: 0o644, Size: int64(len(entries[name]))})
		_, _ = writer.Write(entries[name])
	}
	_ = writer.Close()
	_ = compressor.Close()
	return archive.Bytes()
}

// withPackagedSubcharts packs again the subcharts that were packaged.
func (f Files) withPackagedSubcharts() Files {
	entries := maps.Clone(f)
	for entry, subchart := range f.subcharts() {
		directory := "charts/" + entry
		maps.DeleteFunc(entries, func(name string, _ []byte) bool { return strings.HasPrefix(name, directory+"/") })
		if isPackagedSubchart(directory) {
			entries[directory] = subchart.Pack(strings.TrimSuffix(entry, ".tgz"))
			continue
		}
		for name, content := range subchart.withPackagedSubcharts() {
			entries[directory+"/"+name] = content
		}
	}
	return entries
}

// Equal reports whether two charts have the same files.
func (f Files) Equal(other Files) bool { return maps.EqualFunc(f, other, bytes.Equal) }
