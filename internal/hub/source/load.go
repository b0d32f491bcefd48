package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"time"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fedstack.io/fedstack/internal/chart/fetch"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/tree"
)

var (
	errOffline       = errors.New("it is not fetched by this command")
	errStackTooLarge = fmt.Errorf("the stack's charts and artifacts are larger than the limit of %d MiB", plan.MaxBytes>>20)
)

// content is a chart or an artifact that is ready to be compiled. It is immutable.
type content struct {
	plan.Origin
	archive []byte
	objects []tree.Map
	// emptied is true if the artifact gives no objects, and objects has those that it had.
	emptied bool
	// size is in bytes. It is zero for a pin, which was within the stack's limits.
	size int
}

// badContentError means that what a source has cannot be used, so that a pin must not hide it.
type badContentError struct{ message string }

func (e *badContentError) Error() string { return e.message }

func isBadContent(err error) bool { return errors.As(err, new(*badContentError)) }

// rendererError is a failure of the renderer itself, which may pass.
type rendererError struct{ error }

func (e rendererError) Unwrap() error { return e.error }

// loadRequest asks for the current content of one member's location.
type loadRequest struct {
	namespace string
	member    *packageMember
	policy    fetch.Policy
	confined  bool
	// maxAge is how old another stack's lookup may be, to count for this one.
	maxAge time.Duration
	// known is returned if the location still has it. It may be nil.
	known *content
}

// load blocks until it has fetched a package, and the renderer has checked or built it.
func (l *Loader) load(ctx context.Context, request loadRequest) (*content, error) {
	switch {
	case request.member.archive != nil:
		return l.unpack(ctx, request, joinArchive(request.member), plan.Origin{})
	case l.Fetcher == nil:
		return nil, errOffline
	case request.member.location.SourceRef != nil:
		return l.loadFromFlux(ctx, request)
	}
	return l.loadFromURL(ctx, request)
}

func joinArchive(member *packageMember) (archive []byte) {
	for _, object := range member.archive {
		for _, piece := range FilesIn(object) {
			archive = append(archive, piece...)
		}
	}
	return archive
}

func (l *Loader) loadFromFlux(ctx context.Context, request loadRequest) (loaded *content, err error) {
	source := request.member.flux
	if request.confined && source.belongsElsewhere(request.namespace) {
		return nil, errForeignArtifact
	}
	origin := plan.Origin{SourceDigest: source.digest}
	// The revision of a HelmChart is the chart's version.
	if request.member.location.SourceRef.Kind != helmChartKind {
		origin.Commit = source.revision
	}
	err = l.slots.run(ctx, request.namespace, source.url, func() error {
		archive, err := l.Fetcher.Download(ctx, request.namespace, source.url, source.digest)
		if err == nil {
			loaded, err = l.unpack(ctx, request, archive, origin)
		}
		return err
	})
	return loaded, err
}

func (l *Loader) loadFromURL(ctx context.Context, request loadRequest) (loaded *content, err error) {
	member, location := request.member, request.member.location
	get, query := l.Fetcher.Artifact, fetch.Request{
		Tenant: request.namespace, URL: location.URL, Version: location.Version, Insecure: location.Insecure, Policy: request.policy, MaxAge: request.maxAge,
	}
	if member.Chart != nil {
		get, query.Name = l.Fetcher.Chart, member.Chart.Name
	}
	if member.secret != nil {
		if query.Credentials, err = fetch.ParseCredentials(maps.Collect(FilesIn(member.secret))); err != nil {
			return nil, fmt.Errorf("secretRef %s: %w", member.secret.GetName(), err)
		}
	}
	err = l.slots.run(ctx, request.namespace, location.URL, func() error {
		result, err := get(ctx, query)
		switch {
		case err != nil:
		case request.known != nil && request.known.Digest == result.Digest:
			loaded = request.known
		default:
			loaded, err = l.unpack(ctx, request, result.Archive, plan.Origin{Version: result.Version, Digest: result.Digest, Commit: result.Commit})
		}
		return err
	})
	return loaded, err
}

// unpack has the renderer check a chart or build an artifact. It completes what is known of the origin.
func (l *Loader) unpack(ctx context.Context, request loadRequest, archive []byte, origin plan.Origin) (*content, error) {
	member := request.member
	source := renderer.SourceRequest{Tenant: request.namespace, Archive: archive, Path: member.location.Path}
	if member.Chart != nil {
		chart, err := l.Renderer.LoadChart(ctx, source)
		if err != nil {
			return nil, classifyRendererError(err, member)
		}
		origin.Name = chart.Name
		if origin.Version == "" || !picksHighestVersion(member) {
			origin.Version = chart.Version
		}
		if origin.Digest == "" {
			origin.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256(chart.Archive))
		}
		return &content{Origin: origin, archive: chart.Archive, size: len(chart.Archive)}, nil
	}
	encoded, err := l.Renderer.BuildManifests(ctx, source)
	if err != nil {
		return nil, classifyRendererError(err, member)
	}
	objects := make([]tree.Map, len(encoded))
	for i := range encoded {
		if err := utiljson.Unmarshal(encoded[i], &objects[i]); err != nil {
			return nil, fmt.Errorf("reading the renderer's answer: %w", err)
		}
	}
	return &content{Origin: origin, objects: objects, size: plan.SizeOf(encoded)}, nil
}

// classifyRendererError tells a failure of the input from one of the renderer.
func classifyRendererError(err error, member *packageMember) error {
	failure, isOfInput := errors.AsType[*renderer.Error](err)
	switch {
	case !isOfInput:
		return rendererError{err}
	case member.archive != nil && member.Chart.Archive.Kind == plan.SecretKind.Kind:
		return &badContentError{message: failure.Redacted()}
	}
	return &badContentError{message: failure.Error()}
}
