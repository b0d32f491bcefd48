package renders

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
)

// ProgressOf reads the report of a plan that was rendered with these renders. lost has the assignments that the plan
// lacks, because their revisions cannot be read. Any render may have objects of those.
func (o Opened) ProgressOf(binding *v1alpha1.StackBinding, p *plan.Plan, report decide.Report, lost []v1alpha1.Assignment) Progress {
	progress := Progress{Ready: sets.New[string](), Unused: sets.New[string]()}
	if p.Leaving || len(p.RenderErrors) > 0 || report.Loading {
		return progress
	}
	progress.Number = binding.Spec.Assignment.Number
	for _, render := range o.InUse {
		if len(lost) == 0 && !report.RendersInUse.Has(render.Hash()) {
			progress.Unused.Insert(render.Hash())
		}
	}
	for _, member := range p.Members {
		if member.Chart == nil {
			continue
		}
		// The latest render stays while its chart does, since it says whether the next one is an upgrade.
		latest, _ := o.Record.latest(member.HookGroup)
		progress.Unused.Delete(latest.Hash)
		isReady := func(status v1alpha1.MemberStatus) bool {
			return status.Name == member.Name && status.State == v1alpha1.StateReady
		}
		if member.Render != nil && slices.ContainsFunc(report.Members, isReady) {
			progress.Ready.Insert(member.Render.Hash())
		}
	}
	return progress
}
