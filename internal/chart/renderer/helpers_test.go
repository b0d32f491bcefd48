package renderer_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"testing"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/chart/renderer/renderertest"
	"fedstack.io/fedstack/test/chartserver"
)

type files = map[string]string

var cluster = renderer.Capabilities{KubeVersion: "v1.34.2", APIVersions: []string{"v1", "v1/Secret", "apps/v1", "apps/v1/Deployment"}}

func metadata(name string) string { return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n" }

// chartOf packages a chart named app.
func chartOf(content files) []byte {
	all := files{"Chart.yaml": metadata("app")}
	maps.Copy(all, content)
	return chartserver.Package(below("app", all))
}

func below(directory string, content files) files {
	moved := files{}
	for name, text := range content {
		moved[directory+"/"+name] = text
	}
	return moved
}

// printing is a template whose one object has the output of some actions.
func printing(actions string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: out}\ndata:\n  out: |-\n    " + actions + "\n"
}

func chartPrinting(actions string) []byte {
	return chartOf(files{"templates/out.yaml": printing(actions)})
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n"
}

// summary has what each object printed, or else its name.
func summary(t *testing.T, objects []json.RawMessage) string {
	t.Helper()
	var parts []string
	for _, encoded := range objects {
		var object struct {
			Metadata struct{ Name string }
			Data     map[string]string
		}
		if err := json.Unmarshal(encoded, &object); err != nil {
			t.Fatal(err)
		}
		part, printed := object.Data["out"]
		if !printed {
			part = object.Metadata.Name
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ",")
}

func poolWith(t *testing.T, options renderer.Options) *renderer.Pool {
	t.Helper()
	options.Program = renderertest.Program(t)
	pool := renderer.NewPool(options)
	t.Cleanup(pool.Close)
	return pool
}

func requestFor(archive []byte, values string) renderer.ChartRequest {
	return renderer.ChartRequest{Tenant: "shop", Archive: archive, ReleaseName: "web", Namespace: "prod", Values: []byte(values), Capabilities: cluster}
}

func mustRender(t *testing.T, pool *renderer.Pool, request renderer.ChartRequest, lookup renderer.Lookup) string {
	t.Helper()
	result, err := pool.RenderChart(t.Context(), request, lookup)
	if err != nil {
		t.Fatal(err)
	}
	return summary(t, result.Objects)
}

// wantFailure checks that the input is blamed, with a message that has some text.
func wantFailure(t *testing.T, err error, text string) *renderer.Error {
	t.Helper()
	failure, isFailure := errors.AsType[*renderer.Error](err)
	if !isFailure || !strings.Contains(failure.Error(), text) {
		t.Fatalf("got %T: %v\nwant a *renderer.Error with %q", err, err, text)
	}
	return failure
}

func answering(content string) renderer.Lookup {
	return func(context.Context, renderer.LookupRequest) (json.RawMessage, error) { return []byte(content), nil }
}
