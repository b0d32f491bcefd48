package decide

import (
	"slices"
	"strings"
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

const otherMember = "ConfigMap own 1"

func TestADroppedGroupIsRemovedOnceTheRevisionIsReady(t *testing.T) {
	c := newGroupsCluster(t)
	chart := release("chart a", "1", everyEvent...) + "; ConfigMap password 1 helm=pre-install"
	c.apply("Deployment web 1", chart)
	stable := c.input.Current
	c.expect(c.apply("Deployment web hangs"), "~web", inProgress)
	c.assign(stable)
	c.expect(c.settle(), "~web", ready)

	c.snapshot.Suspended, c.hookWrites = true, 0
	if c.expect(c.apply("Deployment web 1"), "", v1alpha1.StateSuspended); c.hookWrites > 0 {
		t.Error("a suspended stack writes its record")
	}
	c.snapshot.Suspended, c.snapshot.Holds = false, map[plan.ID]Hold{deploymentID(t, "a"): {Message: "is still needed"}}
	c.expect(c.settle(), "", removing, "a is still needed", "list member a again")
	c.snapshot.Holds = nil
	c.expectRuns(c.settle(), "+a.predelete -a +a.postdelete -password", ready)
	c.expectRecordOf()
}

func TestADroppedGroupRunsItsDeleteHooksEvenIfItsObjectsAreGone(t *testing.T) {
	c := newGroupsCluster(t)
	c.apply("Deployment web 1", release("artifact a", "1", "pre-delete")+runHooks)
	c.delete("a")
	c.apply("Deployment web hangs")
	c.expectRuns(c.apply("Deployment web 1"), "~web +a.predelete", ready)
}

func TestWhenADroppedGroupRunsNoDeleteHook(t *testing.T) {
	for name, test := range map[string]struct{ member, want string }{
		"skipped":                {release("chart a", "1", "pre-delete") + "| deleteHooks: Skip", "-a"},
		"an artifact by default": {release("artifact a", "1", "pre-delete"), "-a"},
		"never ready":            {release("chart a", "hangs", "pre-delete"), "-a"},
		"kept":                   {release("chart a", "1", "pre-delete", "post-delete") + "| onRemoval: Keep", "=a"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newGroupsCluster(t)
			c.apply(otherMember, test.member)
			c.expect(c.apply(otherMember), test.want, ready)
			c.expectRecordOf()
		})
	}

	// The revision may not be ready until the other stack has the object.
	c := newGroupsCluster(t)
	c.apply("Deployment web 1", release("chart a", "1", "pre-delete")+"; ConfigMap rest 1")
	c.snapshot.NextOwners = map[plan.ID]plan.Owner{deploymentID(t, "a"): {}}
	c.expect(c.apply("Deployment web hangs"), "~web =a", inProgress)
	c.expect(c.apply("Deployment web 1"), "~web -rest", ready)
}

func TestHowAFailedDeleteHookOfADroppedGroupIsSkipped(t *testing.T) {
	const chart = ": Deployment a 1; Job bye fails helm=pre-delete"
	start := func() *hookCluster {
		c := newGroupsCluster(t)
		c.apply(otherMember, "chart a"+chart)
		c.expect(c.apply(otherMember), "+bye", removing, "has failed", "fedstackctl retry", "list member a again, with deleteHooks: Skip and placement: {}")
		return c
	}
	c := start()
	c.snapshot.Retries = map[string]int64{"a": 1}
	c.expect(c.settle(), "-bye +bye", removing)

	for _, name := range []string{"a", "a2"} {
		for _, given := range []bool{true, false} {
			c = start()
			next := c.compile([]string{otherMember, "chart " + name + chart + "| placement: {}"})
			next.Omit = []string{name}
			c.assign(&next)
			c.expect(c.settle(), "", removing, "set deleteHooks: Skip on member "+name+")")

			skip := c.compile([]string{otherMember, "chart " + name + chart + "| placement: {}, deleteHooks: Skip"})
			if skip.Omit, skip.Skipped = []string{name}, !given; given {
				c.assign(&skip)
			} else {
				c.input.Previous = slices.Insert(c.input.Previous, 0, skip)
				c.replan()
			}
			c.expectRemoved(c.settle(), "", "-a -bye")
		}
	}
}

