package decide

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

func newGroupsCluster(t *testing.T) *hookCluster {
	t.Helper()
	c := newHookCluster(t)
	c.forgets = true
	return c
}

// release returns a member with a Deployment that has its initial, and with a hook for each of some events. The hooks
// are named by that letter and the event, and are deleted once they have succeeded.
func release(head, image string, events ...string) string {
	_, name, _ := strings.Cut(head, " ")
	member := head + ": Deployment " + name[:1] + " " + image
	for _, event := range events {
		member += "; Job " + name[:1] + "." + strings.ReplaceAll(event, "-", "") + " 1 policy=hook-succeeded helm=" + event
	}
	return member
}

// withoutCleanup leaves out the deletions of the hooks that release makes.
func withoutCleanup(writes string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(writes), func(write string) bool { return write[0] == '-' && strings.Contains(write, ".") }), " ")
}

func (c *hookCluster) expectRuns(writes, want string, state v1alpha1.State, message ...string) {
	c.t.Helper()
	c.expect(withoutCleanup(writes), want, state, message...)
}

func (c *hookCluster) expectRecordOf(keys ...string) {
	c.t.Helper()
	if got := slices.Sorted(maps.Keys(c.observe().Hooks.groups)); !slices.Equal(got, keys) {
		c.t.Errorf("the record has the groups %q, want %q", got, keys)
	}
}

func deploymentID(t *testing.T, name string) plan.ID {
	t.Helper()
	return plan.IDOf(testkit.Object(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: "+name+"}}"))
}

var everyEvent = []string{"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-rollback", "post-rollback", "pre-delete", "post-delete"}

func TestEachGroupHasALifeOfItsOwn(t *testing.T) {
	for _, source := range []string{"chart", "artifact"} {
		c := newGroupsCluster(t)
		stack := func(a, b string) []string {
			return []string{release(source+" a", a, everyEvent...) + runHooks, release(source+" b", b, everyEvent...) + runHooks + ", dependsOn: [a]"}
		}
		c.expectRuns(c.apply(stack("1", "1")[0]), "+a.preinstall +a +a.postinstall", ready)
		onlyA := c.input.Current
		c.expectRuns(c.apply(stack("1", "1")...), "+b.preinstall +b +b.postinstall", ready)
		c.expectRuns(c.apply(stack("2", "1")...), "+a.preupgrade ~a +a.postupgrade", ready)
		c.expectRuns(c.apply(stack("3", "2")...), "+a.preupgrade ~a +a.postupgrade +b.preupgrade ~b +b.postupgrade", ready)
		both := c.input.Current

		c.assign(onlyA)
		c.expectRuns(c.settle(), "+a.prerollback ~a +a.postrollback +b.predelete -b +b.postdelete", ready)
		if len(c.input.Previous) > 0 || len(c.observe().Hooks.groups) != 1 {
			t.Errorf("%s: the removal leaves %d assignments, and the record %v", source, len(c.input.Previous), c.binding.Annotations[hooksAnnotation])
		}
		c.assign(both)
		c.expectRuns(c.settle(), "+a.preupgrade ~a +a.postupgrade +b.preinstall +b +b.postinstall", ready)
		c.expectRemoved(withoutCleanup(c.remove()), "+b.predelete -b +b.postdelete +a.predelete -a +a.postdelete", "")
	}
}

