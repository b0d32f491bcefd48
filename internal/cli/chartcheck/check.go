// Package chartcheck renders the charts of a stack without a cluster, to find the errors that every cluster would have.
// A failure that a cluster may not have is only reported as a doubt.
package chartcheck

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/chartfiles"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/tree"
)

// Renderer renders a chart. *renderer.Pool is one.
type Renderer interface {
	RenderChart(context.Context, renderer.ChartRequest, renderer.Lookup) (renderer.ChartResult, error)
}

// Chart is one chart member to check.
type Chart struct {
	Stack *v1alpha1.FederatedStack
	// Input is that of the chart's outline.
	Input plan.ChartInput
	// LacksValues is true if some of its valuesFrom could not be read.
	LacksValues bool
}

// override is the values that some clusters get. The zero value stands for a cluster that gets none.
type override struct {
	field  string
	values tree.Map
}

// Check renders a chart with its own values, and then with those of each override. The doubts describe the failures
// that may not occur in a cluster.
func Check(ctx context.Context, charts Renderer, chart Chart) (doubts []string, err error) {
	overrides := chart.overrides()
	var reported []string
	for _, variant := range append([]override{{}}, overrides...) {
		input := chart.Input
		input.Layers = append(slices.Clip(input.Layers), plan.ValuesLayer{Values: variant.values})
		result := chart.render(ctx, charts, input)
		if result.err == nil {
			continue
		}
		failure, isOfInput := errors.AsType[*renderer.Error](result.err)
		if !isOfInput {
			return nil, fmt.Errorf("member %s: %w", input.Member, result.err)
		}
		cause := failure.Error()
		if input.Sensitive() {
			cause = failure.Redacted()
		}
		subject := "member " + input.Member
		if variant.field != "" {
			subject += " with the values of " + variant.field
		}
		excuse := chart.excuse(input, failure, result.lookedUp)
		if excuse == "" && chart.rendersWithOthers(ctx, charts, input, overrides) {
			excuse = "it does with further values from overrides, which every cluster then needs"
		}
		if excuse == "" {
			return nil, fmt.Errorf("%s: %s", subject, cause)
		}
		if !slices.Contains(reported, cause) {
			reported = append(reported, cause)
			doubts = append(doubts, fmt.Sprintf("%s does not render here, but %s: %s", subject, excuse, cause))
		}
	}
	return doubts, nil
}

// overrides returns those that have values and are not for all clusters. The input has the others.
func (c Chart) overrides() (all []override) {
	add := func(field string, specs []v1alpha1.Override) {
		for i, spec := range specs {
			selector := spec.ClusterSelector
			isForSome := spec.ClusterName != "" || selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) > 0
			var values tree.Map
			if spec.Values != nil && isForSome && utiljson.Unmarshal(spec.Values.Raw, &values) == nil {
				all = append(all, override{field: fmt.Sprintf("%s[%d]", field, i), values: values})
			}
		}
	}
	add("spec.overrides", c.Stack.Spec.Overrides)
	for _, member := range c.Stack.Spec.Members {
		if member.Name == c.Input.Member {
			add("overrides", member.Overrides)
		}
	}
	return all
}

type renderResult struct {
	err error
	// lookedUp is true if the chart called lookup, which finds nothing here.
	lookedUp bool
}

func (c Chart) render(ctx context.Context, charts Renderer, input plan.ChartInput) (result renderResult) {
	values, err := input.Values()
	if err != nil {
		return renderResult{err: err}
	}
	request := renderer.ChartRequest{
		Tenant: c.Stack.Namespace, Archive: input.Archive, ReleaseName: input.ReleaseName, Namespace: input.Namespace, Values: values,
	}
	rendered, err := charts.RenderChart(ctx, request, func(context.Context, renderer.LookupRequest) (json.RawMessage, error) {
		result.lookedUp = true
		return nil, nil
	})
	if err != nil {
		result.err = err
	} else if _, err := plan.NewRenderedChart(client.ObjectKeyFromObject(c.Stack), input, rendered.Objects, rendered.CRDs, plan.RenderFacts{}, nil); err != nil {
		// The message is redacted already.
		result.err = &renderer.Error{Message: err.Error(), SafeMessage: err.Error()}
	}
	return result
}

// rendersWithOthers puts the overrides below all other values. So they can supply what is missing, but hide no mistake.
func (c Chart) rendersWithOthers(ctx context.Context, charts Renderer, input plan.ChartInput, overrides []override) bool {
	var below []plan.ValuesLayer
	for _, other := range overrides {
		below = append(below, plan.ValuesLayer{Values: other.values})
	}
	input.Layers = slices.Concat(below, input.Layers)
	return len(overrides) > 0 && c.render(ctx, charts, input).err == nil
}

// excuse says why a cluster may not have a failure. It is empty if every cluster will.
func (c Chart) excuse(input plan.ChartInput, failure *renderer.Error, lookedUp bool) string {
	// A template that parses may still give invalid YAML where a value is empty. That failure has no line of the file.
	inTemplate := strings.Contains(failure.File, templatesDirectory)
	isSyntaxError := inTemplate && !failure.Executing && failure.Line > 0
	namesPerClusterValue := func(layer plan.ValuesLayer) bool { return mentionsPerClusterKey(failure.Message, layer.Values) }
	switch {
	case isSyntaxError:
		return ""
	case c.LacksValues:
		return "it lacks the values of its valuesFrom"
	case len(input.Inputs) > 0 && (failure.Executing || inTemplate || slices.ContainsFunc(input.Layers, namesPerClusterValue)):
		return "it may with the real values of its inputs"
	case slices.ContainsFunc(input.Layers, namesPerClusterValue):
		return "it may with a real cluster's name and labels"
	case !failure.Executing && !inTemplate:
		return ""
	}
	// The renderer has loaded the same archive.
	files, _ := chartfiles.Unpack(input.Archive)
	if asksCluster(files, failure.File, lookedUp) {
		return "it may in a cluster, since it asks what that has"
	}
	return ""
}

// mentionsPerClusterKey reports whether a message has the key of a value that is replaced for each cluster.
func mentionsPerClusterKey(message string, values tree.Map) bool {
	for key, value := range values {
		nested, isMap := value.(tree.Map)
		if isMap && mentionsPerClusterKey(message, nested) || !isMap && strings.Contains(message, key) && strings.Contains(fmt.Sprint(value), "$(fedstack.") {
			return true
		}
	}
	return false
}
