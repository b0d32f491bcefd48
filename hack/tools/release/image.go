package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	controller = "fedstack-controller"
	renderer   = "fedstack-renderer"
	agent      = "fedstack-agent"
)

// image writes an OCI layout as a tar file. It has no base image: just the programs, and the roots that
// Mozilla trusts, for clusters whose record has no caBundle.
func (r release) image(target platform) error {
	programs, err := r.executables(target, controller, renderer, agent)
	if err != nil {
		return err
	}
	var roots []byte
	for root := range bundle.Roots() {
		// A PEM file cannot say that a root is trusted only within limits.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	image, err := r.imageOf(target, append([]file{
		{name: "etc/", mode: 0o755}, {name: "etc/ssl/", mode: 0o755}, {name: "etc/ssl/certs/", mode: 0o755},
		{name: "etc/ssl/certs/ca-certificates.crt", content: roots, mode: 0o644},
	}, programs...))
	if err != nil {
		return err
	}
	files, err := r.layoutOf(image, target)
	if err != nil {
		return err
	}
	packed, err := tarOf(files)
	if err != nil {
		return err
	}
	return r.write(fmt.Sprintf("%s_%s_%s.oci.tar", controller, r.version, target.arch), packed)
}

func (r release) imageOf(target platform, files []file) (v1.Image, error) {
	packed, err := tarOf(files)
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: target.os, Architecture: target.arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/" + controller}, User: "65532:65532", Labels: map[string]string{
			"org.opencontainers.image.title": controller, "org.opencontainers.image.version": r.version, "org.opencontainers.image.licenses": "Apache-2.0",
		}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

func (r release) layoutOf(image v1.Image, target platform) (files []file, err error) {
	scratch, err := os.MkdirTemp("", "fedstack-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	written, err := layout.Write(scratch, empty.Index)
	if err == nil {
		err = written.AppendImage(image, layout.WithPlatform(v1.Platform{OS: target.os, Architecture: target.arch}),
			layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": controller + ":" + r.version}))
	}
	if err != nil {
		return nil, err
	}
	err = fs.WalkDir(os.DirFS(scratch), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(scratch, name))
		files = append(files, file{name: name, content: content, mode: 0o644})
		return err
	})
	return files, err
}
