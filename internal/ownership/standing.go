package ownership

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	// Holder says, of a foreign object, whose it is. It reads well after the object's name.
	Holder string
}

// StandingOf judges a live object for a stack.
func StandingOf(live *unstructured.Unstructured, owner Owner) Standing {
	mine := func(claim Claim) bool { return claim.of(owner) }
	claims := Claims(live)
	if i := slices.IndexFunc(claims, mine); i >= 0 {
		return Standing{Tenure: Claimed, Claim: claims[i]}
	}
	if len(claims) > 0 {
		holder := "belongs to stack " + claims[0].Stack
		if !claims[0].From(owner.Hub) {
			holder += " of hub " + claims[0].Hub
		}
		return Standing{Holder: holder}
	}

	kept := marks(live, plan.KeptPrefix)
	if i := slices.IndexFunc(kept, mine); i >= 0 {
		return Standing{Tenure: Lapsed, Claim: kept[i]}
	}
	if len(kept) > 0 {
		return Standing{Holder: "was kept by stack " + kept[0].Stack}
	}
	// kubectl replace drops annotations, but leaves the record of who wrote the other fields.
	if appliedBy(live, owner.Manager()) != nil {
		return Standing{Tenure: Lapsed, Claim: Claim{Created: true}}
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
