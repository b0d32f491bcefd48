package decide

import (
	"fmt"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
)

// reasonNullDropped warns that a custom resource is stored without a field that its manifest has as null.
const reasonNullDropped = "NullDropped"

// reportDroppedNulls goes by the live objects and not by the cluster's answer to a write, so a restart changes nothing.
func (d *decision) reportDroppedNulls() {
	for _, node := range d.plan.Desired {
		observed := d.snapshot.Objects[node.ID]
		if observed.Live == nil || observed.Applied == nil {
			continue
		}
		var dropped []string
		for _, null := range observed.Applied.Nulls {
			last := len(null) - 1
			parent, _ := null[:last].In(observed.Live.Object, observed.Applied.Object.Object).(tree.Map)
			if _, stored := parent[null[last]]; !stored {
				dropped = append(dropped, null.String())
			}
		}
		if len(dropped) > 0 {
			message := fmt.Sprintf("%s has null where its schema allows none, so these fields are dropped: %s", node.ID, node.Redact(text.List(dropped), nil))
			d.report.Warnings = append(d.report.Warnings, v1alpha1.Warning{Reason: reasonNullDropped, Member: node.Member, Message: message})
		}
	}
}
