package decide

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

// drawnMember is a member whose Deployment has its name, and whose ConfigMap that name and "config".
type drawnMember struct {
	source, name, image string
	dependsOn, events   []string
}

func (m drawnMember) String() string {
	return fmt.Sprintf("%s; ConfigMap %sconfig 1%s, dependsOn: [%s]", release(m.source+" "+m.name, m.image, m.events...), m.name, runHooks, strings.Join(m.dependsOn, ", "))
}

// drawMembers returns members that depend only on earlier ones.
func drawMembers(r *rapid.T, sources ...string) (members []drawnMember) {
	var names []string
	for _, name := range []string{"a", "b", "c", "d"} {
		member := drawnMember{source: rapid.SampledFrom(sources).Draw(r, "source"), name: name, image: "1"}
		member.events = rapid.SliceOfDistinct(rapid.SampledFrom(everyEvent), rapid.ID).Draw(r, "events")
		if len(names) > 0 {
			member.dependsOn = rapid.SliceOfDistinct(rapid.SampledFrom(names), rapid.ID).Draw(r, "dependsOn")
		}
		members, names = append(members, member), append(names, name)
	}
	return members
}

func specOf(members []drawnMember) (spec []string) {
	for _, member := range members {
		spec = append(spec, member.String())
	}
	return spec
}

// without drops some members, and the dependencies on them.
func without(members []drawnMember, names []string) (rest []drawnMember) {
	for _, member := range members {
		if !slices.Contains(names, member.name) {
			member.dependsOn = slices.DeleteFunc(slices.Clone(member.dependsOn), func(name string) bool { return slices.Contains(names, name) })
			rest = append(rest, member)
		}
	}
	return rest
}

// checkOperation checks that the writes are exactly those of an operation for some members, in the order of their
// phases and of dependsOn.
func checkOperation(r *rapid.T, writes string, members []drawnMember, operation, symbol string) {
	got := slices.DeleteFunc(strings.Fields(withoutCleanup(writes)), func(write string) bool { return strings.HasSuffix(write, "config") })
	positions, count := map[string][]int{}, 0
	for _, member := range members {
		for _, event := range []string{"pre-", "", "post-"} {
			write := symbol + member.name
			if event != "" {
				write = "+" + member.name + "." + strings.TrimSuffix(event, "-") + operation
			}
			if event == "" || slices.Contains(member.events, event+operation) {
				positions[member.name], count = append(positions[member.name], slices.Index(got, write)), count+1
			}
		}
		if own := positions[member.name]; own[0] < 0 || !slices.IsSorted(own) {
			r.Fatalf("the %s of %s is incomplete or out of order: %s", operation, member.name, got)
		}
		for _, name := range member.dependsOn {
			first, then := positions[name], positions[member.name]
			if operation == "delete" {
				first, then = then, first
			}
			if len(positions[name]) > 0 && slices.Max(first) > slices.Min(then) {
				r.Fatalf("the %s of %s overlaps with that of %s: %s", operation, member.name, name, got)
			}
		}
	}
	if len(got) != count {
		r.Fatalf("the %s has further writes: %s", operation, got)
	}
}

func TestGroupsRunEachHookOnceAndInTheOrderOfDependsOn(t *testing.T) {
	testkit.Check(t, func(r *rapid.T) {
		c, members := newGroupsCluster(t), drawMembers(r, "chart", "artifact")
		someNames := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 0, 3, rapid.ID)
		checkOperation(r, c.apply(specOf(members)...), members, "install", "+")

		unchanged := someNames.Draw(r, "unchanged")
		for i := range members {
			if !slices.Contains(unchanged, members[i].name) {
				members[i].image = "2"
			}
		}
		checkOperation(r, c.apply(specOf(members)...), without(members, unchanged), "upgrade", "~")

		rest := without(members, someNames.Draw(r, "dropped"))
		var restNames []string
		for _, member := range rest {
			restNames = append(restNames, member.name)
		}
		checkOperation(r, c.apply(specOf(rest)...), without(members, restNames), "delete", "-")
		checkOperation(r, c.remove(), rest, "delete", "-")
	})
}

// Members come, go and change their type at any moment. The stack's own group is on any side of the others, and
// mounts tie groups together in both directions.
func TestGroupsAlwaysFinishAndLeaveNothing(t *testing.T) {
	testkit.Check(t, func(r *rapid.T) {
		c := newGroupsCluster(t)
		var revisions []*plan.AssignedRevision
		for range rapid.IntRange(1, 4).Draw(r, "revisions") {
			members := drawMembers(r, "chart", "artifact", "bundle", "bundle")
			for i := range members {
				members[i].image = rapid.SampledFrom([]string{"1", "2", "uses-aconfig", "uses-cconfig", "uses-dconfig"}).Draw(r, "image")
			}
			spec := specOf(without(members, rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 0, 2).Draw(r, "dropped")))
			if rapid.Bool().Draw(r, "argo") {
				spec = append(spec, "Job sync 1 argo=PreSync,Sync,PostSync")
			}
			revisions = append(revisions, new(c.compile(spec)))
			c.assign(rapid.SampledFrom(revisions).Draw(r, "assigned"))
			for range rapid.IntRange(0, 40).Draw(r, "steps") {
				c.step()
			}
		}
		if rapid.Bool().Draw(r, "settles") {
			writes := c.settle()
			if c.report.State != ready || !c.report.Pruned {
				r.Fatalf("got %s: %s\n%s", c.report.State, c.report.Message, writes)
			}
			for key := range c.observe().Hooks.groups {
				if !slices.ContainsFunc(c.plan.HookGroups, func(group *plan.HookGroup) bool { return group.Key == key && !group.Leaving }) {
					r.Fatalf("the record still has %s", key)
				}
			}
		}
		if writes := c.remove(); !c.report.Pruned || len(c.objects) > 0 {
			r.Fatalf("%d objects are left after %s: %s", len(c.objects), writes, c.report.Message)
		}
	})
}
