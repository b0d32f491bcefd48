package plan

import (
	"slices"
)

// groupVersion is what one assignment has of a hook group.
type groupVersion struct {
	assigned AssignedRevision
	// age is the position of the assignment among those that the cluster was given, newest first.
	age int
	// member is nil for the stack's own group.
	member *Member
	nodes  []*Node
}

// addHookGroups fills in the plan's HookGroups. newestFirst has the rendered form of each entry of given.
func (p *Plan) addHookGroups(newestFirst []*renderedAssignment, given, skipped []AssignedRevision) {
	if len(given) == 0 {
		return
	}
	p.HookGroups = []*HookGroup{{Key: OwnHookGroup, Leaving: p.Leaving}}
	versions := map[string][]groupVersion{}
	for age, assigned := range given {
		own := groupVersion{assigned: assigned, age: age}
		if given[0].Content.ownGroupHasHooks() {
			own.nodes = nodesIn(OwnHookGroup, newestFirst[age].nodes)
		}
		versions[OwnHookGroup] = append(versions[OwnHookGroup], own)
		for _, member := range newestFirst[age].members {
			current := age == 0 && !p.Leaving
			hasObjects := !member.Unrendered && len(member.Nodes) > 0
			if member.HookGroup == OwnHookGroup || !current && !hasObjects {
				continue
			}
			if p.hookGroup(member.HookGroup) == nil {
				p.HookGroups = append(p.HookGroups, &HookGroup{
					Key: member.HookGroup, Member: member.Name, IsChart: member.Render != nil || member.Unrendered, Leaving: !current, Unrendered: member.Unrendered,
				})
			}
			if !member.Unrendered {
				versions[member.HookGroup] = append(versions[member.HookGroup], groupVersion{assigned: assigned, age: age, member: member, nodes: member.Nodes})
			}
		}
	}
	if len(p.HookGroups) > 1 {
		p.assignPruneNodes(versions)
	}
	for _, group := range p.HookGroups {
		if ofGroup := versions[group.Key]; len(ofGroup) > 0 {
			p.describeGroup(group, ofGroup, revisionsAfter(ofGroup[0].assigned, given[:ofGroup[0].age], skipped))
		}
	}
}

func nodesIn(key string, nodes []*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *Node) bool { return node.HookGroup != key })
}

// assignPruneNodes decides which group each object to prune is removed with. A group whose workloads have moved to
// another is not removed at all: the other takes its place, and gets the rest of its objects.
func (p *Plan) assignPruneNodes(versions map[string][]groupVersion) {
	for _, node := range p.Prune {
		for version := range node.Versions {
			if !version.Policy.Placeholder {
				node.HookGroup = version.HookGroup
				break
			}
		}
	}
	for _, group := range slices.Clone(p.HookGroups[1:]) {
		if !group.Leaving {
			continue
		}
		successor := p.successorOf(group, versions[group.Key][0])
		if successor == nil {
			continue
		}
		successor.Replaces = slices.Concat(successor.Replaces, []string{group.Key}, group.Replaces)
		p.HookGroups = slices.DeleteFunc(p.HookGroups, func(other *HookGroup) bool { return other == group })
		for _, node := range nodesIn(group.Key, p.Prune) {
			node.HookGroup = successor.Key
		}
	}
	for _, node := range p.Prune {
		if group := p.HookGroupOf(node); !p.Leaving && group != nil && group.Leaving {
			node.Policy.StaysWithGroup = false
		}
	}
}

// successorOf returns another group that now has one of the workloads that a group had last, or nil.
func (p *Plan) successorOf(group *HookGroup, last groupVersion) *HookGroup {
	objects := OrdinaryObjects(slices.Clone(last.nodes))
	essential := EssentialAmong(objects)
	for _, old := range objects {
		// Whether an unrendered chart has the object is not known yet, and until then nothing is pruned.
		if node := p.byID[old.ID]; essential(old) && node.HookGroup != group.Key && (!node.Policy.Placeholder || !p.IsDesired(node.ID)) {
			return p.HookGroupOf(node)
		}
	}
	return nil
}

// describeGroup sets a group's content and hooks. versions is newest first, and later has the revisions after the newest.
func (p *Plan) describeGroup(group *HookGroup, versions []groupVersion, later []AssignedRevision) {
	newest := versions[0]
	group.Assignment, group.Content = AssignmentID(newest.assigned.Assignment), newest.content()
	if newest.member != nil {
		group.Render = newest.member.Render
	}
	if !newest.hasHooks() {
		return
	}
	group.Content.Digest = digestOf(newest.nodes)
	if age := slices.IndexFunc(versions, func(version groupVersion) bool { return !version.hasHooks() }); age > 0 {
		group.Previous = versions[age].content()
		group.Previous.Digest = digestOf(versions[age].nodes)
	}

	nodes := newest.nodes
	if !group.Leaving && !group.Unrendered {
		nodes = nodesIn(group.Key, p.Desired)
	}
	// Later revisions have a say although the cluster never got them, so that Skip takes effect at once.
	skips := memoize(func(name string) bool {
		return lastWordOnDeleteHooks(&newest.assigned.Content.member(name).Member, later).skips
	})
	for _, node := range nodes {
		for version := range node.HookVersions {
			// Another group may have the object by now. A removal gets no new values, so it cannot wait for any.
			if !group.Leaving || !p.IsDesired(node.ID) && p.byID[node.ID].HookGroup == group.Key && !skips(version.Member) && !version.LacksInputs() {
				group.Hooks = append(group.Hooks, version)
			}
		}
	}
	// The sort is stable, so equal hooks stay in dependency order.
	slices.SortStableFunc(group.Hooks, func(a, b *Node) int { return compareHooks(a.Content, b.Content) })

	if group.Leaving && newest.member != nil && len(later) > 0 {
		heir := heirOf(&newest.assigned.Content.member(newest.member.Name).Member, later[len(later)-1].Content.specMembers())
		if group.Dropped = heir == nil; heir != nil {
			group.Member = heir.Name
		}
	}
}

// content returns the version's content, without a digest.
func (v groupVersion) content() GroupContent {
	content := GroupContent{Revision: v.assigned.Content.Hash, Number: v.assigned.Number}
	if v.member != nil && v.member.Render != nil {
		content.Render = v.member.Render.Hash()
	}
	return content
}

// hasHooks is true for the stack's own group even if they are placed elsewhere, since a change of labels may bring them.
func (v groupVersion) hasHooks() bool {
	if v.member == nil {
		return v.assigned.Content.ownGroupHasHooks()
	}
	return slices.ContainsFunc(v.nodes, func(node *Node) bool { return node.Hook != nil || len(node.OtherHooks) > 0 })
}

func (r *Revision) ownGroupHasHooks() bool {
	return r.hasHooks && slices.ContainsFunc(r.members, func(member *compiledMember) bool { return member.hookGroup() == OwnHookGroup && member.hasHooks() })
}
