package plan

import "slices"

// Handovers lists, for the objects that a plan prunes, the other owners whose plans have them too.
type Handovers struct {
	// NextOwners has an owner that desires the object, and takes it over.
	NextOwners map[ID]Owner
	// FailedNextOwners has an owner that desires the object, and will take it over once its plan has no errors.
	FailedNextOwners map[ID]Owner
	// UnrenderedNextOwners has an owner with a chart that is likely to desire the object once it is rendered.
	UnrenderedNextOwners map[ID]Owner
	// PreviousOwners has an owner that prunes the object too, and so may have just handed it over to this one.
	PreviousOwners map[ID]Owner
}

// Handovers finds the other owners of the objects that a plan prunes. If several qualify, the first by
// Owner.Compare is chosen.
func (c *ClusterPlans) Handovers(plan *Plan) Handovers {
	handovers := Handovers{NextOwners: map[ID]Owner{}, FailedNextOwners: map[ID]Owner{}, UnrenderedNextOwners: map[ID]Owner{}, PreviousOwners: map[ID]Owner{}}
	c.addUnlistedNextOwners(plan, handovers.UnrenderedNextOwners)
	for _, node := range plan.Prune {
		for _, other := range slices.Backward(c.byObject[node.ID]) {
			switch {
			case other.Owner == plan.Owner:
			case !other.IsDesired(node.ID):
				if mayAffectEachOther(plan, other) {
					handovers.PreviousOwners[node.ID] = other.Owner
				}
			case !other.MayAffect(plan.Owner), other.byID[node.ID].Policy.DeniedMessage != "":
				// The other owner desires the object, but may not have it.
			case len(other.RenderErrors) > 0:
				handovers.FailedNextOwners[node.ID] = other.Owner
			case other.byID[node.ID].Policy.Placeholder:
				handovers.UnrenderedNextOwners[node.ID] = other.Owner
			default:
				handovers.NextOwners[node.ID] = other.Owner
			}
		}
	}
	return handovers
}
