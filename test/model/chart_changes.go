package model

import "slices"

// canBeChart leaves out the objects whose traits a chart's other objects, or its random token, would be at odds with.
func (s *stack) canBeChart(member *Member) bool {
	hasValues := member.ExportsTo != "" || member.Input.Member != ""
	return member.Kind == ConfigMap && member.Source == Inline && !member.Immutable && member.Object != s.unowned && !hasValues
}

func (g *Generator) newChart() Chart {
	chart := Chart{Release: g.newObject("chart", "", "").Name, Password: g.percent(60), Hooks: g.percent(40)}
	g.varyChart(&chart)
	return chart
}

func (g *Generator) varyChart(chart *Chart) {
	chart.Version, chart.InRegistry = g.random.IntN(len(chartParts)), g.percent(50)
	chart.ExtraIn, chart.NeedsCluster = pick(g, "", "", Canary, Prod), g.percent(10)
}

// toggleChart turns a template into a chart that renders the same object, or the other way.
func (g *Generator) toggleChart(s *stack) {
	member := g.member(s)
	switch {
	case member.isChart():
		member.Chart = Chart{}
	case s.canBeChart(member):
		member.Chart = g.newChart()
	default:
		return
	}
	g.bumpVersion(member)
}

// chartMember picks one of a stack's charts, and prefers the one in focus. It returns nil if there is none.
func (g *Generator) chartMember(s *stack) *Member {
	if member := g.member(s); member.isChart() {
		return member
	}
	i := slices.IndexFunc(s.spec.Members, Member.isChart)
	if i < 0 {
		return nil
	}
	g.object = s.spec.Members[i].Name
	return &s.spec.Members[i]
}

// upgradeChart changes a chart's version and values, which adds and drops objects, and sometimes fails in a cluster.
func (g *Generator) upgradeChart(s *stack) {
	member := g.chartMember(s)
	if member == nil {
		return
	}
	g.bumpVersion(member)
	g.varyChart(&member.Chart)
	if g.percent(20) {
		member.Chart.FailsIn = pick(g, Clusters()...)
	}
}

// renameChart renames a member and changes nothing else. It spares those that another stack's dependency has named.
func (g *Generator) renameChart(s *stack) {
	if member := g.chartMember(s); member != nil && !g.awaited.Has(member.Name) {
		member.Renames++
		g.renamed.Insert(member.Name)
	}
}

// chartOperation picks an edit that concerns a stack's charts and leaves its spec as it is.
func (g *Generator) chartOperation(s *stack, cluster string) (Edit, bool) {
	member := g.chartMember(s)
	if member == nil {
		return Edit{}, false
	}
	switch roll := g.random.IntN(100); {
	case roll < 25:
		return Edit{Action: Rerender, Stack: s.id}, true
	case roll < 50:
		return Edit{Action: Undo, Stack: s.id}, true
	case roll < 70:
		objects := member.chartObjects()
		if len(objects) == 0 {
			return Edit{}, false
		}
		return Edit{Action: Destroy, Cluster: cluster, Object: pick(g, objects...).Object}, true
	case member.Chart.InRegistry:
		return g.outage(Edit{Action: StopRegistry}, StartRegistry)
	}
	source, _ := member.archiveSource(s.id.Namespace)
	return g.outage(Edit{Action: RemoveSource, Object: source}, RestoreSource)
}
