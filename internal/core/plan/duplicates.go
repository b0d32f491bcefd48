package plan

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// listing is one place where a revision lists an object.
type listing struct {
	member  *compiledMember
	content Content
}

// validateUniqueObjects checks that no object is sure to be due twice in one cluster. Whether two selectors overlap
// depends on the clusters' labels, so that is found when a cluster's plan is rendered.
func validateUniqueObjects(revision *Revision, errs *errorList) {
	listings := map[ID][]listing{}
	for _, member := range revision.members {
		for _, content := range member.contents {
			id := revision.assumedID(content)
			collides := func(other listing) bool {
				mayShare := member.hookGroup() == other.member.hookGroup() && mayShareID(content, other.content)
				return !mayShare && alwaysOverlap(member.Placement, other.member.Placement)
			}
			if i := slices.IndexFunc(listings[id], collides); i >= 0 {
				errs.add(member.Name, duplicateObjectError(IDOf(content.Object), listings[id][i].member.Name))
				continue
			}
			listings[id] = append(listings[id], listing{member: member, content: content})
		}
	}
}

// alwaysOverlap reports whether two members' placements have a cluster in common whatever labels the clusters have.
func alwaysOverlap(a, b *v1alpha1.Placement) bool {
	if a == nil || b == nil || equality.Semantic.DeepEqual(a, b) {
		return true
	}
	return slices.ContainsFunc(a.Clusters, func(cluster v1alpha1.ClusterReference) bool { return slices.Contains(b.Clusters, cluster) })
}

func duplicateObjectError(id ID, otherMember string) error {
	return fmt.Errorf("%s is already in member %s", id, otherMember)
}

// mergeDuplicates leaves one node for each ID. An ordinary object comes before the hooks with its ID, which become
// its OtherHooks. Any other duplicate is an error.
func (in RenderInput) mergeDuplicates(rendered *renderedAssignment) {
	first := make(map[ID]*Node, len(rendered.nodes))
	for _, node := range rendered.nodes {
		if other := first[node.ID]; other == nil || other.Hook != nil && node.Hook == nil {
			first[node.ID] = node
		}
	}
	if len(first) == len(rendered.nodes) {
		return
	}
	isDuplicate := func(node *Node) bool { return first[node.ID] != node }
	for _, node := range rendered.nodes {
		if !isDuplicate(node) {
			continue
		}
		kept := first[node.ID]
		versions := append([]*Node{kept}, kept.OtherHooks...)
		// The phases of two hook groups may coincide.
		collides := func(other *Node) bool {
			return node.HookGroup != other.HookGroup || !mayShareID(node.Content, other.Content)
		}
		switch i := slices.IndexFunc(versions, collides); {
		case i < 0:
			kept.OtherHooks = append(kept.OtherHooks, node)
		case in.skipOverrides && node.assumedID == kept.assumedID:
			// With no cluster, every member counts as placed. Compile has checked their placements.
		default:
			// Two objects that differ only in their namespace are the same one if their kind is cluster-scoped.
			rendered.errors[node.Member] = duplicateObjectError(node.ID, versions[i].Member).Error()
		}
	}
	rendered.nodes = slices.DeleteFunc(rendered.nodes, isDuplicate)
	for _, member := range rendered.members {
		member.Nodes = slices.DeleteFunc(member.Nodes, isDuplicate)
	}
}

// Replacements returns those of the other members that list an object of a member. It also reports whether they
// list all of its objects.
func (r *Revision) Replacements(name string, others sets.Set[string]) (replacements []string, complete bool) {
	member := r.member(name)
	if member == nil {
		return nil, false
	}
	complete = true
	for _, content := range member.contents {
		found := false
		for _, other := range r.deletionSettings()[r.assumedID(content)] {
			if other.member != name && others.Has(other.member) && content.Hook == nil && other.Hook == "" {
				replacements, found = appendUnique(replacements, other.member), true
			}
		}
		complete = complete && found
	}
	return replacements, complete && len(replacements) > 0
}
