package decide

import (
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

func TestRecreateIsAdvisedOnlyIfItLosesNoData(t *testing.T) {
	const (
		set       = "apiVersion: apps/v1, kind: StatefulSet, spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, volumeClaimTemplates: [{metadata: {name: data}}], "
		retaining = "apiVersion: apps/v1, kind: StatefulSet, spec: {volumeClaimTemplates: [{metadata: {name: data}}], "
		secret    = "apiVersion: v1, kind: Secret, "
		generated = "metadata: {managedFields: [{manager: operator, fieldsV1: {'f:data': {'f:key': {}}}}]}, data: {key: eA==}"
	)
	for name, test := range map[string]struct {
		live, desired, advice string
		// deletion is how recreate: true has the object deleted. It is empty if that is refused.
		deletion metav1.DeletionPropagation
	}{
		"the same pods":               {set + "podManagementPolicy: a}", set + "podManagementPolicy: b}", "set recreate: true to replace it; its pods keep", "Orphan"},
		"other pods":                  {retaining + "serviceName: a}", retaining + "serviceName: b}", "set recreate: true to replace it", "default"},
		"other pods, and no claims":   {set + "selector: {matchLabels: {a: b}}}", set + "selector: {matchLabels: {a: c}}}", "would delete its volume claims", ""},
		"a custom resource":           {"apiVersion: example.com/v1, kind: Database", "apiVersion: example.com/v1, kind: Database", "may delete the data", "default"},
		"a generated key":             {secret + generated, secret + "data: {key: ''}", "data that others have added", "default"},
		"a key that the template has": {secret + generated, secret + "data: {key: eQ==}", "set recreate: true", "default"},
	} {
		live, desired := testkit.Object(t, "{"+test.live+"}"), testkit.Object(t, "{"+test.desired+"}")
		node := &plan.Node{ID: plan.IDOf(desired), Content: plan.Content{Object: desired}, Policy: plan.Policy{Removal: plan.DeleteIfCreated}}
		owned := ownership.Status{State: ownership.Owned, Claim: ownership.Claim{Created: true}}
		if advice := RecreateAdvice(Action{Verb: Update, Node: node, Live: live}, owned, errors.New("immutable")); !strings.Contains(advice, test.advice) {
			t.Errorf("%s: the advice is %q, want %q", name, advice, test.advice)
		}

		node.Policy.Recreate = true
		d := &decision{plan: &plan.Plan{}}
		d.decideImmutable(node, Observed{Live: live, Ownership: owned, Failure: &Failure{Verb: Update, Immutable: true}})
		var deletion metav1.DeletionPropagation
		if action := d.actions[0]; action.Verb == Delete {
			deletion = ptr.Deref(action.Node.Policy.DeleteOptions.PropagationPolicy, "default")
		}
		if deletion != test.deletion || node.Policy.DeleteOptions.PropagationPolicy != nil {
			t.Errorf("%s: the deletion is %q, want %q and the plan unchanged", name, deletion, test.deletion)
		}
	}
}

func TestOrphanedPodsAreDeletedWhenTheirStatefulSetWouldBe(t *testing.T) {
	running := testkit.Object(t, "{apiVersion: v1, kind: Pod, metadata: {name: db-0}}")
	terminating := testkit.Object(t, "{apiVersion: v1, kind: Pod, metadata: {name: db-1, deletionTimestamp: '2026-01-01T00:00:00Z'}}")
	node := &plan.Node{ID: plan.IDOf(testkit.Object(t, "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}}"))}
	for name, test := range map[string]struct {
		snapshot               Snapshot
		pod                    *unstructured.Unstructured
		hasTurn, deletes, gone bool
	}{
		"in its turn":        {pod: running, hasTurn: true, deletes: true},
		"before its turn":    {pod: running},
		"terminating":        {pod: terminating, hasTurn: true},
		"held":               {pod: running, hasTurn: true, snapshot: Snapshot{Holds: map[plan.ID]Hold{node.ID: {Message: "is needed"}}}},
		"unreadable":         {pod: running, hasTurn: true, snapshot: Snapshot{Unreadable: "a stack cannot be read"}},
		"suspended":          {pod: running, hasTurn: true, snapshot: Snapshot{Suspended: true}},
		"with another owner": {pod: running, hasTurn: true, snapshot: Snapshot{NextOwners: map[plan.ID]plan.Owner{node.ID: {}}}, gone: true},
	} {
		test.snapshot.Objects = map[plan.ID]Observed{node.ID: {Presence: Absent, Orphans: []*unstructured.Unstructured{test.pod}}}
		d := &decision{plan: &plan.Plan{}, snapshot: test.snapshot}
		if _, gone := d.pruneOrphans(node, test.hasTurn); gone != test.gone || (len(d.actions) > 0) != test.deletes {
			t.Errorf("%s: gone is %t, and the actions are %v", name, gone, d.actions)
		}
	}
}