func TestTheOrderAcrossGroups(t *testing.T) {
	for name, test := range map[string]struct {
		members []string
		want    string
		state   v1alpha1.State
		message string
	}{
		"a pre hook gates only its group": {
			[]string{"chart a: Job pre hangs helm=pre-install; ConfigMap a 1", "artifact b: ConfigMap b 1", "ConfigMap own 1"},
			"+b +own +pre", isWaiting, "a waits for pre-install hooks (Job shop/pre has not completed)",
		},
		"a pre hook waits for dependsOn": {
			[]string{"chart a: ConfigMap a 1; Job pre 1 helm=pre-install | dependsOn: [m1]", "Deployment db hangs"}, "+db", isWaiting, "a waits for m1 (Deployment is not ready)",
		},
		"a chart's CRDs come before its hooks": {
			[]string{"chart a: Job pre 1 helm=pre-install; CustomResourceDefinition crd v1; ConfigMap a 1 | dependsOn: [m1]", "ConfigMap db 1"}, "+db +crd +pre +a", ready, "",
		},
		"a dependent waits for post hooks": {
			[]string{"chart a: Job post hangs helm=post-install; ConfigMap a 1", "ConfigMap own 1 | dependsOn: [a]"}, "+a +post", isWaiting, "m1 waits for a (Job has not completed)",
		},
		"a chart waits for a member that is a hook": {
			[]string{"Job pre hangs helm=pre-install", "chart a: ConfigMap a 1 | dependsOn: [m0]"}, "+pre", isWaiting, "a waits for m0",
		},
		"a pre hook waits for what it mounts": {
			[]string{"chart a: Job pre uses-own helm=pre-install", "ConfigMap own 1 | dependsOn: [m2]", "ConfigMap first 1"}, "+first +own +pre", ready, "",
		},
		"waves are a group's own": {
			[]string{"artifact a: Deployment a hangs wave=-1; ConfigMap late 1", "artifact b: ConfigMap two 1 wave=2; ConfigMap one 1 wave=1"}, "+a +one +two", isWaiting, "sync wave -1 of a",
		},
		"a pre hook needs a chart that needs its group": {
			[]string{"ConfigMap password 1", release("chart db", "1", "pre-install") + "| dependsOn: [m0]", "Job migrate 1 helm=pre-install | dependsOn: [db]", "Deployment web 1"},
			"+password +d.preinstall +d +migrate +web", ready, "",
		},
		"or that mounts an object of it": {
			[]string{"Job first 1 helm=pre-install", "ConfigMap password 1", "chart db: Deployment db uses-password", "Job migrate 1 helm=pre-install | dependsOn: [db]", "Deployment web 1"},
			"+first +password +db +migrate +web", ready, "",
		},
		"a chart between two pre hooks": {
			[]string{"Job first 1 helm=pre-install", "chart db: Deployment db 1 | dependsOn: [m0]", "Job second 1 helm=pre-install | dependsOn: [db]", "Deployment web 1"},
			"+first +db +second +web", ready, "",
		},
		"a chart after a post hook": {
			[]string{"ConfigMap own 1", "Job post 1 argo=PostSync", "chart a: ConfigMap a 1 | dependsOn: [m1]"}, "+own +post +a", ready, "",
		},
		"unless that waits for it": {
			[]string{"ConfigMap own 1 | dependsOn: [a]", "Job post 1 argo=PostSync", "chart a: ConfigMap a 1 | dependsOn: [m1]"}, "+a +own +post", ready, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newGroupsCluster(t)
			c.expectRuns(c.apply(test.members...), test.want, test.state, test.message)
		})
	}
}

func TestAWebhookDoesNotTakeTheApplicationAheadOfItsPreHook(t *testing.T) {
	c := newGroupsCluster(t)
	sources := plan.SourceObjects{"policy": append(c.objectsOf("Deployment server 1"), testkit.Object(t, `{apiVersion: admissionregistration.k8s.io/v1,
		kind: ValidatingWebhookConfiguration, metadata: {name: guard}, webhooks: [{name: guard, clientConfig: {service: {namespace: shop, name: server}},
		rules: [{apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: ['*']}]}]}`).Object)}
	revision, err := plan.Compile(testkit.Stack(t, "app", "members: [{name: policy, artifact: {url: 'oci://example.com/a'}}, {name: web, template: "+
		manifest("Deployment web 1")+"}, {name: migrate, dependsOn: [policy], template: "+manifest("Job migrate 1 helm=pre-install")+"}]"), sources)
	if err != nil {
		t.Fatal(err)
	}
	c.assign(&plan.AssignedRevision{Assignment: v1alpha1.Assignment{Revision: revision.Hash, Number: 1}, Content: revision})
	if writes := c.settle(); !strings.HasSuffix(writes, "+migrate +web") || c.report.State != ready {
		t.Errorf("got %q, %s: %s", writes, c.report.State, c.report.Message)
	}
}

func TestAnEditOfOneGroupRepeatsNothingInAnother(t *testing.T) {
	c := newGroupsCluster(t)
	const stuck = "chart a: ConfigMap account 1 helm=pre-install policy=hook-succeeded; Deployment a hangs"
	const argo = "artifact b: Job sync 1 argo=PreSync argoPolicy=HookSucceeded"
	c.expect(c.apply(stuck, "ConfigMap own 1"), "+own +account +a -account", inProgress)
	c.expect(c.apply(stuck, "ConfigMap own 2", argo), "~own +sync -sync", inProgress)
	c.expect(c.apply(stuck, "ConfigMap own 3", argo), "~own +sync -sync", inProgress)
}

