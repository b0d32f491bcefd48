package diagram

import (
	"strings"

	"fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

// BetweenStacks builds the diagram of the dependencies between stacks. A target that is not among them gets a rounded box.
func BetweenStacks(stacks []stackstatus.Stack) *Diagram {
	d := &Diagram{boxByKey: map[string]int{}}
	for _, stack := range stacks {
		ready, _ := stackstatus.ReadyCondition(stack.FederatedStack)
		d.addBox(stack.Key().String(), stack.Key().String(), strings.TrimSpace(ready.Reason+" "+stack.Status.ReadyClusters))
	}
	for i, stack := range stacks {
		for _, target := range fleet.DependenciesOf(stack) {
			from, listed := d.boxByKey[target.String()]
			if !listed {
				from = d.addRoundedBox(target.String(), target.String())
			}
			d.edges = append(d.edges, edge{from: from, to: i})
		}
	}
	return d
}
