package plan

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/scheduler"
)

// placeholderHash is the hash of every placeholder. No claim has it.
const placeholderHash = "placeholder"

// ChartRenders is what a cluster's binding records about the stack's charts. Sets are of hook groups.
type ChartRenders struct {
	// InUse has the renders whose objects the cluster may have, newest first. They are part of the inventory.
	InUse []*RenderedChart
	// Outdated has the charts whose newest render must not be applied, as when a user has asked for another.
	Outdated sets.Set[string]
	// Installed has the charts that have been ready in the cluster.
	Installed sets.Set[string]
}

// resolveCharts returns the input with revisions whose chart members have this cluster's objects. A render that no
// assignment asks for any more is added with a copy of the newest assignment that has its release, which supplies the
// member's settings. So no object drops out of the inventory while its render is in use.
func (in RenderInput) resolveCharts() RenderInput {
	if in.skipOverrides {
		return in
	}
	used := sets.New[*RenderedChart]()
	resolve := func(assigned AssignedRevision, current bool) AssignedRevision {
		assigned.Content = assigned.Content.withChartMembers(func(member *compiledMember) {
			in.resolveMember(assigned, member, current)
			used.Insert(member.render)
		})
		return assigned
	}
	if in.Current != nil {
		in.Current = new(resolve(*in.Current, true))
	}
	previous := make([]AssignedRevision, len(in.Previous))
	for i, assigned := range in.Previous {
		previous[i] = resolve(assigned, false)
	}
	in.Previous = previous
	for _, render := range slices.Backward(in.Renders.InUse) {
		if !used.Has(render) {
			in.addSupersededRender(render)
		}
	}
	return in
}

// resolveMember gives a copy of a chart member its render, or else what stands in for one.
func (in RenderInput) resolveMember(assigned AssignedRevision, member *compiledMember, current bool) {
	group := member.hookGroup()
	ofRelease := slices.DeleteFunc(slices.Clone(in.Renders.InUse), func(render *RenderedChart) bool { return render.HookGroup() != group })
	if member.hasArchive() && !assigned.Skipped && !slices.Contains(assigned.Omit, member.Name) {
		input, _ := assigned.Content.ChartInput(member.Name, scheduler.Cluster{Name: in.Cluster, Labels: assigned.ClusterLabels})
		input, member.inputsErr = input.withInputs(assigned.values)
		hash, err := input.Hash()
		member.renderInput, member.renderInputErr = &input, err
		i := slices.IndexFunc(ofRelease, func(render *RenderedChart) bool { return render.InputHash() == hash })
		// Going back to an earlier render is a step of its own, which is recorded first.
		if i >= 0 && !current || i == 0 && !in.Renders.Outdated.Has(group) {
			member.setRender(assigned.Content, ofRelease[i])
			return
		}
	}

	var objects []chartObject
	seen := sets.New[ID]()
	add := func(from []chartObject, outlineOnly bool) {
		for _, object := range from {
			if id := assigned.Content.assumedID(object.content); !seen.Has(id) {
				seen.Insert(id)
				object.content.outlineOnly = outlineOnly
				objects = append(objects, object)
			}
		}
	}
	for _, render := range ofRelease {
		add(render.objects(), false)
	}
	if !current {
		member.inRenders = seen.Clone()
	}
	if outline := member.chart.outline; outline != nil {
		add(outline.objects, true)
	}
	member.setChartObjects(assigned.Content, objects)
	member.state, member.chartWarnings = unrendered, nil
}

func (m *compiledMember) setRender(of *Revision, render *RenderedChart) {
	m.setChartObjects(of, render.objects())
	m.state, m.render, m.renderHash, m.inRenders = rendered, render, render.Hash(), nil
}

func (in *RenderInput) addSupersededRender(render *RenderedChart) {
	all := in.Previous
	if in.Current != nil {
		all = slices.Concat([]AssignedRevision{*in.Current}, all)
	}
	for i, host := range all {
		hosts := func(member *compiledMember) bool {
			return member.hookGroup() == render.HookGroup() && !slices.Contains(host.Omit, member.Name)
		}
		if host.Skipped || !slices.ContainsFunc(host.Content.members, hosts) {
			continue
		}
		host.Content = host.Content.withChartMembers(func(member *compiledMember) {
			if !hosts(member) {
				return
			}
			member.setRender(host.Content, render)
			if member.renderInput != nil {
				if hash, _ := member.renderInput.Hash(); hash != render.InputHash() {
					member.renderInput = nil
				}
			}
		})
		in.Previous = slices.Insert(in.Previous, i+1-(len(all)-len(in.Previous)), host)
		return
	}
}

// withChartMembers returns a copy of the revision, with the same hash, in which change has been called on a copy of
// each chart member. A revision without charts is returned as it is.
func (r *Revision) withChartMembers(change func(*compiledMember)) *Revision {
	if !r.HasCharts() {
		return r
	}
	resolved := &Revision{
		Hash: r.Hash, stored: r.stored, dependencies: r.dependencies, members: slices.Clone(r.members),
		healthChecks: r.healthChecks, labelKeys: r.labelKeys, compiled: cmp.Or(r.compiled, r),
	}
	for i, member := range r.members {
		if member.Chart != nil {
			member = new(*member)
			change(member)
			resolved.members[i] = member
		}
		resolved.hasHooks = resolved.hasHooks || member.state != unrendered && member.hasHooks()
	}
	return resolved
}

