package engine

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"path"

	"helm.sh/helm/v4/pkg/ignore"

	"fedstack.io/fedstack/internal/chart/protocol"
)

// findChart returns the chart at a path in a source: a directory, a packaged chart in the source, or the source itself.
func findChart(source []byte, userPath string) (*protocol.Result, error) {
	files, err := new(unpacker).unpack(source)
	if err != nil {
		return nil, err
	}
	name, err := files.locate(userPath)
	if err != nil {
		return nil, err
	}
	result := &protocol.Result{}
	archive := source
	switch {
	case files.has(path.Join(name, "Chart.yaml")):
		archive, err = packageChart(files, name)
		result.Archive = archive
	case !files.isDirectory(name):
		archive, err = files.read(name)
		result.Archive = archive
	case name != ".":
		err = failf(name, "the directory has no Chart.yaml")
	}
	if err != nil {
		return nil, err
	}
	loaded, err := loadChart(archive)
	if err != nil {
		return nil, err
	}
	result.ChartName, result.ChartVersion = loaded.pristine.Name(), loaded.pristine.Metadata.Version
	return result, nil
}

// packageChart archives a directory, less what its .helmignore names. Only the files' relative paths and contents affect the
// result, so a commit that changes other files of the source leaves the chart's digest as it is.
func packageChart(files tarball, directory string) ([]byte, error) {
	rules := ignore.Empty()
	if name := path.Join(directory, ignore.HelmIgnore); files.has(name) {
		var err error
		if rules, err = ignore.Parse(bytes.NewReader(files[name].content)); err != nil {
			return nil, failf(name, "%v", err)
		}
	}
	rules.AddDefaults()

	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zipper)
	err := files.walk(directory, func(name, relative string) error {
		header := &tar.Header{Name: "chart/" + relative, Typeflag: tar.TypeReg, Mode: 0o644}
		if files.isDirectory(name) {
			header.Typeflag = tar.TypeDir
		}
		if rules.Ignore(relative, header.FileInfo()) {
			return fs.SkipDir
		}
		if files.isDirectory(name) {
			return nil
		}
		content, err := files.read(name)
		if err != nil {
			return err
		}
		header.Size = int64(len(content))
		if err := writer.WriteHeader(header); err != nil {
			return err
		}
		_, err = writer.Write(content)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = errors.Join(writer.Close(), zipper.Close())
	return archive.Bytes(), err
}
