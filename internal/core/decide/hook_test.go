package decide

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

const (
	ready      = v1alpha1.StateReady
	failed     = v1alpha1.StateFailed
	isWaiting  = v1alpha1.StateWaiting
	inProgress = v1alpha1.StateProgressing
	removing   = v1alpha1.StateRemoving
	runHooks   = "| deleteHooks: Run"
)

func withEveryHelmHook(web string) []string {
	return []string{
		web, "Job preinstall 1 helm=pre-install", "Job postinstall 1 helm=post-install", "Job preupgrade 1 helm=pre-upgrade",
		"Pod postupgrade 1 helm=post-upgrade", "Job prerollback 1 helm=pre-rollback", "Job postrollback 1 helm=post-rollback",
		"Job predelete 1 helm=pre-delete" + runHooks, "Job postdelete 1 helm=post-delete" + runHooks, "Pod test 1 helm=test",
	}
}

func TestHelmHooksFollowTheLifeOfAGroup(t *testing.T) {
	c := newHookCluster(t)
	c.expect(c.apply(withEveryHelmHook("Deployment web 1")...), "+preinstall +web +postinstall", ready)
	c.expect(c.apply(withEveryHelmHook("Deployment web 2")...), "+preupgrade ~web +postupgrade", ready)
	c.expect(c.apply(withEveryHelmHook("Deployment web 2 | readyWhen: 'true'")...), "", ready)
	stable := c.input.Current
	c.expect(c.apply(withEveryHelmHook("Deployment web 3")...), "-preupgrade +preupgrade ~web -postupgrade +postupgrade", ready)
	c.assign(stable)
	c.expect(c.settle(), "+prerollback ~web +postrollback", ready)
	c.expectRemoved(c.remove(), "+predelete -web +postdelete", "-postdelete -postinstall -postrollback -postupgrade -predelete -preinstall -prerollback -preupgrade")
}

func TestAGroupInstallsUntilItHasBeenReady(t *testing.T) {
	c := newHookCluster(t)
	stack := func(web, seed string) []string {
		return []string{"Deployment web " + web, "Job seed " + seed + " helm=pre-install", "Job upgrade 1 helm=pre-upgrade", "Job after 1 helm=post-install"}
	}
	c.expect(c.apply(stack("hangs", "hangs")...), "+seed", isWaiting, "waits for pre-install hooks", "Job shop/seed has not completed")
	c.expect(c.apply(stack("hangs", "fails")...), "-seed +seed", failed, "Job shop/seed has failed")
	c.expect(c.apply(stack("2", "fails")...), "-seed +seed", failed)
	// A post-install hook does not wait for the pods, which may be waiting for it.
	c.expect(c.apply(stack("hangs", "1")...), "-seed +seed +web +after", inProgress, "Deployment shop/web is not ready")
	c.expect(c.apply(stack("3", "1")...), "~web", ready)
	c.expect(c.apply(stack("3", "2")...), "+upgrade", ready)
}

func TestWhetherANewHookFindsAnInstallOrAnUpgrade(t *testing.T) {
	hooks := []string{"Job install 1 helm=pre-install", "Job upgrade 1 helm=pre-upgrade"}
	for name, test := range map[string]struct {
		before func(*hookCluster)
		web    string
		want   string
		state  v1alpha1.State
	}{
		"was ready":       {func(c *hookCluster) { c.apply("Deployment web 1") }, "", "+upgrade ~web", ready},
		"was never ready": {func(c *hookCluster) { c.apply("Deployment web hangs") }, "", "+install ~web", ready},
		"is adopted":      {func(c *hookCluster) { c.put("Deployment web 1") }, "| ownership: Adopt", "+upgrade ~web", ready},
		"is another's":    {func(c *hookCluster) { c.put("Deployment web 1") }, "", "", v1alpha1.StateConflict},
		"was removed":     {func(c *hookCluster) { c.apply(append(hooks, "Deployment web 1")...); c.remove() }, "", "+install +web", ready},
		"was kept": {func(c *hookCluster) {
			c.apply("Deployment web 1 | onRemoval: Keep")
			c.remove()
			c.binding.Status.Installing = true
		}, "| ownership: Adopt", "+upgrade ~web", ready},
		"has a new binding": {func(c *hookCluster) {
			c.apply(append(hooks, "Deployment web 2")...)
			c.binding, c.input.Current = v1alpha1.StackBinding{}, nil
		}, "", "", ready},
	} {
		t.Run(name, func(t *testing.T) {
			c := newHookCluster(t)
			test.before(c)
			c.expect(c.apply(append(hooks, "Deployment web 2"+test.web)...), test.want, test.state)
		})
	}

	c := newHookCluster(t)
	c.put("ConfigMap password 1")
	c.expect(c.apply(append(hooks, "Deployment web 1", "ConfigMap password 1 resource=keep | ownership: Adopt")...), "+install +web ~password", ready)
}

