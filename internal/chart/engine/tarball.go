package engine

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"fedstack.io/fedstack/internal/chart/protocol"
)

// tarBlockBytes is the least that an entry takes, so that endless empty entries reach the limit too.
const tarBlockBytes = 512

// tarball has the entries of an archive by their cleaned paths, with all their directories. The root is ".".
type tarball map[string]tarEntry

type tarEntry struct {
	mode    fs.FileMode
	content []byte
}

// unpacker counts the bytes of all the archives of one request.
type unpacker struct{ bytes int64 }

// countingReader stops a stream whose headers alone are endless.
type countingReader struct {
	io.Reader
	bytes int64
}

func (r *countingReader) Read(buffer []byte) (int, error) {
	if r.bytes > 2*protocol.MaxUnpackedBytes {
		return 0, errUnpacksTooLarge
	}
	n, err := r.Reader.Read(buffer)
	r.bytes += int64(n)
	return n, err
}

var errUnpacksTooLarge = failf("", "the archive unpacks to more than the limit of %s", protocol.MiB(protocol.MaxUnpackedBytes))

func (u *unpacker) unpack(archive []byte) (tarball, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, unreadableArchive(err)
	}
	files := tarball{".": {mode: fs.ModeDir}}
	reader := tar.NewReader(&countingReader{Reader: unzipped})
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, unreadableArchive(err)
		}
		u.bytes += tarBlockBytes + min(header.Size, protocol.MaxUnpackedBytes)
		if u.bytes > protocol.MaxUnpackedBytes {
			return nil, errUnpacksTooLarge
		}
		name := path.Clean(strings.ReplaceAll(header.Name, `\`, "/"))
		if header.Typeflag == tar.TypeXGlobalHeader || name == "." || name == "/" {
			continue
		}
		if leavesRoot(name) || path.IsAbs(name) {
			return nil, failf("", "the archive has an entry outside its root: %q", header.Name)
		}
		entry := tarEntry{mode: header.FileInfo().Mode().Type()}
		if header.Typeflag == tar.TypeLink {
			entry.mode = fs.ModeSymlink
		}
		if entry.mode.IsRegular() {
			entry.content = make([]byte, header.Size)
			if _, err := io.ReadFull(reader, entry.content); err != nil {
				return nil, unreadableArchive(err)
			}
		}
		files[name] = entry
		for directory := path.Dir(name); !files.isDirectory(directory); directory = path.Dir(directory) {
			files[directory] = tarEntry{mode: fs.ModeDir}
		}
	}
}

func unreadableArchive(err error) error {
	if errors.Is(err, errUnpacksTooLarge) {
		return err
	}
	return failf("", "the archive is not a complete gzipped tar file: %v", err)
}

func leavesRoot(cleaned string) bool { return cleaned == ".." || strings.HasPrefix(cleaned, "../") }

// locate cleans a user's path, and checks that it exists.
func (t tarball) locate(userPath string) (string, error) {
	name := path.Clean(strings.TrimLeft(userPath, "/"))
	if leavesRoot(name) {
		return "", failf("", "the path %q leads out of the source", userPath)
	}
	if !t.has(name) {
		return "", failf("", "the path %q does not exist in the source", userPath)
	}
	return name, nil
}

func (t tarball) has(name string) bool {
	_, found := t[name]
	return found
}

func (t tarball) isDirectory(name string) bool { return t[name].mode.IsDir() }

// read refuses a link, because skipping it would silently leave objects out.
func (t tarball) read(name string) ([]byte, error) {
	if !t[name].mode.IsRegular() {
		return nil, failf(name, "is not a regular file, and links are not followed")
	}
	return t[name].content, nil
}

// walk visits what is below a directory, in the order of the paths. As in fs.WalkDir, fs.SkipDir skips a directory.
func (t tarball) walk(directory string, visit func(name, relative string) error) error {
	prefix := strings.TrimPrefix(directory+"/", "./")
	skipped := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(t)) {
		relative, isBelow := strings.CutPrefix(name, prefix)
		if !isBelow || name == "." {
			continue
		}
		if skipped[path.Dir(name)] {
			skipped[name] = true
			continue
		}
		err := visit(name, relative)
		skipped[name] = errors.Is(err, fs.SkipDir)
		if err != nil && !skipped[name] {
			return err
		}
	}
	return nil
}
