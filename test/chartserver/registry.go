package chartserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// tagsPerPage is small, so that clients have to follow pages.
const tagsPerPage = 3

var repositoryInPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|tags)/[^/]+$`)

// Registry is a read-only OCI registry. Every pull needs a bearer token for its repository, from /token.
// Without a password in the Options, anyone gets one.
type Registry struct {
	Server
	store http.Handler
	// scopes holds each token's scopes. It is guarded by the Server's mutex.
	scopes map[string][]string
}

// Layer is one layer of a manifest.
type Layer struct {
	MediaType string
	Content   []byte
}

// NewRegistry starts an empty registry. Close it when done. Without TLS, members need insecure: true.
func NewRegistry(options Options) *Registry {
	r := &Registry{store: registry.New(registry.Logger(log.New(io.Discard, "", 0))), scopes: map[string][]string{}}
	r.start(options, r.serve)
	return r
}

// URL returns the URL of a repository such as "charts/web", as a member's url.
func (r *Registry) URL(repository string) string {
	return strings.TrimSuffix("oci://"+r.Host()+"/"+repository, "/")
}

// PushChart adds or replaces a version as helm push does, and returns the manifest's digest.
func (r *Registry) PushChart(repository, version string, archive []byte) string {
	config := fmt.Appendf(nil, `{"name":%q,"version":%q}`, repository[strings.LastIndex(repository, "/")+1:], version)
	return r.Push(repository, version, map[string]string{ocispec.AnnotationVersion: version},
		Layer{"application/vnd.cncf.helm.config.v1+json", config},
		Layer{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", archive})
}

// PushArtifact adds or replaces a tag as flux push artifact does, and returns the manifest's digest.
// The revision is that of the source, such as "main@sha1:HEX". It may be empty.
func (r *Registry) PushArtifact(repository, tag string, tarball []byte, revision string) string {
	annotations := map[string]string{}
	if revision != "" {
		annotations[ocispec.AnnotationRevision] = revision
	}
	return r.Push(repository, tag, annotations,
		Layer{"application/vnd.cncf.flux.config.v1+json", []byte("{}")},
		Layer{"application/vnd.cncf.flux.content.v1.tar+gzip", tarball})
}

// Push adds or replaces a tag with any manifest, and returns the manifest's digest.
func (r *Registry) Push(repository, tag string, annotations map[string]string, config Layer, layers ...Layer) string {
	manifest := ocispec.Manifest{MediaType: ocispec.MediaTypeImageManifest, Config: r.pushBlob(repository, config), Annotations: annotations}
	manifest.SchemaVersion = 2
	for _, layer := range layers {
		manifest.Layers = append(manifest.Layers, r.pushBlob(repository, layer))
	}
	encoded, err := json.Marshal(manifest)
	must(err)
	r.write(http.MethodPut, manifestPath(repository, tag), manifest.MediaType, encoded)
	return Digest(encoded)
}

// Remove deletes a version, a tag or a digest. A manifest whose tag is gone can still be pulled by its digest.
func (r *Registry) Remove(repository, reference string) {
	r.write(http.MethodDelete, manifestPath(repository, reference), "", nil)
}

// ExpireTokens makes every token that was handed out invalid.
func (r *Registry) ExpireTokens() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.scopes)
}

func manifestPath(repository, reference string) string {
	return "/v2/" + repository + "/manifests/" + strings.ReplaceAll(reference, "+", "_")
}

func (r *Registry) pushBlob(repository string, layer Layer) ocispec.Descriptor {
	descriptor := ocispec.Descriptor{MediaType: layer.MediaType, Digest: digest.FromBytes(layer.Content), Size: int64(len(layer.Content))}
	r.write(http.MethodPost, "/v2/"+repository+"/blobs/uploads/?digest="+descriptor.Digest.String(), "application/octet-stream", layer.Content)
	return descriptor
}

// write goes straight to the store, so that it is not counted and works during an outage.
func (r *Registry) write(method, path, contentType string, body []byte) {
	request := httptest.NewRequestWithContext(context.Background(), method, path, bytes.NewReader(body))
	request.Header.Set("Content-Type", contentType)
	response := httptest.NewRecorder()
	r.store.ServeHTTP(response, request)
	if response.Code >= http.StatusMultipleChoices {
		panic(fmt.Sprintf("%s %s: %d %s", method, path, response.Code, response.Body))
	}
}

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path == "/token" {
		r.serveToken(w, request)
		return
	}
	challenge := fmt.Sprintf(`Bearer realm="%s/token",service="chartserver"`, r.http.URL)
	scope := ""
	if match := repositoryInPath.FindStringSubmatch(request.URL.Path); match != nil {
		scope = "repository:" + match[1] + ":pull"
		challenge += fmt.Sprintf(",scope=%q", scope)
	}
	switch {
	case !r.hasToken(request, scope):
		w.Header().Set("WWW-Authenticate", challenge)
		writeError(w, http.StatusUnauthorized)
	case request.Method != http.MethodGet && request.Method != http.MethodHead:
		writeError(w, http.StatusMethodNotAllowed)
	case strings.HasSuffix(request.URL.Path, "/tags/list"):
		r.serveTags(w, request)
	default:
		r.store.ServeHTTP(w, request)
	}
}

func (r *Registry) serveToken(w http.ResponseWriter, request *http.Request) {
	if !r.isPublic() && !r.hasPassword(request) {
		writeError(w, http.StatusUnauthorized)
		return
	}
	token := rand.Text()
	r.mu.Lock()
	// The empty scope is that of /v2/ itself.
	r.scopes[token] = append([]string{""}, request.URL.Query()["scope"]...)
	r.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"token":%q,"expires_in":300}`, token)
}

func (r *Registry) hasToken(request *http.Request, scope string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.scopes[strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")], scope)
}

// serveTags adds pages, which the store doesn't link.
func (r *Registry) serveTags(w http.ResponseWriter, request *http.Request) {
	all := httptest.NewRecorder()
	r.store.ServeHTTP(all, httptest.NewRequestWithContext(request.Context(), http.MethodGet, request.URL.Path, nil))
	if all.Code != http.StatusOK {
		writeError(w, all.Code)
		return
	}
	var list struct {
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	}
	must(json.Unmarshal(all.Body.Bytes(), &list))
	slices.Sort(list.Tags)
	last := request.URL.Query().Get("last")
	list.Tags = slices.DeleteFunc(list.Tags, func(tag string) bool { return tag <= last })
	if len(list.Tags) > tagsPerPage {
		list.Tags = list.Tags[:tagsPerPage]
		w.Header().Set("Link", fmt.Sprintf(`<%s?last=%s>; rel="next"`, request.URL.Path, url.QueryEscape(list.Tags[tagsPerPage-1])))
	}
	page, err := json.Marshal(list)
	must(err)
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(page)
}
