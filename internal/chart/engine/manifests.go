package engine

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"path"
	"strings"

	"fedstack.io/fedstack/internal/chart/protocol"
	"fedstack.io/fedstack/internal/kube/manifest"
)

// buildManifests returns the objects at a path in a source. A directory with a kustomization gives what that builds, and any
// other gives its manifests and what its subdirectories give, as in Flux.
func buildManifests(source []byte, userPath string) (*protocol.Result, error) {
	files, err := new(unpacker).unpack(source)
	if err != nil {
		return nil, err
	}
	root, err := files.locate(userPath)
	if err != nil {
		return nil, err
	}
	var input manifest.Input
	if !files.isDirectory(root) || isKustomization(files, root) {
		err = addManifests(&input, files, root)
	} else {
		err = files.walk(root, func(name, _ string) error { return visitEntry(&input, files, name) })
	}
	if err != nil {
		return nil, err
	}
	documents, err := input.Parse()
	if err != nil {
		return nil, failf("", "%v", err)
	}
	result := &protocol.Result{}
	var size outputSize
	for _, document := range documents {
		object, err := json.Marshal(document.Object.Object)
		if err != nil {
			return nil, err
		}
		if err := size.add(object); err != nil {
			return nil, err
		}
		result.Objects = append(result.Objects, object)
	}
	return result, nil
}

func visitEntry(input *manifest.Input, files tarball, name string) error {
	switch {
	case strings.HasPrefix(path.Base(name), "."):
		// A repository's hidden files configure its tools, as .sops.yaml does.
		return fs.SkipDir
	case isKustomization(files, name):
		if err := addManifests(input, files, name); err != nil {
			return err
		}
		return fs.SkipDir
	case files.isDirectory(name):
		return nil
	case manifest.HasExtension(name), !files[name].mode.IsRegular() && path.Ext(name) == "":
		// The second may be a link to a directory.
		return addManifests(input, files, name)
	}
	return nil
}

// addManifests adds a file, or the output of a directory's kustomization.
func addManifests(input *manifest.Input, files tarball, name string) error {
	read := files.read
	if files.isDirectory(name) {
		read = func(directory string) ([]byte, error) { return kustomize(files, directory) }
	}
	content, err := read(name)
	if err != nil {
		return err
	}
	if err := input.Add(manifest.File{Name: name}, bytes.NewReader(content)); err != nil {
		return failf("", "%v", err)
	}
	return nil
}
