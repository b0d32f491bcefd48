package chartserver

import (
	"net/http"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// Repository is a Helm HTTP repository.
type Repository struct {
	Server
	// entries and files are guarded by the Server's mutex.
	entries map[string][]IndexEntry
	files   map[string][]byte
}

// IndexEntry is one version of a chart in index.yaml.
type IndexEntry struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Digest is the archive's SHA-256, in hex.
	Digest string   `json:"digest,omitempty"`
	URLs   []string `json:"urls"`
}

// NewRepository starts an empty repository. Close it when done.
func NewRepository(options Options) *Repository {
	r := &Repository{entries: map[string][]IndexEntry{}, files: map[string][]byte{}}
	r.start(options, r.serve)
	return r
}

// URL is the repository's URL, as a member's url.
func (r *Repository) URL() string {
	return r.http.URL
}

// PushChart adds or replaces a version, which the index lists with a relative URL. It returns the archive's digest.
func (r *Repository) PushChart(name, version string, archive []byte) string {
	path, digest := chartPath(name, version), Digest(archive)
	r.PushFile(path, archive)
	r.PushEntry(IndexEntry{Name: name, Version: version, Digest: strings.TrimPrefix(digest, "sha256:"), URLs: []string{path}})
	return digest
}

// PushFile serves content at a path that the index doesn't list, as Flux serves an artifact. It returns the URL.
func (r *Repository) PushFile(path string, content []byte) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files["/"+path] = content
	return r.URL() + "/" + path
}

// PushEntry adds or replaces an entry of the index, whatever it points to.
func (r *Repository) PushEntry(entry IndexEntry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries[entry.Name] = append(r.entriesWithout(entry.Name, entry.Version), entry)
}

// Remove deletes a version and its archive.
func (r *Repository) Remove(name, version string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries[name] = r.entriesWithout(name, version)
	delete(r.files, "/"+chartPath(name, version))
}

func (r *Repository) entriesWithout(name, version string) []IndexEntry {
	return slices.DeleteFunc(r.entries[name], func(entry IndexEntry) bool { return entry.Version == version })
}

func chartPath(name, version string) string {
	return "charts/" + name + "-" + version + ".tgz"
}

func (r *Repository) serve(w http.ResponseWriter, request *http.Request) {
	if !r.isPublic() && !r.hasPassword(request) {
		w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
		writeError(w, http.StatusUnauthorized)
		return
	}
	content, found := r.content(request.URL.Path)
	if !found {
		writeError(w, http.StatusNotFound)
		return
	}
	_, _ = w.Write(content)
}

func (r *Repository) content(path string) ([]byte, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if content, found := r.files[path]; found || path != "/index.yaml" {
		return content, found
	}
	index, err := yaml.Marshal(struct {
		APIVersion string                  `json:"apiVersion"`
		Entries    map[string][]IndexEntry `json:"entries"`
	}{"v1", r.entries})
	must(err)
	return index, true
}
