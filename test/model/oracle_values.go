package model

import (
	"slices"
	"strings"
)

// checkInput checks the value with which a consumer is written.
func (o *oracle) checkInput(write Write, before *objectHistory) *Violation {
	specs := o.specsWith(write.Name, write.Version)
	if write.Verb == Deleted || len(specs) == 0 || write.Verb == Updated && write.Input == before.Input {
		return nil
	}
	member, _ := specs[0].Spec.member(write.Name)
	input, stack := member.Input, specs[0].Stack
	// A list may be empty.
	if write.Input == "" && (input.Member == "" || input.List) {
		return nil
	}
	for _, value := range parseInput(write.Input) {
		if !slices.ContainsFunc(Clusters(), func(cluster string) bool { return o.hasGiven(cluster, input.Member, value) }) {
			return violation(ValueNeverGiven, "got %q from %s", write.Input, input.Member).about(stack, input.Member)
		}
		if input.Stack.Name == "" && !o.mayHaveReached(stack, input.Member, value.version, write.Cluster) {
			return violation(ValueAheadOfTurn, "got %q, which has version %d of %s", write.Input, value.version, input.Member).about(stack, input.Member)
		}
	}
	if write.Late {
		return nil
	}
	return o.checkSuspension(write, stack)
}

func (o *oracle) hasGiven(cluster, producer string, value received) bool {
	given := outputOf(State{Version: value.version, UID: value.uid})
	return (value.cluster == "" || value.cluster == cluster) && slices.Contains(o.objectHistory(cluster, producer).outputs, given)
}

// mayHaveReached reports whether a cluster may have had the turn of a revision with a version of a member, or a later one.
func (es edits) mayHaveReached(stack Stack, name string, version int, cluster string) bool {
	specs := es.specsOf(stack).specsWith(name, version)
	return len(specs) > 0 && es.from(specs[0]).any(func(e Edit) bool { return e.Action == Set && !e.Spec.Invalid && es.mayReach(e, cluster) })
}

// checkFinalInput compares a consumer with the producers as they are in the end.
func checkFinalInput(consumer State, input Input, states map[objectKey]State) *Violation {
	if input.Member == "" {
		return nil
	}
	var want []string
	for _, cluster := range Clusters() {
		producer, present := states[objectKey{cluster, input.Member}]
		switch {
		case !present || len(producer.Claims) == 0:
		case input.List:
			want = append(want, cluster+"="+outputOf(producer))
		case cluster == consumer.Cluster, want == nil:
			want = []string{outputOf(producer)}
		}
	}
	// A consumer that outlives its producer keeps its last value.
	if joined := strings.Join(want, ","); consumer.Input != joined && want != nil {
		return violation(NotConverged, "has the input %q, not %q", consumer.Input, joined)
	}
	return nil
}
