package engine

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

// A process keeps the charts that it has loaded, up to these limits.
const (
	maxCachedCharts = 16
	maxCachedBytes  = 32 << 20
)

// loadedChart is a chart with all that can be reused between its renders.
type loadedChart struct {
	// pristine is never given to Helm, which removes the subcharts that one cluster's values disable.
	pristine      *chart.Chart
	unpackedBytes int64
	// schemas has the compiled values schemas, by their text.
	schemas map[string]*jsonschema.Schema
	crds    map[*common.File]*crdFile
	// usesAPIList says for each template whether it uses the list of APIs other than through Has.
	usesAPIList map[*common.File]bool
	// outputs has what the last render parsed. Most of it is the same in every cluster.
	outputs parsedOutputs
}

type chartCache struct {
	charts map[[32]byte]*loadedChart
	bytes  int64
}

func (c *chartCache) get(digest [32]byte) *loadedChart { return c.charts[digest] }

func (c *chartCache) add(digest [32]byte, loaded *loadedChart) {
	if c.charts == nil || len(c.charts) >= maxCachedCharts || c.bytes+loaded.unpackedBytes > maxCachedBytes {
		*c = chartCache{charts: map[[32]byte]*loadedChart{}}
	}
	c.charts[digest] = loaded
	c.bytes += loaded.unpackedBytes
}

// loadChart reads a packaged chart, and refuses one that helm install would refuse with any values.
func loadChart(archive []byte) (*loadedChart, error) {
	var size unpacker
	if err := measure(&size, archive); err != nil {
		return nil, err
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, failf("", "the chart is not valid: %v", err)
	}
	if err := checkInstallable(loaded); err != nil {
		return nil, err
	}
	return &loadedChart{
		pristine:      loaded,
		unpackedBytes: size.bytes,
		schemas:       map[string]*jsonschema.Schema{},
		crds:          map[*common.File]*crdFile{},
		usesAPIList:   map[*common.File]bool{},
	}, nil
}

// measure holds a chart and its packaged subcharts to one limit. Helm's own starts again for each archive.
func measure(size *unpacker, archive []byte) error {
	files, err := size.unpack(archive)
	if err != nil {
		return err
	}
	for name, entry := range files {
		isSubchart := path.Base(path.Dir(name)) == "charts" && path.Ext(name) == ".tgz" && strings.IndexAny(path.Base(name), "_.") != 0
		if isSubchart && entry.mode.IsRegular() {
			if err := measure(size, entry.content); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkInstallable(c *chart.Chart) error {
	file := c.Name() + "/Chart.yaml"
	if version := c.Metadata.APIVersion; version != chart.APIVersionV1 && version != chart.APIVersionV2 {
		return failf(file, "the chart's apiVersion is %s, and only v1 and v2 are supported", version)
	}
	if c.Metadata.Type == "library" {
		return failf(file, "a library chart cannot be installed")
	}
	var missing []string
	for _, dependency := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(subchart *chart.Chart) bool { return subchart.Name() == dependency.Name }) {
			missing = append(missing, dependency.Name)
		}
	}
	if len(missing) > 0 {
		return failf(file, "dependencies are missing from charts/: %s; add them with helm dependency build, or use a Flux HelmChart", strings.Join(missing, ", "))
	}
	return nil
}

// copyChart copies all that Helm changes in a render. It shares the files, and the default values, which Helm copies itself.
func copyChart(original *chart.Chart) *chart.Chart {
	copied, metadata := *original, *original.Metadata
	copied.Metadata = &metadata
	metadata.Annotations = maps.Clone(metadata.Annotations)
	metadata.Dependencies = slices.Clone(metadata.Dependencies)
	for i, dependency := range metadata.Dependencies {
		metadata.Dependencies[i] = new(*dependency)
	}
	var subcharts []*chart.Chart
	for _, subchart := range original.Dependencies() {
		subcharts = append(subcharts, copyChart(subchart))
	}
	// Helm loads them in the order of a map.
	slices.SortFunc(subcharts, func(a, b *chart.Chart) int {
		return strings.Compare(a.Name()+" "+a.Metadata.Version, b.Name()+" "+b.Metadata.Version)
	})
	copied.SetDependencies(subcharts...)
	return &copied
}

// withSubcharts returns a chart and all the charts below it.
func withSubcharts(c *chart.Chart) []*chart.Chart {
	all := []*chart.Chart{c}
	for _, subchart := range c.Dependencies() {
		all = append(all, withSubcharts(subchart)...)
	}
	return all
}
