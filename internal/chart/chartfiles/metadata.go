package chartfiles

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/internal/util/text"
)

const (
	// MetadataFile is at the root of every chart.
	MetadataFile = "Chart.yaml"
	// requirementsFile lists the dependencies of a chart that was written for Helm 2.
	requirementsFile = "requirements.yaml"
)

// Metadata is the part of Chart.yaml that is checked here. The renderer checks the rest.
type Metadata struct {
	Name         string `json:"name"`
	Version      string `json:"version"`
	Dependencies []struct {
		Name string `json:"name"`
	} `json:"dependencies"`
}

// Name returns the chart's name, or is empty if its Chart.yaml cannot be read.
func (f Files) Name() string {
	chart, _ := f.readMetadata("")
	return chart.Name
}

// readMetadata takes the chart's directory in its parent chart, for errors.
func (f Files) readMetadata(directory string) (chart Metadata, err error) {
	if f[MetadataFile] == nil {
		return chart, fmt.Errorf("%s is missing", path.Join(directory, MetadataFile))
	}
	for _, file := range []string{MetadataFile, requirementsFile} {
		if err := yaml.Unmarshal(f[file], &chart); err != nil {
			return chart, fmt.Errorf("%s: %w", path.Join(directory, file), err)
		}
	}
	if chart.Name == "" || chart.Version == "" || strings.ContainsAny(chart.Name, `/\`) {
		return chart, fmt.Errorf("%s must have a version, and a name without slashes", path.Join(directory, MetadataFile))
	}
	return chart, nil
}

// Check makes sure that a chart comes with its dependencies. Like Helm, it does not ask the same of a subchart.
func (f Files) Check() (Metadata, error) {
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