func TestWhatGroupsCostInHubWrites(t *testing.T) {
	c := newGroupsCluster(t)
	c.apply(release("chart a", "1"), release("artifact b", "1"), "ConfigMap own 1")
	c.apply("ConfigMap own 1")
	c.remove()
	if c.hookWrites > 0 {
		t.Errorf("groups without hooks cost %d writes", c.hookWrites)
	}

	stack := func(own string) []string {
		return []string{release("chart a", "1", "pre-upgrade"), release("chart b", "1", "pre-upgrade"), release("artifact c", "1", "pre-upgrade"), "ConfigMap own " + own}
	}
	c = newGroupsCluster(t)
	c.assign(new(c.compile(stack("1"))))
	c.renderAll(c.plan.Members)
	c.settle()
	if c.apply(stack("2")...); c.hookWrites != 3 {
		t.Errorf("an install and an edit of no group cost %d writes, want 3", c.hookWrites)
	}
	c.apply(release("chart a", "1"))
	c.expectRecordOf()
}

func TestARecordFromBeforeThereWereGroupsOpensWhole(t *testing.T) {
	c := newHookCluster(t)
	c.apply("Deployment web 1", "ConfigMap password 1 helm=pre-install", "Job seed 1 helm=pre-install")
	want := `{"revision":"` + c.input.Current.Revision + `","number":1,"digest":"9d3b4f70d391f915702b","operation":"Install","phase":"Done","run":1,"attempt":1,"staying":["ea644e25"]}`
	if got := c.binding.Annotations[hooksAnnotation]; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	c.binding.Annotations[hooksAnnotation], c.hookWrites = want, 0
	c.delete("password")
	if c.expect(c.settle(), "+password", ready); c.hookWrites > 0 {
		t.Error("the record is written again")
	}
}

func TestWhatANewRenderRuns(t *testing.T) {
	const hooks = "; Job sync 1 argo=PreSync argoPolicy=HookSucceeded; ConfigMap account 1 helm=pre-install,pre-upgrade; Job migrate-"
	c := newGroupsCluster(t)
	c.expect(c.apply("chart a: Deployment a 1"+hooks+"1 1 helm=post-install,post-upgrade"), "+account +sync +a -sync +migrate", ready)
	c.render(c.plan.Members[0], "Deployment a 1"+hooks+"1 1 helm=post-install,post-upgrade")
	c.expect(c.settle(), "", ready)
	// With no delete policy, Helm deletes a hook before it creates it.
	c.render(c.plan.Members[0], "Deployment a 2"+hooks+"2 1 helm=post-install,post-upgrade")
	c.expect(c.settle(), "-account +account +sync ~a -sync +migrate -migrate", ready)
}

func TestAnUnrenderedChartKeepsItsRecordAndItsHooks(t *testing.T) {
	chart := func(image string) string {
		return release("chart a", image, "pre-upgrade", "pre-delete") + "; Job seed 1 helm=pre-install; ConfigMap password 1 helm=pre-install"
	}
	start := func() *hookCluster {
		c := newGroupsCluster(t)
		c.apply(chart("1"))
		c.rendersFail, c.hookWrites = true, 0
		if writes := c.apply(chart("2")); writes != "" || c.hookWrites > 0 || c.report.State == ready {
			t.Errorf("got %q and %d writes of the record, %s", writes, c.hookWrites, c.report.State)
		}
		return c
	}
	c := start()
	c.rendersFail = false
	c.expectRuns(c.settle(), "+a.preupgrade ~a", ready)

	c = start()
	c.expectRemoved(withoutCleanup(c.apply("ConfigMap own 1")), "+own +a.predelete", "-a -password -seed")
	c = start()
	c.expectRemoved(withoutCleanup(c.remove()), "+a.predelete", "-a -password -seed")
}

func TestWhetherAChartThatGetsHooksInstallsOrUpgrades(t *testing.T) {
	for want, installed := range map[string]sets.Set[string]{"+a.preinstall ~a +a.postinstall": nil, "+a.preupgrade ~a +a.postupgrade": sets.New("chart/shop/a")} {
		c := newGroupsCluster(t)
		c.apply("ConfigMap own 1")
		c.apply("ConfigMap own 1", release("chart a", "hangs"))
		c.input.Renders.Installed = installed
		c.expectRuns(c.apply("ConfigMap own 1", release("chart a", "2", everyEvent...)), want, ready)
	}

	c := newGroupsCluster(t)
	c.put("Deployment a 1")
	c.expectRuns(c.apply(release("chart a", "1", "pre-install", "pre-upgrade", "pre-delete")+"| ownership: Adopt"), "+a.preupgrade ~a", ready)
	c.expectRuns(c.apply("ConfigMap own 1"), "+own =a", ready)

	// An object that the chart takes over from another member is not the application.
	c = newGroupsCluster(t)
	c.apply("ConfigMap settings 1")
	c.expectRuns(c.apply(release("chart a", "1", "pre-install")+"; ConfigMap settings 1"), "+a.preinstall +a", ready)

	c.binding, c.input.Current = v1alpha1.StackBinding{}, nil
	c.expectRuns(c.apply(release("chart a", "1", "pre-install")+"; ConfigMap settings 1"), "", ready)
}

