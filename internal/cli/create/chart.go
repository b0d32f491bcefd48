package create

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/chartfiles"
	"fedstack.io/fedstack/internal/cli/chartinput"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
)

// Chart is a chart and the settings for its member. A setting that is empty or nil leaves what the member has.
type Chart struct {
	// Reference is used if Package is nil.
	Reference chartinput.Reference
	Package   *chartinput.Package
	// Member is the name of the member. By default it is the one that has this chart, or is named after it.
	Member      string
	ReleaseName string
	PullSecret  *string
	PlainHTTP   *bool
	Adopt       *bool
	ValuesFrom  []v1alpha1.ValuesReference
	Values      chartinput.Values
}

func (c *Chart) name() string {
	if c.Package != nil {
		return c.Package.Name
	}
	return c.Reference.Name
}

// setChart adds the chart's member to the stack, or updates it. The base's sources must have been merged in.
func (r *Result) setChart(options Options) (err error) {
	given := options.Chart
	if r.ChartMember, err = r.chooseChartMember(given, options.Base); err != nil {
		return err
	}
	members := &r.Stack.Spec.Members
	index := slices.IndexFunc(*members, func(member v1alpha1.Member) bool { return member.Name == r.ChartMember })
	if index < 0 {
		index, *members = len(*members), append(*members, v1alpha1.Member{Name: r.ChartMember})
	}
	member := &(*members)[index]
	if member.Chart == nil {
		if hasSource(member) {
			return fmt.Errorf("the stack has a member %s that is not a chart: choose another name with --member", member.Name)
		}
		member.Chart = &v1alpha1.Chart{}
	}
	chart, fromBase := member.Chart, options.Base != nil && chartOf(options.Base.stack, member.Name) != nil
	if given.Package != nil {
		r.setArchive(member, given.Package)
	} else {
		r.setURL(member, given.Reference)
	}
	given.applySettings(chart)
	switch {
	case options.TargetNamespace != "":
		chart.Namespace = r.Stack.Annotations[targetNamespaceAnnotation]
	case fromBase || chartOf(r.existing, member.Name) == nil:
		chart.Namespace = cmp.Or(chart.Namespace, r.Stack.Annotations[targetNamespaceAnnotation])
	}
	return r.setValues(member, given.Values, fromBase)
}

// chooseChartMember never guesses between replacing a chart and adding one.
func (r *Result) chooseChartMember(given *Chart, base *Base) (string, error) {
	if given.Member != "" {
		return given.Member, nil
	}
	var same, others []string
	for _, member := range r.Stack.Spec.Members {
		switch {
		case member.Chart == nil:
		case r.chartNameOf(member.Chart) == given.name(), !hasLocation(member.Chart):
			same = append(same, member.Name)
		case base == nil || chartOf(base.stack, member.Name) == nil:
			others = append(others, member.Name)
		}
	}
	if len(same) > 1 && given.ReleaseName != "" {
		same = slices.DeleteFunc(same, func(name string) bool {
			return cmp.Or(chartOf(r.Stack, name).ReleaseName, given.name()) != given.ReleaseName
		})
		if len(same) == 0 {
			return "", fmt.Errorf("no member has the release name %s: name the member to update, or a new one, with --member", given.ReleaseName)
		}
	}
	switch name := cmp.Or(dnsLabel(given.name()), "chart"); {
	case len(same) == 1:
		return same[0], nil
	case len(same) > 1:
		return "", fmt.Errorf("members %s could all be meant: choose one with --member", text.List(same))
	case len(others) > 0 && !slices.Contains(others, name):
		return "", fmt.Errorf("the stack has another chart, in %s: pass --member %s to replace it, or --member %s to add this one",
			text.List(others), others[0], name)
	default:
		return name, nil
	}
}

// hasLocation is false for a chart of a base that has only settings.
func hasLocation(chart *v1alpha1.Chart) bool {
	return chart.URL != "" || chart.SourceRef != nil || chart.Archive != nil
}

// chartNameOf is empty if the name cannot be told from the stack and its bundles.
func (r *Result) chartNameOf(chart *v1alpha1.Chart) string {
	switch {
	case chart.Archive != nil:
		files, _ := chartfiles.Unpack(r.storedArchive(chart.Archive))
		return files.Name()
	case strings.HasPrefix(chart.URL, "oci://"):
		reference, _ := chartinput.ParseReference(chart.URL, "", "")
		return reference.Name
	case chart.Path != "":
		return path.Base(chart.Path)
	default:
		return chart.Name
	}
}

// storedArchive returns as much of an archive as the stack's bundles have.
func (r *Result) storedArchive(reference *v1alpha1.Bundle) (archive []byte) {
	for _, id := range plan.NamedSources(&v1alpha1.Member{Bundle: reference}, r.Stack.Namespace) {
		if bundle := r.existingBundles[id]; bundle != nil {
			for _, piece := range source.FilesIn(bundle) {
				archive = append(archive, piece...)
			}
		}
	}
	return archive
}

func (r *Result) setArchive(member *v1alpha1.Member, chart *chartinput.Package) {
	archive, previous := chart.Archive, r.existingBundleOf(member.Name)
	// Another release of Go may compress the same files differently, and that must make no revision.
	stored := r.storedArchive(previous)
	if files, err := chartfiles.Unpack(stored); err == nil && files.Equal(chart.Files) {
		archive = stored
	}
	objects := buildArchiveBundles(r.Stack, member.Name, archive)
	bundles := nameBundles(objects, previous, r.existingBundles)
	r.Bundles, r.byMember = append(r.Bundles, objects...), append(r.byMember, bundles)
	member.Chart.Location, member.Chart.Name, member.Chart.Archive = v1alpha1.Location{}, "", bundles.reference
}