func TestTheOrderOfHooks(t *testing.T) {
	for name, test := range map[string]struct {
		members []string
		want    string
		state   v1alpha1.State
	}{
		"by weight, then by name": {
			[]string{"Job b 1 helm=pre-install", "Job a 1 helm=pre-install", "Job z 1 helm=pre-install weight=-1", "ConfigMap c 1 helm=pre-install"}, "+z +a +b +c", ready,
		},
		"one at a time":             {[]string{"Job b 1 helm=pre-install", "Job a hangs helm=pre-install"}, "+a", isWaiting},
		"a Pod must succeed":        {[]string{"ConfigMap web 1", "Pod a hangs helm=pre-install"}, "+a", isWaiting},
		"Helm awaits no other kind": {[]string{"ConfigMap web 1", "Deployment a hangs helm=pre-install"}, "+a +web", inProgress},
		"Argo CD awaits any kind":   {[]string{"ConfigMap web 1", "Deployment a hangs argo=PreSync"}, "+a", isWaiting},
		"one wave together":         {[]string{"Job a hangs argo=PreSync", "Job b 1 argo=PreSync", "Job c 1 argo=PreSync wave=1"}, "+a +b", isWaiting},
		"dependsOn within a wave":   {[]string{"Job a 1 argo=PreSync | dependsOn: [m1]", "Job b hangs argo=PreSync"}, "+b", isWaiting},
		"phase before wave": {
			[]string{"ConfigMap one 1 wave=-5", "Job post 1 argo=PostSync wave=-9", "Job sync 1 argo=Sync", "ConfigMap two 1 wave=5", "Job pre 1 argo=PreSync wave=9"},
			"+pre +one +sync +two +post", ready,
		},
		"PostSync awaits health":  {[]string{"Deployment web hangs", "Job a 1 argo=PostSync", "Job b 1 helm=post-install"}, "+web +b", inProgress},
		"Argo CD's annotation":    {[]string{"ConfigMap web 1", "Job a 1 helm=pre-install argo=PostSync"}, "+web +a", ready},
		"against dependsOn":       {[]string{"Job post 1 helm=post-install", "ConfigMap web 1 | dependsOn: [m0]", "Job pre 1 helm=pre-install | dependsOn: [m1]"}, "+pre +web +post", ready},
		"with dependsOn":          {[]string{"Deployment web hangs", "Job post 1 helm=post-install | dependsOn: [m0]"}, "+web", isWaiting},
		"after their Namespace":   {[]string{"ConfigMap web 1", "Job pre 1 helm=pre-install", "Namespace shop 1 wave=1"}, "+shop +pre +web", ready},
		"a hook and in the stack": {[]string{"ConfigMap x 1 helm=pre-install policy=hook-succeeded", "ConfigMap x 2", "Job z 1 helm=pre-install"}, "+x +z ~x", ready},
	} {
		t.Run(name, func(t *testing.T) {
			c := newHookCluster(t)
			c.expect(c.apply(test.members...), test.want, test.state)
		})
	}
}

func TestArgoHooksRunForEachRevision(t *testing.T) {
	c := newHookCluster(t)
	stack := func(web string) []string {
		return []string{web, "Job pre- 1 argo=PreSync", "Job post 1 argo=PostSync argoPolicy=HookSucceeded"}
	}
	c.expect(c.apply(stack("ConfigMap web 1")...), "+pre +web +post -post", ready)
	c.expect(c.apply(stack("ConfigMap web 1 | readyWhen: 'true'")...), "-pre +pre +post -post", ready)
	c.assign(&c.input.Previous[0])
	c.expect(c.settle(), "-pre +pre +post -post", ready)
}

