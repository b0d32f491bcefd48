// Package chartserver serves charts and artifacts to tests, on loopback: from an OCI registry with token
// authentication, and from a Helm HTTP repository. Both count their requests, and fail when told to.
package chartserver

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// Package returns a gzipped tarball of the files, under the names given. Equal files give equal bytes.
// In a packaged chart, every name starts with the chart's folder, as in "web/Chart.yaml".
func Package(files map[string]string) []byte {
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	tarball := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(tarball.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}))
		_, err := tarball.Write([]byte(files[name]))
		must(err)
	}
	must(tarball.Close())
	must(compressed.Close())
	return archive.Bytes()
}

// Chart packages files that are named from the chart's root, as in "templates/service.yaml".
// It adds a Chart.yaml unless there is one.
func Chart(name, version string, files map[string]string) []byte {
	packaged := map[string]string{name + "/Chart.yaml": fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %q\n", name, version)}
	for path, content := range files {
		packaged[name+"/"+path] = content
	}
	return Package(packaged)
}

// Digest returns the digest of content, as "sha256:HEX".
func Digest(content []byte) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(content))
}

// must is for work in memory, which fails only if a test is written wrongly.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