func (r *Result) setURL(member *v1alpha1.Member, reference chartinput.Reference) {
	chart := member.Chart
	if chart.URL != "" && hostOf(chart.URL) != hostOf(reference.URL) {
		if chart.SecretRef != nil {
			r.Warnings = append(r.Warnings, fmt.Sprintf("member %s no longer uses the pull secret %s, which was for another host: to keep it, pass --pull-secret",
				member.Name, chart.SecretRef.Name))
		}
		chart.SecretRef, chart.Insecure = nil, false
	}
	// A range must not be lost by leaving out --version, because the stack would then take every new version.
	if before := chartOf(r.existing, member.Name); before != nil && !hasLocation(chart) && r.chartNameOf(before) == reference.Name {
		chart.Version = cmp.Or(chart.Version, before.Version)
	}
	if hasLocation(chart) && r.chartNameOf(chart) != reference.Name || strings.Contains(reference.URL, "@") {
		chart.Version = ""
	}
	chart.URL, chart.Version = reference.URL, cmp.Or(reference.Version, chart.Version)
	chart.Name, chart.Archive, chart.SourceRef, chart.Path = reference.Name, nil, nil, ""
	if reference.IsOCI() {
		chart.Name = ""
	}
	if chart.Version == "" && !strings.Contains(chart.URL, "@") {
		r.Warnings = append(r.Warnings, fmt.Sprintf("member %s has no version, so every new version of the chart will be rolled out: limit that with --version",
			member.Name))
	}
}

// hostOf includes the scheme and the port.
func hostOf(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	host, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + host
}

func (c *Chart) applySettings(chart *v1alpha1.Chart) {
	chart.ReleaseName = cmp.Or(c.ReleaseName, chart.ReleaseName)
	if c.PullSecret != nil {
		chart.SecretRef = nil
		if *c.PullSecret != "" {
			chart.SecretRef = &v1alpha1.SecretReference{Name: *c.PullSecret}
		}
	}
	if c.PlainHTTP != nil {
		// The scheme of a repository's URL says it already.
		chart.Insecure = *c.PlainHTTP && c.Reference.IsOCI()
	}
	if c.ValuesFrom != nil {
		chart.ValuesFrom = c.ValuesFrom
	}
}

// setOwnership comes after the base's settings, which a flag overrides.
func (r *Result) setOwnership(adopt *bool) {
	for i := range r.Stack.Spec.Members {
		switch member := &r.Stack.Spec.Members[i]; {
		case adopt == nil || member.Name != r.ChartMember:
		case *adopt:
			member.Ownership = v1alpha1.OwnershipAdopt
		case member.Ownership == v1alpha1.OwnershipAdopt:
			member.Ownership = ""
		}
	}
}

// setValues follows helm upgrade: the member keeps its values unless any are given. Those of a base always count.
func (r *Result) setValues(member *v1alpha1.Member, given chartinput.Values, fromBase bool) error {
	if given.IsEmpty() && !given.Reset {
		return nil
	}
	previous := valuesOf(chartOf(r.existing, member.Name))
	start := tree.Map{}
	if given.Reuse {
		start = valuesOf(chartOf(r.existing, member.Name))
	}
	if fromBase {
		start = plan.MergeValues(start, valuesOf(member.Chart))
	}
	values, err := given.MergeOver(start)
	if err != nil {
		return err
	}
	if dropped := chartinput.MissingPaths(previous, values); len(dropped) > 0 && !given.Reset {
		r.Warnings = append(r.Warnings, fmt.Sprintf("member %s no longer has the values %s: to keep the values that you do not give, pass --reuse-values",
			member.Name, text.List(dropped)))
	}
	if passwords := chartinput.PasswordPaths(values); len(passwords) > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("whoever may read the stack can read the values %s: put passwords in a Secret, and name it with --values-from",
			text.List(passwords)))
	}
	member.Chart.Values = nil
	if len(values) > 0 {
		encoded, err := json.Marshal(values)
		if err != nil {
			return fmt.Errorf("encoding the values: %w", err)
		}
		member.Chart.Values = &runtime.RawExtension{Raw: encoded}
	}
	return nil
}

// chartOf returns nil if the stack has no such member, or if it is not a chart.
func chartOf(stack *v1alpha1.FederatedStack, name string) *v1alpha1.Chart {
	for _, member := range stack.Spec.Members {
		if member.Name == name {
			return member.Chart
		}
	}
	return nil
}

// valuesOf returns a copy of the values of a chart, which may be nil.
func valuesOf(chart *v1alpha1.Chart) tree.Map {
	values := tree.Map{}
	if chart != nil && chart.Values != nil {
		_ = utiljson.Unmarshal(chart.Values.Raw, &values) // The schema allows only a map.
	}
	return values
}

// isReplacedByChart reports whether a member goes when a chart is the only input. A stack's first chart replaces the
// manifests that an earlier run wrapped, such as the output of helm template. Members that a user has named stay.
func (r *Result) isReplacedByChart(member *previousMember) bool {
	if !hasSource(&member.Member) {
		return true
	}
	if slices.ContainsFunc(r.existing.Spec.Members, func(other v1alpha1.Member) bool { return other.Chart != nil }) {
		return false
	}
	if member.Bundle != nil {
		return true
	}
	return slices.ContainsFunc(member.objects, func(object *unstructured.Unstructured) bool {
		id := identityOf(object, "").id
		return slices.ContainsFunc(namingSchemes, func(nameOf func(plan.ID) string) bool { return stemOf(nameOf(id)) == stemOf(member.Name) })
	})
}

// Chart returns the chart of the ChartMember, or nil.
func (r Result) Chart() *v1alpha1.Chart { return chartOf(r.Stack, r.ChartMember) }
