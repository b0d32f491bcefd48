package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"fedstack.io/fedstack/internal/util/text"
)

const (
	mediaTypeHelmConfig = "application/vnd.cncf.helm.config.v1+json"
	mediaTypeHelmChart  = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	// Helm used this before 3.7.
	mediaTypeOldHelmChart = "application/tar+gzip"
	mediaTypeFluxContent  = "application/vnd.cncf.flux.content.v1.tar+gzip"

	maxManifest = 4 * mebibyte
	maxTagPages = 2000
	maxCommit   = 200
)

// kind is what a member expects to find in a registry.
type kind string

const (
	kindChart    kind = "chart"
	kindArtifact kind = "artifact"
)

// ociReference is the path of an oci:// URL.
type ociReference struct {
	repository, tag string
	digest          digest.Digest
}

func parseOCIReference(source location) (ociReference, error) {
	name, pinned, hasDigest := strings.Cut(strings.Join(source.segments, "/"), "@")
	repository, tag, hasTag := strings.Cut(name, ":")
	reference := ociReference{repository: repository, tag: tagOf(tag), digest: digest.Digest(pinned)}
	switch {
	case source.query != "":
		return ociReference{}, invalid("%s must not have a query", source)
	case registry.Reference{Repository: repository}.ValidateRepository() != nil:
		return ociReference{}, invalid("%s does not name a repository: it must be oci://HOST/PATH, with the path in lower case", source)
	case hasTag && !isTag(reference.tag):
		return ociReference{}, invalid("the tag of %s is not valid. Put a range in version", source)
	case hasDigest && reference.digest.Validate() != nil:
		return ociReference{}, invalid("the digest of %s is not valid", source)
	}
	return reference, nil
}

func isTag(tag string) bool {
	return registry.Reference{Reference: tag}.ValidateReferenceAsTag() == nil
}

// tagOf spells a version as a tag, which cannot have a plus sign.
func tagOf(version string) string {
	return strings.ReplaceAll(version, "+", "_")
}

// versionOf is the reverse of tagOf. A tag that is no version stays as it is.
func versionOf(tag string) string {
	version := strings.ReplaceAll(tag, "_", "+")
	if _, err := parseFullVersion(version); err != nil {
		return tag
	}
	return version
}

// ociRepository is a session's view of one repository of a registry.
type ociRepository struct {
	*session
	remote *remote.Repository
}

func (s *session) fromRegistry(ctx context.Context, expected kind) (Result, error) {
	reference, err := parseOCIReference(s.source)
	if err != nil {
		return Result{}, err
	}
	r := s.openRepository(reference.repository)
	version := s.request.Version
	switch {
	case version != "" && reference.tag != "" && tagOf(version) != reference.tag:
		return Result{}, invalid("%s has a tag, so version must not be set", s.source)
	case reference.digest != "":
		// The digest decides, as in an image's name.
	case reference.tag != "" || (version == "" && expected == kindArtifact):
		reference.tag = cmp.Or(reference.tag, "latest")
		reference.digest, err = r.resolveTag(ctx, reference.tag)
	default:
		reference.tag, reference.digest, err = r.resolveVersion(ctx, version)
	}
	if err != nil {
		return Result{}, err
	}
	found, err := r.pull(ctx, reference.digest, expected)
	return Result{Version: versionOf(reference.tag), Digest: reference.digest.String(), Commit: found.commit, Archive: found.content}, err
}

func (s *session) openRepository(name string) ociRepository {
	access := s.transport.access
	if access.server.host == dockerHubAPI && !strings.Contains(name, "/") {
		name = "library/" + name
	}
	return ociRepository{session: s, remote: &remote.Repository{
		Reference:        registry.Reference{Registry: access.server.authority(), Repository: name},
		PlainHTTP:        access.server.scheme == schemeHTTP,
		MaxMetadataBytes: maxManifest,
		Client: &auth.Client{
			Client: s.transport.client(),
			Cache:  s.tokens,
			Credential: auth.StaticCredential(access.server.authority(),
				auth.Credential{Username: access.login.username, Password: access.login.password, RefreshToken: access.login.identityToken}),
			// The transport guards addresses, by the tenant's policy and as they are dialled.
			BlockedRealmPrefixes: []netip.Prefix{},
		},
	}}
}

// resolveVersion lists tags only if it must, since that can take many requests, or be forbidden.
func (r ociRepository) resolveVersion(ctx context.Context, wanted string) (string, digest.Digest, error) {
	_, notFull := parseFullVersion(wanted)
	_, notRange := semver.NewConstraint(cmp.Or(wanted, "*"))
	if notRange != nil && !isTag(tagOf(wanted)) {
		return "", "", invalid("version %q is not a tag or a semver range", wanted)
	}
	if notFull == nil || notRange != nil {
		found, err := r.resolveTag(ctx, tagOf(wanted))
		// 1.2.3 also matches the tags v1.2.3 and 1.2.3_build.
		if !isNotFound(err) || notRange != nil {
			return tagOf(wanted), found, err
		}
	}
	versions, err := r.listVersions(ctx)
	if err != nil {
		return "", "", err
	}
	chosen, err := chooseVersion(versions, wanted, parseFullVersion)
	if err != nil {
		return "", "", err
	}
	if chosen < 0 {
		return "", "", noVersion(r.source.String(), wanted)
	}
	tag := tagOf(versions[chosen])
	found, err := r.resolveTag(ctx, tag)
	return tag, found, err
}