func TestDeletePolicies(t *testing.T) {
	const both = " helm=pre-install,post-install policy=before-hook-creation,hook-succeeded"
	c := newHookCluster(t)
	c.expect(c.apply("ConfigMap account 1"+both, "Job job 1"+both, "Deployment web 1"), "+account +job +web -account -job +account +job -account -job", ready)

	c = newHookCluster(t)
	c.expect(c.apply("ConfigMap kept 1 resource=keep"+both, "ConfigMap keep 1"+both+"| onRemoval: Keep"), "+keep +kept", ready)

	c = newHookCluster(t)
	c.expect(c.apply("ConfigMap account 1"+both, "Job job fails helm=pre-install policy=hook-failed"), "+account +job -job", failed, "has failed")
	c.snapshot.Retries = map[string]int64{"m1": 1}
	c.expect(c.settle(), "+job -job", failed)

	c = newHookCluster(t)
	stack := func(value string) []string {
		return []string{"ConfigMap a " + value + " helm=pre-install,pre-upgrade", "ConfigMap b 1 helm=pre-install,pre-upgrade policy=before-hook-creation"}
	}
	c.apply(stack("1")...)
	c.expect(c.apply(stack("2")...), "~a -b +b", ready)
}

func TestAHookStaysUntilItsGroupIsRemoved(t *testing.T) {
	c := newHookCluster(t)
	c.apply("Deployment web 1", "ConfigMap password 1 helm=pre-install", "Job seed 1 helm=pre-install")
	c.expect(c.apply("Deployment web 1", "ConfigMap password 2 helm=pre-install", "ConfigMap late 1 helm=pre-install"), "-seed", ready)
	c.delete("password")
	c.expect(c.settle(), "+password", ready)
	c.expect(c.apply("Deployment web 2"), "~web", ready)
	if holder := c.input.Previous[0]; !c.report.InUse.Has(holder.Revision) {
		t.Error("the inventory forgets the hook")
	}
	c.expectRemoved(c.remove(), "", "-password -web")
}

func TestADroppedHookIsHandedOverToAStackThatListsIt(t *testing.T) {
	c := newHookCluster(t)
	c.apply("Deployment web 1", "ConfigMap password 1 helm=pre-install")
	c.snapshot.NextOwners = map[plan.ID]plan.Owner{c.plan.HookGroups[0].Hooks[0].ID: {}}
	c.expect(c.apply("Deployment web 1"), "=password", ready)
}

func TestWhenDeleteHooksRun(t *testing.T) {
	const hook = "Job bye 1 argo=PreDelete"
	web := plan.IDOf(testkit.Object(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web}}"))
	for name, test := range map[string]struct {
		members     []string
		prepare     func(*hookCluster)
		first, rest string
	}{
		"when asked for":       {members: []string{"Deployment web 1", hook + runHooks}, first: "+bye", rest: "-bye -web"},
		"not by default":       {members: []string{"Deployment web 1", hook}, rest: "-web"},
		"not if never ready":   {members: []string{"Deployment web hangs", hook + runHooks}, rest: "-web"},
		"not if it is kept":    {members: []string{"Deployment web 1 | onRemoval: Keep", hook + runHooks}, rest: "=web"},
		"if only data is kept": {members: []string{"Deployment web 1", "ConfigMap data 1 resource=keep", hook + runHooks}, first: "+bye", rest: "-bye -web =data"},
		"not if it is adopted": {
			members: []string{"Deployment web 1 | ownership: Adopt", hook + runHooks}, prepare: func(c *hookCluster) { c.put("Deployment web 1") }, rest: "=web",
		},
		"not if it is handed over": {
			members: []string{"Deployment web 1", hook + runHooks}, rest: "=web",
			prepare: func(c *hookCluster) { c.snapshot.NextOwners = map[plan.ID]plan.Owner{web: {}} },
		},
		"with what they need": {
			members: []string{"Deployment web 1", "Namespace shop 1 | onRemoval: Delete", "ConfigMap a 1 helm=pre-install", "Job bye 1 helm=post-delete" + runHooks},
			first:   "-web +bye", rest: "-a -bye -shop",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newHookCluster(t)
			if test.prepare != nil {
				test.prepare(c)
			}
			c.apply(test.members...)
			c.expectRemoved(c.remove(), test.first, test.rest)
		})
	}

	c := newHookCluster(t)
	c.apply("Deployment web 1", "ConfigMap data 1 resource=keep", hook+runHooks)
	data := plan.IDOf(testkit.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: data}}"))
	c.snapshot.Holds = map[plan.ID]Hold{web: {Message: "is still needed"}, data: {Message: "is still needed"}}
	c.expect(c.remove(), "", removing, "web is still needed", "deleteHooks: Skip")
	delete(c.snapshot.Holds, web)
	c.expectRemoved(c.settle(), "+bye", "-bye -web =data")

	// The dependent may be waiting for a handover.
	c = newHookCluster(t)
	c.apply("Deployment web 1", "ConfigMap data 1", hook+runHooks)
	c.snapshot.Holds, c.snapshot.NextOwners = map[plan.ID]Hold{web: {Message: "is still needed"}}, map[plan.ID]plan.Owner{data: {}}
	c.expect(c.remove(), "=data", removing, "web is still needed")
}

