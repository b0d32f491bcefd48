package chartinput

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/internal/util/text"
)

const (
	metadataFile = "Chart.yaml"
	// requirementsFile lists the dependencies of a chart that was written for Helm 2.
	requirementsFile = "requirements.yaml"

	downloadTimeout = 2 * time.Minute
)

// Package is a chart that is stored on the hub.
type Package struct {
	Name, Version string
	Files         Files
	// Archive is the same for the same files, whatever their times, owners and order.
	Archive []byte
}

// metadata is the part of Chart.yaml that is checked here. The renderer checks the rest.
type metadata struct {
	Name         string `json:"name"`
	Version      string `json:"version"`
	Dependencies []struct {
		Name string `json:"name"`
	} `json:"dependencies"`
}

// Load packages the chart at a Reference's Path.
func Load(ctx context.Context, location string) (*Package, error) {
	files, err := readFiles(ctx, location)
	if err != nil {
		return nil, err
	}
	chart, err := files.check()
	if err != nil {
		return nil, err
	}
	return &Package{Name: chart.Name, Version: chart.Version, Files: files, Archive: files.pack(chart.Name)}, nil
}

func readFiles(ctx context.Context, location string) (Files, error) {
	if hasScheme(location) {
		return download(ctx, location)
	}
	if filepath.Base(location) == metadataFile {
		location = filepath.Dir(location)
	}
	if info, err := os.Stat(location); err == nil && info.IsDir() {
		// This comes first, so that a wrong directory is not read to its end.
		if _, err := os.Stat(filepath.Join(location, metadataFile)); err != nil {
			return nil, errors.New("it has no Chart.yaml, so it is not a chart: for plain manifests, use -f")
		}
		return readDirectory(location)
	}
	archive, err := os.ReadFile(location)
	if err != nil {
		return nil, err
	}
	return Unpack(archive)
}

func download(ctx context.Context, url string) (Files, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	// Otherwise the client would decompress an archive that is served with a Content-Encoding.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := (&http.Client{Timeout: downloadTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	r := &fileReader{files: Files{}}
	return r.files, r.addArchive("", response.Body)
}

// Name returns the chart's name, or is empty if its Chart.yaml cannot be read.
func (f Files) Name() string {
	chart, _ := f.readMetadata("")
	return chart.Name
}

// readMetadata takes the chart's directory in its parent chart, for errors.
func (f Files) readMetadata(directory string) (chart metadata, err error) {
	if f[metadataFile] == nil {
		return chart, fmt.Errorf("%s is missing", path.Join(directory, metadataFile))
	}
	for _, file := range []string{metadataFile, requirementsFile} {
		if err := yaml.Unmarshal(f[file], &chart); err != nil {
			return chart, fmt.Errorf("%s: %w", path.Join(directory, file), err)
		}
	}
	if chart.Name == "" || chart.Version == "" || strings.ContainsAny(chart.Name, `/\`) {
		return chart, fmt.Errorf("%s must have a version, and a name without slashes", path.Join(directory, metadataFile))
	}
	return chart, nil
}

// check makes sure that a chart comes with its dependencies. Like Helm, it does not ask the same of a subchart.
func (f Files) check() (metadata, error) {
	chart, err := f.readMetadata("")
	if err != nil {
		return chart, err
	}
	var present, missing []string
	subcharts := f.subcharts()
	for _, entry := range slices.Sorted(maps.Keys(subcharts)) {
		subchart, err := subcharts[entry].readMetadata("charts/" + entry)
		if err != nil {
			return chart, err
		}
		present = append(present, subchart.Name)
	}
	for _, dependency := range chart.Dependencies {
		if !slices.Contains(present, dependency.Name) && !slices.Contains(missing, dependency.Name) {
			missing = append(missing, dependency.Name)
		}
	}
	if len(missing) > 0 {
		return chart, fmt.Errorf("it depends on %s, which charts/ does not contain: run helm dependency build, and check that .helmignore does not leave the dependency out",
			text.List(missing))
	}
	return chart, nil
}