func TestObjectsThatMoveToAnotherMemberRunNoHook(t *testing.T) {
	const other, password = "Job own 1 helm=post-rollback", "; ConfigMap password 1 helm=pre-install"
	for _, move := range [][2]string{
		{"artifact a", "artifact a2"}, {"chart a", "chart a2"}, {"chart a", "bundle a"}, {"bundle a", "chart a"}, {"artifact a", "chart a2"}, {"bundle a", "artifact a"},
	} {
		for _, others := range [][]string{nil, {other}} {
			c := newGroupsCluster(t)
			member := func(head string) string {
				return release(head, "1", "pre-install", "post-install", "pre-delete", "post-delete")
			}
			c.apply(append(others, member(move[0])+password+runHooks)...)
			c.apply(append(others, member(move[0])+runHooks)...)
			if writes := c.apply(append(others, member(move[1])+runHooks)...); writes != "" || c.report.State != ready {
				t.Errorf("%q beside %q: got %q, %s: %s", move, others, writes, c.report.State, c.report.Message)
			}
			// The dropped hook has stayed until now, with whichever group.
			before, after, found := strings.Cut(withoutCleanup(c.remove()), "-password")
			if got := strings.TrimSpace(before + after); !found || got != "+a.predelete -a +a.postdelete" {
				t.Errorf("%q beside %q: the removal has %q, and the dropped hook: %t", move, others, got, found)
			}
		}
	}

	// An install goes on under the new name, and an unchanged artifact is no upgrade.
	c := newGroupsCluster(t)
	c.expectRuns(c.apply(release("artifact a", "hangs", everyEvent...)), "+a.preinstall +a +a.postinstall", inProgress)
	c.expectRuns(c.apply(release("artifact a2", "1", everyEvent...)), "~a", ready)
	c.expectRuns(c.apply(release("artifact a3", "1", everyEvent...)), "", ready)
	c.expectRecordOf("artifact/a3")
}

func TestWhatADiffPredictsForSeveralGroups(t *testing.T) {
	c := newGroupsCluster(t)
	c.apply(release("chart a", "1", everyEvent...), release("chart b", "1", everyEvent...), release("chart c", "1", everyEvent...)+"; ConfigMap stays 1 helm=pre-install")
	c.assign(new(c.compile([]string{release("chart a", "1", everyEvent...), release("chart b", "2", everyEvent...), release("chart d", "1", everyEvent...)})))
	c.renderAll(c.plan.Members)
	snapshot := c.observe()
	snapshot.Hooks = PredictOperation(c.plan, snapshot)
	var predicted []string
	for _, node := range slices.Concat(c.plan.Desired, c.plan.Prune) {
		if symbol := map[Verb]string{Create: "+", Update: "~", Delete: "-"}[Eventually(c.plan, node, snapshot).Action.Verb]; symbol != "" {
			predicted = append(predicted, symbol+node.ID.Name)
		}
	}
	slices.Sort(predicted)
	if writes := slices.Sorted(strings.FieldsSeq(withoutCleanup(c.settle()))); len(writes) != 10 || !slices.Equal(predicted, writes) {
		t.Errorf("predicted %q, but got %q", predicted, writes)
	}
}

func TestAFrontierWaitsForTheHooksOfOtherGroups(t *testing.T) {
	c := newGroupsCluster(t)
	c.apply("chart a: ConfigMap a 1; Job post hangs helm=post-install", "ConfigMap own 1 | dependsOn: [a]")
	snapshot := c.observe()
	_, _, frontier := WithFrontier(c.plan, snapshot)
	if actions := frontier.Decide(c.plan.Desired, snapshot.Objects); len(actions) > 0 {
		t.Errorf("got %s of %s", actions[0].Verb, actions[0].Node.ID)
	}
}
