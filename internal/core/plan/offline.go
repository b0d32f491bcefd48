package plan

import (
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// RenderOffline is Render for a cluster whose kinds are not known. It ignores the input's catalog, and takes a kind to be
// namespaced unless Kubernetes or the stack itself defines it otherwise. The plan is for showing, and is never applied.
func RenderOffline(in RenderInput) *Plan {
	resolved := in.withValues().resolveCharts()
	given, skipped := splitSkipped(resolved.Current, resolved.Previous)
	var revisions []*Revision
	for _, assigned := range slices.Concat(given, skipped) {
		revisions = append(revisions, assigned.Content)
	}
	in.Catalog = offlineCatalog(revisions...)
	return Render(in)
}

// MemberSpecs returns the members as they are stored: without templates and replicas. They must not be modified.
func (r *Revision) MemberSpecs() []*v1alpha1.Member {
	specs := make([]*v1alpha1.Member, len(r.members))
	for i, member := range r.members {
		specs[i] = &member.Member
	}
	return specs
}
