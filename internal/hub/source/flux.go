package source

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

const (
	// fluxAPIVersion has no version, so it stands for whichever the hub prefers.
	fluxAPIVersion = "source.toolkit.fluxcd.io/"
	helmChartKind  = "HelmChart"
)

// fluxFolders are the first path segments of the artifacts that Flux serves. The second is the source's namespace.
var fluxFolders = []string{"bucket", "externalartifact", "gitrepository", "helmchart", "helmrepository", "ocirepository"}

var (
	errNoArtifact      = errors.New("it has no artifact yet")
	errNoDigest        = errors.New("its artifact has no digest")
	errForeignArtifact = errors.New("its artifact belongs to another namespace")
)

// fluxSource is what the status of a Flux source says.
type fluxSource struct {
	url, digest, revision string
	// notReady is set if the source has failed. It may still have the artifact from before.
	notReady error
	// reconciling is true while an edit of the source has yet to reach its artifact.
	reconciling bool
	generation  int64
}

func findFluxSource(member string, hub Hub, reference *v1alpha1.FluxSourceReference) (fluxSource, *PendingError) {
	objects, pending := findNamed(member, hub, v1alpha1.SourceKind{APIVersion: fluxAPIVersion, Kind: reference.Kind}, reference.Name)
	if pending != nil {
		return fluxSource{}, pending
	}
	source := readFluxSource(objects[0].Object)
	var err error
	switch {
	case source.url == "":
		err = cmp.Or(source.notReady, errNoArtifact)
	case source.digest == "":
		err = errNoDigest
	default:
		return source, nil
	}
	return source, &PendingError{Member: member, Source: reference.Kind + " " + reference.Name, Err: err}
}

func readFluxSource(object tree.Map) fluxSource {
	artifact := tree.Object(object, "status", "artifact")
	source := fluxSource{
		url: tree.String(artifact, "url"), digest: tree.String(artifact, "digest"), revision: tree.String(artifact, "revision"),
		generation: tree.Int(object, "metadata", "generation"),
	}
	observed := tree.Int(object, "status", "observedGeneration")
	source.reconciling = observed > 0 && observed < source.generation
	for _, condition := range tree.Objects(object, "status", "conditions") {
		if tree.String(condition, "type") != v1alpha1.ConditionReady {
			continue
		}
		switch metav1.ConditionStatus(tree.String(condition, "status")) {
		case metav1.ConditionFalse:
			// Flux's message can differ on each attempt, and can quote a server's answer.
			source.notReady = fmt.Errorf("it is not ready: %s", cmp.Or(tree.String(condition, "reason"), "see its status"))
			source.reconciling = false
		case metav1.ConditionUnknown:
			source.reconciling = true
		default:
		}
	}
	return source
}

// belongsElsewhere reports whether the URL is where Flux serves a source of another namespace. Flux's server asks for
// no credentials, and whoever may edit a source can usually write its status too.
func (s fluxSource) belongsElsewhere(namespace string) bool {
	parsed, err := url.Parse(strings.TrimSpace(s.url))
	if err != nil {
		return false
	}
	// Flux writes none, and where it leads depends on whether an escaped slash is decoded first.
	if slices.Contains(strings.Split(parsed.Path, "/"), "..") {
		return true
	}
	segments := strings.Split(path.Clean("/"+parsed.Path), "/")[1:]
	return len(segments) > 3 && slices.Contains(fluxFolders, segments[0]) && segments[1] != namespace
}
