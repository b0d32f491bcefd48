// Package protocol defines what fedstack-renderer and its parent say to each other on its standard input and output.
//
// The child writes Greeting, and all that follows is gob. The parent sends a Request, and the child sends Messages until
// one has a Result. The parent replies to each of the others with an Answer. The child exits when its input closes.
package protocol

import (
	"encoding/json"
	"fmt"
)

// Greeting is the child's first line. Raise its number with any change to this package or to a field's meaning.
const Greeting = "fedstack-renderer protocol 1\n"

// ServeCommand is the child's first argument. The second is its memory limit in bytes.
const ServeCommand = "serve"

// ExitOutOfMemory is the exit status of a child that found itself over its memory limit.
const ExitOutOfMemory = 3

// These limits apply to one request.
const (
	MaxArchiveBytes  = 64 << 20
	MaxIndexBytes    = 128 << 20
	MaxUnpackedBytes = 100 << 20
	MaxOutputBytes   = 32 << 20
	MaxStackBytes    = 64 << 20
	MaxLookups       = 1000
	// MaxLookupBytes limits the sum of all answers.
	MaxLookupBytes = 32 << 20
)

// MiB formats a limit for a message.
func MiB(bytes int64) string { return fmt.Sprintf("%d MiB", bytes>>20) }

// Operation is what a Request asks for.
type Operation string

// The operations are those of renderer.Pool.
const (
	RenderChart    Operation = "render"
	LoadChart      Operation = "load"
	BuildManifests Operation = "build"
	ReadIndex      Operation = "index"
)

// Request starts one operation. Its input, an archive or an index, is sent only if the child asks for it.
type Request struct {
	Operation Operation
	// InputDigest is the SHA-256 of the input.
	InputDigest [32]byte
	Path        string
	Release     Release
}

// Release is what a chart is rendered with. With no KubeVersion, there is no cluster.
type Release struct {
	Name      string
	Namespace string
	Values    []byte
	Upgrade   bool
	Revision  int

	KubeVersion string
	KubeMajor   string
	KubeMinor   string
	APIVersions []string
}

// Message comes from the child, and has one field set.
type Message struct {
	WantsInput bool
	Lookup     *Lookup
	Result     *Result
}

// Lookup has the arguments of a template's lookup.
type Lookup struct {
	APIVersion string
	Kind       string
	Namespace  string
	Name       string
}

// Answer has the input, or what a lookup found.
type Answer struct {
	Content []byte
	// Abort makes the lookup fail, which ends the render.
	Abort bool
}

// Result ends a request. It has a Failure, or the fields of its operation.
type Result struct {
	Failure *Failure
	// Spent is true if the child should not be given another request.
	Spent bool

	Objects     []json.RawMessage
	CRDs        []json.RawMessage
	AskedAPIs   []string
	AsksAllAPIs bool

	ChartName    string
	ChartVersion string
	// Archive is empty if the input is the packaged chart.
	Archive []byte

	Index map[string][]IndexEntry
}

// Failure is a fault of the input. Its fields are those of renderer.Error.
type Failure struct {
	File        string
	Line        int
	Message     string
	SafeMessage string
	Executing   bool
}

func (f *Failure) Error() string { return f.Message }

// IndexEntry is one version of a chart in a repository's index.
type IndexEntry struct {
	Version string
	// Digest is as the index gives it: usually a SHA-256 in hex with no prefix, and sometimes empty.
	Digest string
	// URLs may be relative to the repository's URL.
	URLs []string
}
