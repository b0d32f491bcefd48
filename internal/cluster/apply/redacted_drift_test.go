package apply

import (
	"errors"
	"slices"
	"testing"

	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

func TestNothingSaidOfASensitiveObjectQuotesItsValues(t *testing.T) {
	version := func(fields string, sensitive bool) *plan.Node {
		object := testkit.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, "+fields+"}")
		return &plan.Node{ID: plan.IDOf(object), Content: plan.Content{Object: object}, Policy: plan.Policy{Sensitive: sensitive}}
	}
	// Only the version that the cluster still has came from a Secret.
	node := version("immutable: true", false)
	node.PreviousVersions = []*plan.Node{version("data: {hunter2: swordfish}", true)}
	action := decide.Action{Verb: decide.Repair, Node: node}

	if got, want := failureOf(action, errors.New("cannot drop swordfish")).Message, "failed to repair: cannot drop [redacted]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	drifts := []ownership.Drift{{Path: ".data.hunter2", Pointer: "/data/hunter2"}, {Path: ".immutable", Pointer: "/immutable"}}
	repair, _ := new(objectState).recordRepair(action, actionResult{overwritten: drifts}, "")
	if want := []ownership.Drift{{Path: ".data.[redacted]"}, drifts[1]}; !slices.Equal(repair.Fields, want) {
		t.Errorf("got %v, want %v", repair.Fields, want)
	}
}
