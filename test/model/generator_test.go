package model

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
)

func generate(seed uint64) (all []Edit) {
	g := NewGenerator(seed, "test")
	for range 150 {
		all = append(all, g.Next())
	}
	for _, group := range g.Endings() {
		all = append(all, group...)
	}
	return all
}

func TestEditsDependOnTheSeedAlone(t *testing.T) {
	g := NewWithT(t)
	first := generate(1)
	g.Expect(generate(1)).To(Equal(first))
	g.Expect(generate(2)).NotTo(Equal(first))
}

// The oracle assumes that a version identifies the stack that wrote it, and that every spec compiles unless it is Invalid.
func TestSpecsAreAsTheOracleAssumes(t *testing.T) {
	g := NewWithT(t)
	actions := sets.New[Action]()
	for seed := range uint64(100) {
		type author struct {
			stack  Stack
			object Object
			broken bool
		}
		authors := map[int]author{}
		for _, edit := range generate(seed) {
			actions.Insert(edit.Action)
			earlier := sets.New[string]()
			for _, member := range edit.Spec.Members {
				own := author{edit.Stack, member.Object, member.Broken}
				if other, taken := authors[member.Version]; taken && other != own || member.Version == 0 {
					t.Fatalf("seed %d: %s reuses the version of %s", seed, edit, member.Name)
				}
				forbidden := Confined(edit.Stack.Namespace) && member.Namespace != edit.Stack.Namespace
				if earlier.Has(member.Name) || !earlier.HasAll(member.DependsOn...) || forbidden {
					t.Fatalf("seed %d: %s cannot have %s", seed, edit, member.Name)
				}
				authors[member.Version] = own
				earlier.Insert(member.Name)
			}
		}
	}
	g.Expect(sets.List(actions)).To(ConsistOf(
		Set, Delete, Approve, Undo, Suspend, Resume, RemoveSource, RestoreSource, Unjoin, Rejoin, Plant, Destroy, Release,
		Rerender, DeleteBinding, StopRegistry, StartRegistry, Drain, Uncordon,
	))
}