func TestAllowingDeleteHooksIsNoUpgrade(t *testing.T) {
	c := newHookCluster(t)
	stack := func(settings string) []string {
		return []string{"Deployment web 1", "Job migrate 1 helm=post-upgrade", "Job cleanup 1 helm=pre-delete" + settings}
	}
	c.expect(c.apply(stack("")...), "+web", ready)
	c.expect(c.apply(stack(runHooks)...), "", ready)
	c.expect(c.apply(stack("")...), "", ready)
}

func TestAFailedDeleteHookHoldsTheRemovalUntilItIsSkipped(t *testing.T) {
	for _, given := range []bool{true, false} {
		c := newHookCluster(t)
		c.apply("Deployment web 1", "Job bye fails helm=pre-delete"+runHooks)
		c.expect(c.remove(), "+bye", removing, "Job shop/bye", "has failed", "fedstackctl retry", "deleteHooks: Skip on member m1")
		c.snapshot.Retries = map[string]int64{v1alpha1.RetryAll: 1}
		c.expect(c.settle(), "-bye +bye", removing)

		skip := c.compile([]string{"Deployment web 1", "Job bye fails helm=pre-delete | deleteHooks: Skip"})
		skip.Skipped = !given
		c.input.Previous = slices.Insert(c.input.Previous, 0, skip)
		c.expectRemoved(c.remove(), "", "-bye -web")
	}
}

func TestAnObjectThatIsNewlyLeftOutIsKept(t *testing.T) {
	c := newHookCluster(t)
	c.apply("ConfigMap a 1", "ConfigMap b 1")
	c.expect(c.apply("ConfigMap a 1 argo=Skip", "ConfigMap b 1"), "=a", ready)
}

func TestASuspendedStackStartsNoOperation(t *testing.T) {
	c := newHookCluster(t)
	c.apply("Deployment web 1")
	c.snapshot.Suspended = true
	c.expect(c.apply(withEveryHelmHook("Deployment web 1")...), "", v1alpha1.StateSuspended)
	if len(c.binding.Annotations) > 0 || !c.report.InUse.Has(c.input.Previous[0].Revision) {
		t.Errorf("got the record %v, and the inventory %v", c.binding.Annotations, c.report.InUse)
	}
	c.snapshot.Suspended = false
	c.expect(c.settle(), "+preupgrade +postupgrade", ready)
}

