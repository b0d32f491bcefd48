package decide

import (
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
)

// reportHealthConcerns shows the objects that are ready only by the legacy rules of their revision. It runs once all
// else is decided, because a verdict that an upgrade has changed must hold no dependent and no removal.
func (d *decision) reportHealthConcerns() {
	for _, node := range d.plan.Desired {
		concern := d.snapshot.Objects[node.ID].Health.Concern
		if concern == "" {
			continue
		}
		i := slices.IndexFunc(d.report.Members, func(member v1alpha1.MemberStatus) bool { return member.Name == node.Member })
		if i < 0 || d.report.Members[i].State != v1alpha1.StateReady {
			continue
		}
		member, status := &d.report.Members[i], progressing(node, concern)
		member.State, member.ReadyByLegacyRules = status.state, true
		if i < maxMemberMessages {
			member.Message, member.Cause = text.Line(status.message()), status.reason.causeIn(node.Member)
		}
		if d.report.State == v1alpha1.StateReady {
			d.report.State, d.report.Reason = status.state, status.reason
			d.report.Message = text.Line(node.Member + ": " + status.message())
		}
	}
}