// describeCharts sets the fields of a plan that the resolve step reads. given has resolved revisions.
func (p *Plan) describeCharts(given []AssignedRevision) {
	for age, assigned := range given {
		if !assigned.Content.HasCharts() {
			continue
		}
		p.HasCharts = true
		if age == 0 && !p.Leaving {
			p.current = assigned.Content
			continue
		}
		for _, member := range assigned.Content.members {
			if _, known := p.UnrenderedPrevious[member.hookGroup()]; member.state == unrendered && member.renderInput != nil && !member.renderInput.LacksInputs() && !known {
				if p.UnrenderedPrevious == nil {
					p.UnrenderedPrevious = map[string]ChartInput{}
				}
				p.UnrenderedPrevious[member.hookGroup()] = *member.renderInput
			}
		}
	}
}

// hasNode reports whether one of a member's contents is part of a plan. An unrendered chart has no hooks, and as a
// previous assignment it adds only the objects that no render lists.
func (m *compiledMember) hasNode(of *Revision, index int) bool {
	content := m.contents[index]
	return m.state != unrendered || content.Hook == nil && !m.inRenders.Has(of.assumedID(content))
}

// finishChartMember sets what is particular to a chart on a member of a plan, and on its nodes.
func (in RenderInput) finishChartMember(assigned AssignedRevision, compiled *compiledMember, member *Member) error {
	member.Chart, member.Render, member.Unrendered = compiled.renderInput, compiled.render, compiled.state == unrendered
	for _, content := range compiled.contents {
		if id := assigned.Content.assumedID(content); content.Hook == nil && compiled.inRenders.Has(id) {
			member.inLaterRenders = append(member.inLaterRenders, in.resolveScope(id))
		}
	}
	for _, node := range member.Nodes {
		node.Render, node.Policy.ChartCRD, node.Policy.Placeholder = compiled.render, node.chartCRD, member.Unrendered
		if compiled.render != nil {
			node.Chart = compiled.renderInput
		}
		if member.Unrendered {
			// The content is an earlier render's or the outline's, and what the next render will read is not known.
			node.Policy.Sensitive = true
		} else if render := compiled.render; render != nil {
			node.Policy.Sensitive, node.Policy.LookedUp = render.Sensitive(), render.lookedUp(node.ID)
		}
	}
	if compiled.state == rendered {
		key := assigned.Content.Workload(member.Name)
		isDivided := slices.ContainsFunc(assigned.Shares, func(share v1alpha1.Share) bool { return share.Workload == key })
		if isDivided && !slices.ContainsFunc(member.Nodes, func(node *Node) bool { return node.assumedID.Key() == key }) {
			return fmt.Errorf("replicas: the chart has no %s in this cluster, and its workload must have the same name in all", key)
		}
	}
	return compiled.renderInputErr
}

// keyHashes replaces the hashes that are written to clusters and bindings, for the nodes of charts.
func keyHashes(nodes []*Node) {
	for _, node := range nodes {
		for _, version := range append([]*Node{node}, node.OtherHooks...) {
			switch {
			case version.Policy.Placeholder:
				version.Hash, version.manifestHash = placeholderHash, placeholderHash
			case version.Policy.Sensitive:
				for _, hash := range []*string{&version.Hash, &version.JobRunHash, &version.manifestHash} {
					if *hash != "" {
						*hash = text.Hash(slices.Concat(version.Render.own.stored.Key, []byte(*hash)))
					}
				}
			}
		}
	}
}

// dropYieldingNodes drops each placeholder, and each entry of a chart's crds/, that another node has the ID of.
func dropYieldingNodes(rendered *renderedAssignment) {
	if !slices.ContainsFunc(rendered.nodes, func(node *Node) bool { return yieldRank(node) > 0 }) {
		return
	}
	best := make(map[ID]*Node, len(rendered.nodes))
	for _, node := range rendered.nodes {
		if other := best[node.ID]; other == nil || yieldRank(node) < yieldRank(other) {
			best[node.ID] = node
		}
	}
	yields := func(node *Node) bool { return yieldRank(node) > 0 && best[node.ID] != node }
	rendered.nodes = slices.DeleteFunc(rendered.nodes, yields)
	for _, member := range rendered.members {
		member.Nodes = slices.DeleteFunc(member.Nodes, yields)
	}
}

// yieldRank is lower for the node that keeps an ID. An entry of crds/ has the same rank while its chart awaits the next
// render, or another chart's version of that CRD would be applied meanwhile.
func yieldRank(node *Node) int {
	switch {
	case node.outlineOnly:
		return 3 + countTrue(node.Policy.ChartCRD)
	case node.Policy.ChartCRD:
		return 2
	}
	return countTrue(node.Policy.Placeholder)
}
