package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/chartcheck"
	"fedstack.io/fedstack/internal/core/assign"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/warning"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/util/text"
)

// findings is what is worth saying about a valid stack.
type findings struct {
	revision *plan.Revision
	// warnings are all those that need no member cluster.
	warnings []v1alpha1.Warning
	// unchecked says what could not be checked, and doubts which charts did not render but may in a cluster.
	unchecked, doubts []string
}

// checkStack compiles a stack as the controller would, with some objects as its sources, and renders the charts among
// them. selected is nil if the stack's clusters are unknown.
func (g *globals) checkStack(ctx context.Context, stack *v1alpha1.FederatedStack, sources []*unstructured.Unstructured, selected assign.ClusterLabels) (findings, error) {
	compiled, err := g.compileOffline(ctx, stack, source.FileHub{Namespace: stack.Namespace, Objects: sources}, nil)
	if err != nil {
		return findings{}, err
	}
	result := findings{revision: compiled.revision, warnings: warning.Sorted(slices.Concat(compiled.revision.Warnings(), compiled.outline.Warnings, assign.Warnings(&stack.Spec, selected)))}
	for _, note := range compiled.unloaded {
		result.unchecked = append(result.unchecked, fmt.Sprintf("the objects of member %s are not checked: %s", note.member, note.reason))
	}
	var errs []error
	for i := range stack.Spec.Members {
		errs = append(errs, checkVersion(&stack.Spec.Members[i]))
	}
	for _, input := range compiled.revision.OutlineInputs() {
		chart := chartcheck.Chart{Stack: stack, Input: input, LacksValues: compiled.lackValues.Has(input.Member)}
		doubts, err := chartcheck.Check(ctx, g.renderer, chart)
		result.doubts, errs = append(result.doubts, doubts...), append(errs, err)
		if chart.LacksValues {
			result.unchecked = append(result.unchecked, fmt.Sprintf("member %s is checked without those of its valuesFrom that are not in the input", input.Member))
		}
	}
	return result, errors.Join(errs...)
}

// tagPattern matches a tag, which a version may also be.
var tagPattern = regexp.MustCompile(`^\w[-+.\w]*$`)

// checkVersion finds a mistake that the controller reports only once it has fetched the list of versions.
func checkVersion(member *v1alpha1.Member) error {
	location := plan.LocationOf(member)
	if location == nil || location.Version == "" || tagPattern.MatchString(location.Version) {
		return nil
	}
	if _, err := semver.NewConstraint(location.Version); err != nil {
		return fmt.Errorf("member %s: version %q is not a version or a semver range", member.Name, location.Version)
	}
	return nil
}

// formatWarning ends with the reason, by which the docs list warnings.
func formatWarning(entry v1alpha1.Warning) string {
	return warning.Describe(entry) + " [" + text.Line(entry.Reason) + "]"
}
