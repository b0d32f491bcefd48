package engine

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"fedstack.io/fedstack/internal/util/text"
)

// mountPoint is where Kustomize sees the source. At the root, a path with too many .. would stay inside unnoticed.
const mountPoint = "/fedstack-source"

var (
	// remotePattern matches what Kustomize would clone or download. It is here for a clear message: the process has no
	// PATH to find git on, and no HTTP transport.
	remotePattern = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[:/])`)
	// harmlessErrorPattern matches the causes in Kustomize's errors that quote no content.
	harmlessErrorPattern = regexp.MustCompile(`[\w./-]+: file does not exist|yaml: line \d+|external plugins disabled|` +
		`may not add resource with an already registered id: [\w./\[\]-]+|no matches for Id [\w./\[\]-]+|cycle detected|` +
		`missing (metadata\.name|kind)|unknown field "\w+"|` + regexp.QuoteMeta(errNoNetwork.Error()))
)

func isKustomization(files tarball, directory string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return files.has(path.Join(directory, name)) })
}

// kustomize returns what kustomize build prints for a directory. As in Flux, it may read any file of the source.
func kustomize(files tarball, directory string) ([]byte, error) {
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	source := &sourceFS{FileSystem: filesys.MakeFsInMemory(), files: files}
	resources, err := krusty.MakeKustomizer(options).Run(source, path.Join(mountPoint, directory))
	if source.refusal != nil {
		return nil, source.refusal
	}
	if err != nil {
		message := strings.ReplaceAll(err.Error(), mountPoint+"/", "")
		if source.sawSecret {
			causes := slices.Compact(harmlessErrorPattern.FindAllString(message, -1))
			message = strings.Join(append(causes, "the rest is hidden, because it may quote a Secret: run kustomize build to see it"), "; ")
		}
		// Kustomize puts the cause last.
		if excess := len(message) - text.MaxMessage/4*3; excess > 0 {
			message = "…" + message[excess:]
		}
		return nil, failf(directory, "the kustomization cannot be built: %s", message)
	}
	return resources.AsYaml()
}

// sourceFS shows Kustomize a tarball. Its own in-memory file system refuses ordinary names, such as those with a space.
type sourceFS struct {
	// FileSystem is empty, and has the methods that a build does not call.
	filesys.FileSystem
	files tarball
	// refusal is kept here because Kustomize replaces the errors of a read with its own.
	refusal   error
	sawSecret bool
}

func (s *sourceFS) resolve(name string) (string, error) {
	relative, inside := strings.CutPrefix(path.Clean(filepath.ToSlash(name))+"/", mountPoint+"/")
	if !inside {
		s.refuse(failf("", "a kustomization names a path that leads out of the source: %s", name))
		return "", s.refusal
	}
	relative = path.Clean(relative)
	if !s.files.has(relative) {
		return "", fmt.Errorf("%s: %w", relative, fs.ErrNotExist)
	}
	return relative, nil
}

func (s *sourceFS) refuse(err error) {
	if s.refusal == nil {
		s.refusal = err
	}
}

func (s *sourceFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	relative, err := s.resolve(name)
	if err != nil {
		return "", "", err
	}
	absolute := filepath.FromSlash(path.Join(mountPoint, relative))
	if s.files.isDirectory(relative) {
		return filesys.ConfirmedDir(absolute), "", nil
	}
	return filesys.ConfirmedDir(filepath.Dir(absolute)), filepath.Base(absolute), nil
}

func (s *sourceFS) ReadFile(name string) ([]byte, error) {
	relative, err := s.resolve(name)
	if err != nil {
		return nil, err
	}
	if s.files.isDirectory(relative) {
		return nil, fmt.Errorf("%s is a directory", relative)
	}
	content, err := s.files.read(relative)
	if err == nil && slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(relative)) {
		err = checkKustomization(relative, content)
	}
	if err != nil {
		s.refuse(err)
		return nil, err
	}
	s.sawSecret = s.sawSecret || bytes.Contains(content, []byte("Secret")) || bytes.Contains(content, []byte("secretGenerator"))
	return content, nil
}

// checkKustomization refuses what would need the network or another program. Kustomize refuses plugins itself.
func checkKustomization(file string, content []byte) error {
	var k types.Kustomization
	if k.Unmarshal(content) != nil {
		return nil //nolint:nilerr // The build reports it.
	}
	k.FixKustomization()
	if len(k.HelmCharts) > 0 || len(k.HelmChartInflationGenerator) > 0 {
		return failf(file, "helmCharts is not supported: make the chart a member of the stack")
	}
	for _, entry := range slices.Concat(k.Resources, k.Components, k.Generators, k.Transformers, k.Validators) {
		if remotePattern.MatchString(entry) {
			// A URL's user and query can be credentials.
			location, _, _ := strings.Cut(entry[strings.LastIndex(entry, "@")+1:], "?")
			return failf(file, "remote bases are not supported: put %s in the source", location)
		}
	}
	return nil
}
