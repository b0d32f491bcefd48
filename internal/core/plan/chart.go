package plan

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

// releaseKind is the kind of a made-up object that each chart member has. The hub does not know which objects a chart
// has in a cluster, so this one stands for them all where it works out what an inventory must list.
var releaseKind = schema.GroupKind{Group: "fedstack.io", Kind: "(release)"}

var releaseName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?$`)

// chartState says what the contents of a chart member are.
type chartState int

const (
	// outlined contents are the chart's outline. That is how a revision is compiled.
	outlined chartState = iota
	// rendered contents are the chart's render for one cluster.
	rendered
	// unrendered contents stand in for a render that a cluster lacks.
	unrendered
)

// compiledChart is the part of a chart member that is the same in all clusters.
type compiledChart struct {
	// digest is that of the archive.
	digest string
	// values are the member's own.
	values tree.Map
	// outline is nil if the chart was not rendered without a cluster, or failed to.
	outline *renderPart
}

// hookGroup names the member's hook group. That of a chart follows the release, so a member can be renamed.
func (m *compiledMember) hookGroup() string {
	switch {
	case m.Chart != nil:
		return chartGroup(m.Chart.Namespace, m.Chart.ReleaseName)
	case m.Artifact != nil:
		return "artifact/" + m.Name
	}
	return ""
}

const chartGroupPrefix = "chart/"

func chartGroup(namespace, release string) string {
	return chartGroupPrefix + namespace + "/" + release
}

func (m *compiledMember) runsDeleteHooks() bool { return runsDeleteHooks(&m.Member) }

func runsDeleteHooks(member *v1alpha1.Member) bool {
	return member.DeleteHooks == v1alpha1.DeleteHooksRun || member.DeleteHooks == "" && member.Chart != nil
}

func (m *compiledMember) releaseID() ID {
	return ID{GroupKind: releaseKind, Namespace: m.Chart.Namespace, Name: m.Chart.ReleaseName}
}

// HasCharts reports whether any member is a chart.
func (r *Revision) HasCharts() bool {
	return slices.ContainsFunc(r.members, func(member *compiledMember) bool { return member.Chart != nil })
}

// ChartGroups returns the hook group of each chart member except the omitted ones, by member name.
func (r *Revision) ChartGroups(omit []string) map[string]string {
	groups := map[string]string{}
	for _, member := range r.members {
		if member.Chart != nil && !slices.Contains(omit, member.Name) {
			groups[member.Name] = member.hookGroup()
		}
	}
	return groups
}

// Adopts reports whether a member may take over objects that exist.
func (r *Revision) Adopts(name string) bool {
	member := r.member(name)
	return member != nil && member.Ownership == v1alpha1.OwnershipAdopt
}

// compileChart parses a chart member's values, and gives it the objects of its outline.
func (r *Revision) compileChart(member *compiledMember) error {
	member.chart = &compiledChart{}
	var err error
	if member.chart.values, err = r.compileValues(member.Chart.Values); err != nil {
		return fmt.Errorf("chart.values: %w", err)
	}
	// A command may compile a stack without a chart that it cannot reach.
	if member.Package == nil {
		return nil
	}
	if !releaseName.MatchString(member.Chart.ReleaseName) {
		return fmt.Errorf("%q is not a valid release name: set chart.releaseName", member.Chart.ReleaseName)
	}
	member.chart.digest = fmt.Sprintf("sha256:%x", sha256.Sum256(member.Package.Archive))
	for i, layer := range member.Package.ValuesFrom {
		if err := scanValueReferences(encodeValues(layer.Values), r.labelKeys); err != nil {
			return fmt.Errorf("chart.valuesFrom[%d]: %w", i, err)
		}
	}
	if outline, found := r.stored.appendix.Outlines[member.Name]; found && outline.Error == "" {
		if member.chart.outline, err = r.parseOutline(member, outline); err != nil {
			return err
		}
		member.setChartObjects(r, member.chart.outline.objects)
		r.hasHooks = r.hasHooks || member.hasHooks()
	}
	return nil
}

func (r *Revision) compileValues(raw *runtime.RawExtension) (tree.Map, error) {
	values, err := decodeValues(raw)
	if err != nil {
		return nil, err
	}
	return values, scanValueReferences(encodeValues(values), r.labelKeys)
}

// setChartObjects replaces the contents of a chart member. Their warnings are the member's, not the revision's,
// because they differ from cluster to cluster.
func (m *compiledMember) setChartObjects(of *Revision, objects []chartObject) {
	scratch := &Revision{stored: of.stored}
	m.Objects, m.contents, m.leftOut = nil, make([]Content, 0, len(objects)), nil
	for _, object := range objects {
		content := object.content
		if !content.chartCRD && !scratch.compileHook(m, &content) {
			m.leftOut = append(m.leftOut, content)
			continue
		}
		m.Objects, m.contents = append(m.Objects, object.encoded), append(m.contents, content)
		scratch.warnings = append(scratch.warnings, content.duplicates.warnings(m.Name, content.Object)...)
	}
	m.chartWarnings = scratch.warnings
}

func (m *compiledMember) hasHooks() bool {
	return slices.ContainsFunc(m.contents, func(content Content) bool { return content.Hook != nil })
}

// validateCharts checks the settings that involve charts and other members.
func validateCharts(revision *Revision, errs *errorList) {
	hasValues := func(override v1alpha1.Override) bool { return override.Values != nil }
	if slices.ContainsFunc(revision.stored.Overrides, hasValues) && !revision.HasCharts() {
		errs.add("", errors.New("spec.overrides: values apply only to charts, and the stack has none"))
	}
	releases := map[string][]*compiledMember{}
	for _, member := range revision.members {
		switch {
		case member.Chart == nil && slices.ContainsFunc(member.Overrides, hasValues):
			errs.add(member.Name, errors.New("overrides: values apply only to a chart"))
		case member.Chart != nil && member.Package != nil:
			group := member.hookGroup()
			overlaps := func(other *compiledMember) bool { return alwaysOverlap(member.Placement, other.Placement) }
			if i := slices.IndexFunc(releases[group], overlaps); i >= 0 {
				errs.add(member.Name, duplicateReleaseError(releases[group][i].Name, member))
			}
			releases[group] = append(releases[group], member)
		}
	}
}

func duplicateReleaseError(other string, member *compiledMember) error {
	return fmt.Errorf("member %s has the release name %s too: set chart.releaseName", other, member.Chart.ReleaseName)
}

// checkReleaseIsUnique compares a chart member with those that come before it in a cluster.
func (in RenderInput) checkReleaseIsUnique(rendered *renderedAssignment, member *compiledMember) error {
	i := slices.IndexFunc(rendered.members, func(other *Member) bool { return other.HookGroup == member.hookGroup() })
	// With no cluster, every member counts as placed. Compile has checked their placements.
	if i < 0 || in.skipOverrides {
		return nil
	}
	return duplicateReleaseError(rendered.members[i].Name, member)
}
