package ownership

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/internal/plan"
	"fedstack.io/fedstack/internal/tree"
)

// Tenure is a stack's right to an object. The zero value is no right at all.
type Tenure int

const (
	// Foreign objects are neither written nor deleted.
	Foreign Tenure = iota
	// Lapsed objects were the stack's, and no other's since. It may take them back, but not delete them.
	Lapsed
	// Claimed objects carry the stack's claim.
	Claimed
)

// Standing is how a stack stands to a live object.
type Standing struct {
	Tenure Tenure
	// Claim is the stack's own, present or past.
	Claim Claim
	// Holder says whose the object is, if not the stack's alone. It reads well after the object's name.
	Holder string
	// Giver is the stack of the same hub that holds the object, if that could hand it over.
	Giver types.NamespacedName
	// Company is true when other stacks have claims, and Closed when one of those allows no sharing.
	Company, Closed bool
	// Federated is true when the holder is one of KubeFed's objects, from which a migration takes over.
	Federated bool
	// Inherited is true when KubeFed made the object for the federated one that now owns it, which has
	// yet to claim it.
	Inherited bool
}

// StandingOf judges a live object for a stack.
func StandingOf(live *unstructured.Unstructured, owner Owner) Standing {
	standing, federated := standingOf(live, owner), plan.IsFederated(owner.Stack)
	switch label := tree.String(live.Object, "metadata", "labels", plan.KubeFedLabel); {
	case label == "false" && federated:
		return Standing{Holder: "is labelled " + plan.KubeFedLabel + "=false", Company: true, Closed: true}
	case label != "true" || standing.Tenure != Foreign || standing.Company:
	case federated:
		standing.Inherited = true
	default:
		// KubeFed would undo any write.
		return Standing{Holder: "belongs to KubeFed (its label " + plan.KubeFedLabel + ")", Company: true, Closed: true, Federated: true}
	}
	return standing
}

func standingOf(live *unstructured.Unstructured, owner Owner) Standing {
	mine := func(claim Claim) bool { return claim.of(owner) }
	var standing Standing
	for _, claim := range Claims(live) {
		if mine(claim) {
			standing.Tenure, standing.Claim = Claimed, claim
			continue
		}
		standing.Holder, standing.Company = "belongs to "+plan.Describe(claim.Owner().Stack), true
		standing.Federated = plan.IsFederated(claim.Owner().Stack)
		if !claim.From(owner.Hub) {
			standing.Holder += " of hub " + claim.Hub
		} else if !claim.Shared || claim.Created {
			standing.Giver = claim.Owner().Stack
		}
		// A stack of the same name on another hub has the same field manager and annotation.
		standing.Closed = standing.Closed || !claim.Shared || claim.Stack == owner.Stack.String()
	}
	kept := Kept(live)
	if i := slices.IndexFunc(kept, mine); i >= 0 && standing.Tenure != Claimed {
		standing.Tenure, standing.Claim = Lapsed, kept[i]
	}
	if standing.Tenure != Foreign || standing.Company {
		return standing
	}
	if len(kept) > 0 {
		return Standing{Holder: "was kept by " + plan.Describe(kept[0].Owner().Stack)}
	}
	// kubectl replace drops annotations, but leaves the record of who wrote the other fields.
	if appliedBy(live, owner.Manager()) != nil {
		return Standing{Tenure: Lapsed}
	}
	return Standing{Holder: outsider(live)}
}

func outsider(live *unstructured.Unstructured) string {
	metadata := tree.Object(live.Object, "metadata")
	if release := tree.String(metadata, "annotations", "meta.helm.sh/release-name"); release != "" {
		return "belongs to Helm release " + release
	}
	if owners := tree.Objects(metadata, "ownerReferences"); len(owners) > 0 {
		return fmt.Sprintf("belongs to %s %s", tree.String(owners[0], "kind"), tree.String(owners[0], "name"))
	}
	for _, entry := range managedFields(live) {
		if tree.String(entry, "subresource") == "" {
			return "already exists, written by " + tree.String(entry, "manager")
		}
	}
	return "already exists, and belongs to no stack"
}

func managedFields(live *unstructured.Unstructured) []tree.Map {
	return tree.Objects(live.Object, "metadata", "managedFields")
}

// appliedBy returns a manager's server-side apply entry, or nil.
func appliedBy(live *unstructured.Unstructured, manager string) tree.Map {
	for _, entry := range managedFields(live) {
		if entry["manager"] == manager && entry["operation"] == "Apply" && tree.String(entry, "subresource") == "" {
			return entry
		}
	}
	return nil
}