func TestAGroupThatComesBackDuringItsRemoval(t *testing.T) {
	for event, want := range map[string]string{"pre-delete": "+a.preupgrade", "post-delete": "+a.preinstall +a"} {
		c := newGroupsCluster(t)
		chart := release("chart a", "1", "pre-install", "pre-upgrade") + "; Job bye fails helm=" + event
		c.apply(otherMember, chart)
		c.apply(otherMember)
		c.expectRuns(c.apply(otherMember, chart), want, ready)
	}

	// One that had not been ready goes on installing.
	c := newGroupsCluster(t)
	c.apply(otherMember, release("artifact a", "hangs", "pre-install", "pre-upgrade"))
	c.snapshot.Holds = map[plan.ID]Hold{deploymentID(t, "a"): {Message: "is still needed"}}
	c.apply(otherMember)
	c.expectRuns(c.apply(otherMember, release("artifact a", "1", "pre-install", "pre-upgrade")), "+a.preinstall ~a", ready)
}

func TestTheOrderOfRemovalAcrossGroups(t *testing.T) {
	hooks := []string{"pre-delete", "post-delete"}
	for name, test := range map[string]struct {
		members []string
		want    string
	}{
		"between members without hooks": {
			[]string{"ConfigMap low 1", release("chart a", "1", hooks...) + "| dependsOn: [m0]", "ConfigMap high 1 | dependsOn: [a]"},
			"-high +a.predelete -a +a.postdelete -low",
		},
		"through a member without hooks": {
			[]string{release("chart a", "1", hooks...), "artifact mid: ConfigMap mid 1 | dependsOn: [a]", release("chart b", "1", hooks...) + "| dependsOn: [mid]"},
			"+b.predelete -b +b.postdelete -mid +a.predelete -a +a.postdelete",
		},
		"by what is mounted": {
			[]string{"chart a: ConfigMap config 1; Job a.pre 1 helm=pre-delete", release("chart b", "uses-config", hooks...)},
			"+b.predelete -b +b.postdelete +a.pre -config",
		},
		"inside the stack's own group": {
			[]string{"ConfigMap low 1", release("chart a", "1", hooks...) + "| dependsOn: [m0]", release("bundle own", "1", hooks...) + runHooks + ", dependsOn: [a]"},
			"+o.predelete -o +a.predelete -a +a.postdelete -low +o.postdelete",
		},
		"in another group's Namespace": {
			[]string{"Namespace shop 1 | onRemoval: Delete", release("chart a", "1", hooks...)}, "+a.predelete -a +a.postdelete -shop",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newGroupsCluster(t)
			c.apply(test.members...)
			c.expectRemoved(withoutCleanup(c.remove()), test.want, "")
		})
	}
}

// Its old policy denies the stack's new ServiceAccount every deletion.
func TestProtectionThatStaysForPostDeleteHooksIsUpdated(t *testing.T) {
	for _, head := range []string{"chart a", "bundle a"} {
		c := newGroupsCluster(t)
		c.input.Catalog = testkit.Catalog("admissionregistration.k8s.io/v1 *ValidatingAdmissionPolicy *ValidatingAdmissionPolicyBinding")
		member := release(head, "1", "post-delete") + runHooks
		c.stackFields = "protection: {mode: DenyDelete}, serviceAccountName: old, "
		c.apply(member)
		c.stackFields = "protection: {mode: DenyDelete}, serviceAccountName: new, "
		c.assign(new(c.compile([]string{member})))
		if writes := c.remove(); !c.report.Pruned || writes[0] != '~' || !strings.Contains(writes, "-a +a.postdelete") {
			t.Errorf("%s: got %q: %s", head, writes, c.report.Message)
		}
	}
}
