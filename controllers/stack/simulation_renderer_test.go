package stack

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"text/template"

	"fedstack.io/fedstack/internal/chart/fetch"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/chartserver"
	"fedstack.io/fedstack/test/model"
)

const simulatedRegistry = "oci://registry.example.com/" + model.ChartName

// simulatedCharts is the registry and the renderer of the model's chart. The embedded interfaces are nil: they stand
// for the methods that only artifacts need.
type simulatedCharts struct {
	source.Fetcher
	source.Renderer
	registryDown bool
	// renders counts those for clusters. It makes their random values differ.
	renders int
}

func (s *simulatedCharts) Chart(_ context.Context, request fetch.Request) (fetch.Result, error) {
	if s.registryDown {
		return fetch.Result{}, errors.New("the registry is down")
	}
	chart := model.Charts()[slices.IndexFunc(model.Charts(), func(chart model.PackagedChart) bool { return chart.Version == request.Version })]
	return fetch.Result{Version: chart.Version, Digest: chartserver.Digest(chart.Archive), Archive: chart.Archive}, nil
}

func chartIndex(archive []byte) int {
	return slices.IndexFunc(model.Charts(), func(chart model.PackagedChart) bool { return bytes.Equal(chart.Archive, archive) })
}

func (*simulatedCharts) LoadChart(_ context.Context, request renderer.SourceRequest) (renderer.Chart, error) {
	return renderer.Chart{Name: model.ChartName, Version: model.Charts()[chartIndex(request.Archive)].Version, Archive: request.Archive}, nil
}

// parsedCharts has the templates of each version, whose files end in a null byte.
var parsedCharts = sync.OnceValue(func() (parsed []*template.Template) {
	for _, chart := range model.Charts() {
		var all string
		for _, path := range slices.Sorted(maps.Keys(chart.Templates)) {
			all += chart.Templates[path] + "\x00"
		}
		parsed = append(parsed, template.Must(template.New(chart.Version).Funcs(helmFunctions(context.Background(), nil, "")).Parse(all)))
	}
	return parsed
})

func helmFunctions(ctx context.Context, lookup renderer.Lookup, random string) template.FuncMap {
	return template.FuncMap{
		"b64enc":       func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) },
		"fail":         func(message string) (string, error) { return "", errors.New(message) },
		"randAlphaNum": func(int) string { return random },
		"lookup": func(apiVersion, kind, namespace, name string) (object tree.Map, err error) {
			var found json.RawMessage
			if lookup != nil {
				found, err = lookup(ctx, renderer.LookupRequest{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name})
			}
			if found != nil {
				err = json.Unmarshal(found, &object)
			}
			return object, err
		},
	}
}

func (s *simulatedCharts) RenderChart(ctx context.Context, request renderer.ChartRequest, lookup renderer.Lookup) (result renderer.ChartResult, err error) {
	// Outlines are rendered concurrently, so a count would make a seed's history vary.
	random := "outline"
	if lookup != nil {
		s.renders++
		random = fmt.Sprint("r", s.renders)
	}
	var values tree.Map
	if err := json.Unmarshal(request.Values, &values); err != nil {
		return result, err
	}
	var output bytes.Buffer
	templates := template.Must(parsedCharts()[chartIndex(request.Archive)].Clone()).Funcs(helmFunctions(ctx, lookup, random))
	if err := templates.Execute(&output, tree.Map{"Values": values, "Release": tree.Map{"Name": request.ReleaseName, "Namespace": request.Namespace}}); err != nil {
		return result, &renderer.Error{Message: err.Error()}
	}
	for _, file := range bytes.FieldsFunc(output.Bytes(), func(r rune) bool { return r == 0 }) {
		result.Objects = append(result.Objects, file)
	}
	return result, nil
}