func (r ociRepository) listVersions(ctx context.Context) ([]string, error) {
	return resource[[]string]{cache: r.fetcher.tagLists, name: r.remote.Reference.Repository, load: func([]string) ([]string, error) {
		var versions []string
		pages, size := 0, 0
		err := r.remote.Tags(ctx, "", func(tags []string) error {
			for _, tag := range tags {
				// Signatures can be most of the tags.
				if isTag(tag) && !strings.HasPrefix(tag, "sha256-") {
					versions = append(versions, versionOf(tag))
					size += sizeOfStrings([]string{tag})
				}
			}
			if pages++; pages > maxTagPages || size > tagCacheSize {
				return unusable("%s has too many tags to search. Name an exact version", r.source)
			}
			return nil
		})
		return versions, r.explain("the list of tags", err)
	}}.get(ctx, r.session)
}

// resolveTag sends a HEAD request, which registries don't count as a pull.
func (r ociRepository) resolveTag(ctx context.Context, tag string) (digest.Digest, error) {
	return resource[digest.Digest]{cache: r.fetcher.tags, name: r.remote.Reference.Repository + ":" + tag, load: func(digest.Digest) (digest.Digest, error) {
		descriptor, err := r.remote.Resolve(ctx, tag)
		return descriptor.Digest, r.explain("tag "+tag, err)
	}}.get(ctx, r.session)
}

func (r ociRepository) pull(ctx context.Context, pinned digest.Digest, expected kind) (archive, error) {
	name := fmt.Sprintf("%s %s@%s", expected, r.remote.Reference.Repository, pinned)
	return resource[archive]{cache: r.fetcher.archives, name: name, immutable: true, load: func(archive) (archive, error) {
		manifest, err := r.readManifest(ctx, pinned)
		if err != nil {
			return archive{}, r.explain("manifest "+pinned.String(), err)
		}
		layer, err := chooseLayer(manifest, expected)
		if err != nil {
			return archive{}, unusable("%s %v", r.source, err)
		}
		if layer.Size > maxDownload {
			return archive{}, tooLarge(r.source.String())
		}
		tarball, err := content.FetchAll(ctx, r.remote.Blobs(), layer)
		if err != nil {
			return archive{}, r.explain("the "+string(expected), err)
		}
		if !isGzip(tarball) {
			return archive{}, unusable("the content of %s is not a gzipped tarball", r.source)
		}
		commit := text.Line(manifest.Annotations[ocispec.AnnotationRevision])
		return archive{content: tarball, commit: strings.ToValidUTF8(commit[:min(len(commit), maxCommit)], "")}, nil
	}}.get(ctx, r.session)
}

func (r ociRepository) readManifest(ctx context.Context, pinned digest.Digest) (ocispec.Manifest, error) {
	var manifest ocispec.Manifest
	descriptor, reader, err := r.remote.FetchReference(ctx, pinned.String())
	if err != nil {
		return manifest, err
	}
	defer reader.Close()
	if descriptor.Size > maxManifest {
		return manifest, unusable("the manifest of %s is larger than the limit of %d MiB", r.source, maxManifest/mebibyte)
	}
	encoded, err := content.ReadAll(reader, ocispec.Descriptor{Digest: pinned, Size: descriptor.Size})
	if err != nil {
		return manifest, err
	}
	err = json.Unmarshal(encoded, &manifest)
	return manifest, err
}

// chooseLayer's error continues a sentence that starts with the source.
func chooseLayer(manifest ocispec.Manifest, expected kind) (ocispec.Descriptor, error) {
	find := func(mediaType string) int {
		return slices.IndexFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return layer.MediaType == mediaType })
	}
	chart := find(mediaTypeHelmChart)
	if chart < 0 && manifest.Config.MediaType == mediaTypeHelmConfig {
		chart = find(mediaTypeOldHelmChart)
	}
	switch {
	case len(manifest.Layers) == 0:
		return ocispec.Descriptor{}, errors.New("has no layers. An image index is not a chart or an artifact")
	case expected == kindChart && chart < 0:
		return ocispec.Descriptor{}, errors.New("is not a Helm chart. For manifests or a kustomization, use artifact")
	case expected == kindChart:
		return manifest.Layers[chart], nil
	case chart >= 0:
		return ocispec.Descriptor{}, errors.New("is a Helm chart. Use chart in place of artifact")
	}
	// Like Flux, take the first layer of an artifact that another tool made.
	return manifest.Layers[max(find(mediaTypeFluxContent), 0)], nil
}

// explain replaces an error of oras-go.
func (r ociRepository) explain(what string, err error) error {
	if own := ownError(err); own != nil || err == nil {
		return own
	}
	if response, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return r.transport.statusError(what, response.StatusCode)
	}
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		return r.transport.statusError(what, http.StatusNotFound)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return r.transport.statusError(what, http.StatusUnauthorized)
	case errors.Is(err, content.ErrMismatchedDigest), errors.Is(err, content.ErrTrailingData):
		return unusable("%s from %s does not match its digest", what, r.source)
	}
	return unusable("cannot get %s from %s: the answer is malformed, or its token service is not safe to use", what, r.source)
}