func TestWhichHooksADiffPredicts(t *testing.T) {
	c := newHookCluster(t)
	expect := func(next *plan.AssignedRevision, want string) {
		t.Helper()
		c.assign(next)
		snapshot := c.observe()
		snapshot.Hooks = PredictOperation(c.plan, snapshot)
		var runs []string
		for _, hook := range c.plan.HookGroups[0].Hooks {
			if verb := Eventually(c.plan, hook, snapshot).Action.Verb; verb == Create || verb == Recreate {
				runs = append(runs, string(verb)+" "+hook.ID.Name)
			}
		}
		if got := strings.Join(runs, ", "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		c.settle()
	}
	expect(new(c.compile(withEveryHelmHook("Deployment web 1"))), "create postinstall, create preinstall")
	expect(c.input.Current, "")
	expect(nil, "create postdelete, create predelete")
	c.put("Deployment web 1")
	expect(new(c.compile(withEveryHelmHook("Deployment web 1 | ownership: Adopt"))), "create postupgrade, create preupgrade")
	expect(new(c.compile(withEveryHelmHook("Deployment web 2 | ownership: Adopt"))), "recreate postupgrade, recreate preupgrade")
	expect(nil, "")
}

// Members in other clusters may depend on the hook's.
func TestAHookIsNotReadyBeforeItsOperationIsKnown(t *testing.T) {
	c := newHookCluster(t)
	c.put("Deployment web 1")
	c.apply("Job migrate 1 helm=pre-install,pre-upgrade", "Deployment web 1")
	if hook := c.report.Members[0]; hook.State == ready || hook.Applied {
		t.Errorf("beside a conflict, the hook that has not run is %+v", hook)
	}

	c = newHookCluster(t)
	c.apply("ConfigMap old 1")
	c.expect(c.apply("Job migrate 1 helm=pre-upgrade"), "+migrate -old", ready)
}

func TestAHookDoesNotDeleteAPodThatItOnlyShares(t *testing.T) {
	c := newHookCluster(t)
	c.put("Pod migrate 1")
	c.expect(c.apply("Deployment web 1", "Pod migrate 1 helm=pre-install | ownership: Shared"), "", v1alpha1.StateConflict, "Adopt")
}

func TestPostDeleteHooksDoNotKeepWhatNeedsTheApplication(t *testing.T) {
	for _, hook := range []string{"Widget needy 1", "ValidatingWebhookConfiguration needy 1", "Job needy mounts"} {
		c := newHookCluster(t)
		c.apply("Deployment operator 1", hook+" helm=post-install | dependsOn: [m0]", "Job bye 1 helm=post-delete"+runHooks)
		c.expectRemoved(c.remove(), "-needy -operator +bye", "-bye")
	}
}

// Such a hook often migrates what is stored at a version that the new CRD drops.
func TestACRDIsUpdatedAfterThePreHooksThatDoNotNeedIt(t *testing.T) {
	for name, test := range map[string]struct{ annotation, hook, want string }{
		"a Job":        {"", "Job", "+migrate ~widgets"},
		"its resource": {"", "Widget", "~widgets"},
		"a hook too":   {" helm=pre-upgrade", "Job", "~widgets"},
	} {
		c := newHookCluster(t)
		c.apply("CustomResourceDefinition widgets v1" + test.annotation)
		writes := c.apply("CustomResourceDefinition widgets v2"+test.annotation, "ConfigMap web 1", test.hook+" migrate 1 argo=PreSync")
		if !strings.HasPrefix(writes, test.want) {
			t.Errorf("%s: got %q, want first %q", name, writes, test.want)
		}
	}
}

// Revisions arrive at any moment, and Jobs are deleted as if by their TTL.
func TestHooksAlwaysFinishAndLeaveNothing(t *testing.T) {
	events := []string{
		"helm=pre-install", "helm=post-install,pre-upgrade", "helm=pre-install,pre-upgrade,post-install,post-upgrade", "helm=pre-delete,post-delete",
		"helm=pre-rollback,post-delete", "argo=PreSync", "argo=Sync", "argo=PreSync,Sync,PostSync", "argo=PostDelete", "",
	}
	policies := []string{"", "policy=hook-succeeded", "policy=before-hook-creation", "policy=hook-failed,hook-succeeded"}
	testkit.Check(t, func(r *rapid.T) {
		c := newHookCluster(t)
		for revision := range rapid.IntRange(1, 4).Draw(r, "revisions") {
			members := []string{fmt.Sprint("Deployment web ", revision), "Job once 1 helm=pre-install"}
			for i, kind := range []string{"Job", "Pod", "ConfigMap", "ConfigMap"} {
				event := rapid.SampledFrom(events).Draw(r, "event")
				if event == "" && kind != "ConfigMap" {
					continue
				}
				members = append(members, fmt.Sprintf("%s h%d %d %s %s wave=%d%s",
					kind, i, rapid.IntRange(1, 2).Draw(r, "image"), event, rapid.SampledFrom(policies).Draw(r, "policy"), rapid.IntRange(0, 1).Draw(r, "wave"), runHooks))
			}
			c.assign(new(c.compile(members)))
			for range rapid.IntRange(0, 30).Draw(r, "steps") {
				c.step()
				for id, live := range c.objects {
					if id.GroupKind == plan.JobKind && live.Object["status"] != nil && len(live.GetFinalizers()) == 0 {
						delete(c.objects, id)
					}
				}
			}
		}
		writes := c.settle()
		if installs := strings.Count(writes, "+once"); c.report.State != ready || installs != 1 {
			r.Fatalf("got %d installs, and %s: %s\n%s", installs, c.report.State, c.report.Message, writes)
		}
		if writes := c.remove(); !c.report.Pruned || len(c.objects) > 0 {
			r.Fatalf("%d objects are left after %s: %s", len(c.objects), writes, c.report.Message)
		}
	})
}
