package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/util/text"
)

// ReasonRenderOutdated is for a chart whose cluster has changed, since its render, in a way that the chart can see.
const ReasonRenderOutdated = "RenderOutdated"

var errEmptyRender = errors.New("the chart yields no objects, so those that it had are kept: to remove them, set chart.allowEmpty")

// CheckRender returns an error if a new render must not become that of one of the plan's members.
func (p *Plan) CheckRender(name string, render *RenderedChart) error {
	var chart *compiledMember
	revision := p.current.withChartMembers(func(member *compiledMember) {
		if member.Name == name {
			chart = member
			member.setRender(p.current, render)
		}
	})
	if !chart.Chart.AllowEmpty && !slices.ContainsFunc(chart.contents, isOrdinaryChartObject) && p.hadObjects(chart) {
		return errEmptyRender
	}
	return cmp.Or(revision.checkObjectCount(), revision.checkRenderLimits())
}

func isOrdinaryChartObject(content Content) bool { return content.Hook == nil && !content.chartCRD }

// hadObjects reports whether an earlier assignment or render gave objects to a member, or to its release.
func (p *Plan) hadObjects(member *compiledMember) bool {
	for _, node := range p.byID {
		for version := range node.Versions {
			belongs := version.Member == member.Name || version.HookGroup == member.hookGroup()
			if belongs && !version.Policy.Placeholder && isOrdinaryChartObject(version.Content) {
				return true
			}
		}
	}
	return false
}

// CRDsAwaitedBy returns the names of the CustomResourceDefinitions that a member directly depends on.
func (p *Plan) CRDsAwaitedBy(member *Member) (names []string) {
	for _, dependency := range member.Dependencies {
		if dependency.Location == InCluster && dependency.Target.Kind == CRDKind.Kind && !dependency.Optional {
			names = append(names, dependency.Target.Name)
		}
		for _, node := range p.Desired {
			if dependency.Location == InStack && node.ID.GroupKind == CRDKind && node.Member == dependency.Member {
				names = append(names, node.ID.Name)
			}
		}
	}
	return names
}

// AsksAboutAPIs reports whether any of the plan's renders has asked which APIs the cluster serves.
func (p *Plan) AsksAboutAPIs() bool {
	return slices.ContainsFunc(p.Members, func(member *Member) bool { return member.Render != nil && len(member.Render.Facts().APIs) > 0 })
}

// OutdatedRenderWarnings names the charts that were rendered for another version of the cluster, or other APIs.
func (p *Plan) OutdatedRenderWarnings(kubeVersion string, catalog *apicatalog.Catalog) (warnings []v1alpha1.Warning) {
	for _, member := range p.Members {
		if member.Render == nil {
			continue
		}
		warn := func(change string) {
			message := change + " since the chart was rendered: to render it again, run fedstackctl retry --render"
			warnings = append(warnings, v1alpha1.Warning{Reason: ReasonRenderOutdated, Member: member.Name, Message: message})
		}
		facts := member.Render.Facts()
		if kubeVersion != "" && kubeVersion != facts.KubeVersion {
			warn(fmt.Sprintf("the cluster's version has changed from %s to %s", facts.KubeVersion, kubeVersion))
		}
		var changed []string
		for _, name := range slices.Sorted(maps.Keys(facts.APIs)) {
			if served, known := catalog.Serves(name); known && served != facts.APIs[name] {
				changed = append(changed, name)
			}
		}
		// Only names that a cluster has served get here, so none can be a secret value.
		if len(changed) > 0 {
			warn("the cluster has gained or lost " + text.List(changed))
		}
	}
	return warnings
}
