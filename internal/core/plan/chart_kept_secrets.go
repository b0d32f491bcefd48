package plan

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

// keepLookedUpSecrets keeps the Secrets that a chart looks up wherever pruning leaves its volume claims behind. The data
// on them opens only with those passwords, which a reinstall looks up again. It also keeps one that the chart still
// looks up and no longer renders. It needs the other removal policies set.
func (p *Plan) keepLookedUpSecrets() {
	kept := false
	for _, secret := range p.Prune {
		if secret.ID.GroupKind != SecretKind || secret.HookGroup == "" {
			continue
		}
		// An outline may have claims that this cluster's values turn off, so it counts only where the render is lost.
		leavesClaims := func(node *Node) bool {
			return node.HookGroup == secret.HookGroup && (!node.Policy.Placeholder || secret.Policy.Placeholder) && p.leavesClaims(node)
		}
		if p.isStillLookedUp(secret) || mayBeLookedUp(secret) && slices.ContainsFunc(p.Prune, leavesClaims) {
			secret.Policy.Removal, kept = min(secret.Policy.Removal, KeepUnlessShared), true
		}
	}
	if kept {
		p.preventCascadingDeletes()
	}
}

// isStillLookedUp is true, for example, for a chart that renders its Secret only while there is none.
func (p *Plan) isStillLookedUp(secret *Node) bool {
	return slices.ContainsFunc(p.Members, func(member *Member) bool {
		return member.HookGroup == secret.HookGroup && member.Render != nil &&
			slices.Contains(member.Render.Facts().Secrets, secret.ID.Namespace+"/"+secret.ID.Name)
	})
}

func mayBeLookedUp(secret *Node) bool {
	wasRendered := false
	for version := range secret.Versions {
		if version.Policy.LookedUp {
			return true
		}
		wasRendered = wasRendered || !version.Policy.Placeholder
	}
	return !wasRendered
}

// leavesClaims reports whether a volume claim may still be there once an object has been pruned.
func (p *Plan) leavesClaims(node *Node) bool {
	if namespace := namespaceID(node.ID.Namespace); p.pruneIDs.Has(namespace) && p.byID[namespace].Policy.Removal == Delete {
		return false
	}
	mayStay := node.Policy.Removal <= KeepUnlessShared || node.Policy.Removal == DeleteIfCreated && node.Policy.Ownership != v1alpha1.OwnershipExclusive
	switch node.ID.GroupKind {
	case volumeClaimKind:
		return mayStay
	case schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}:
		for version := range node.Versions {
			spec := tree.Object(version.Object.Object, "spec")
			deletes := tree.String(spec, "persistentVolumeClaimRetentionPolicy", "whenDeleted") == string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
			if version.Policy.Placeholder == node.Policy.Placeholder && len(tree.Objects(spec, "volumeClaimTemplates")) > 0 && (mayStay || !deletes) {
				return true
			}
		}
	}
	return false
}
