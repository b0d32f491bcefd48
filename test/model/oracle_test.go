package model

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/apis/v1alpha1"
)

var (
	one    = Stack{Namespace: "platform", Name: "one"}
	two    = Stack{Namespace: "platform", Name: "two"}
	tenant = Stack{Namespace: "tenant", Name: "tenant"}
)

// step adds one thing to a history, a second after the last.
type step func(h *History, at time.Time)

func play(steps ...[]step) *History {
	h := &History{InFlight: time.Second / 2}
	for i, step := range slices.Concat(steps...) {
		step(h, time.Unix(int64(i+1), 0))
	}
	return h
}

func edit(e Edit) step {
	return func(h *History, at time.Time) {
		e.At = at
		h.Edits = append(h.Edits, e)
	}
}

func seen(h *History, at time.Time) { h.Edits[len(h.Edits)-1].Seen = at }

func late(h *History, _ time.Time) { h.Writes[len(h.Writes)-1].Late = true }

func byHand(h *History, _ time.Time) { h.Writes[len(h.Writes)-1].ByHand = true }

func do(action Action, stack Stack) step { return edit(Edit{Action: action, Stack: stack}) }

// set places a spec everywhere, unless it has clusters.
func set(stack Stack, spec Spec, members ...Member) step {
	if spec.Members = members; spec.Clusters == nil {
		spec.Clusters = Clusters()
	}
	return edit(Edit{Action: Set, Stack: stack, Spec: spec})
}

func object(name string) Object {
	if name == "job" {
		return Object{Kind: Job, Name: name}
	}
	return Object{Kind: ConfigMap, Name: name}
}

func m(name string, version int, dependsOn ...string) Member {
	return Member{Object: object(name), Version: version, DependsOn: dependsOn}
}

func (m Member) with(traits Member) Member {
	traits.Object, traits.Version, traits.DependsOn = m.Object, m.Version, m.DependsOn
	return traits
}

func state(cluster, name string, version int, owners ...Stack) State {
	s := State{Cluster: cluster, Object: object(name), Version: version, UID: "first"}
	for _, stack := range owners {
		s.Claims = append(s.Claims, Claim{Stack: stack})
	}
	return s
}

func write(verb Verb, s State) step {
	return func(h *History, at time.Time) { h.Writes = append(h.Writes, Write{At: at, Verb: verb, State: s}) }
}

func create(cluster, name string, version int, owners ...Stack) step {
	return write(Created, state(cluster, name, version, owners...))
}

func update(cluster, name string, version int, owners ...Stack) step {
	return write(Updated, state(cluster, name, version, owners...))
}

// shareDB is the first stack's write to a db that it shares in the canary.
func shareDB(version int) step {
	s := state(Canary, "db", version, one)
	s.Claims[0].Shared = true
	return write(Updated, s)
}

func remove(cluster, name string) step { return write(Deleted, state(cluster, name, 0)) }

func typesOf(violations []Violation) (types []ViolationType) {
	for _, violation := range violations {
		types = append(types, violation.Type)
	}
	return types
}

func TestCheck(t *testing.T) {
	const a, b = Canary, Prod
	var (
		plain, gated = Spec{}, Spec{Gated: true}
		hooked       = Spec{Hooks: Stack{Name: "h"}}
		installed    = []step{set(one, hooked, m("db", 1)), create(a, installHook+"h", 1, one), create(a, preHook+"h", 1, one), create(a, "db", 1, one)}
		keep         = Member{OnRemoval: v1alpha1.RemovalKeep}
		onlyA        = Member{OnlyIn: a}
		recreate     = Member{Immutable: true, Recreate: true}
		shared       = Member{Ownership: v1alpha1.OwnershipShared}
		sharing      = shareDB(1)

		db      = []step{set(one, plain, m("db", 1)), create(a, "db", 1, one)}
		chain   = []step{set(one, plain, m("db", 1), m("web", 2, "db")), create(a, "db", 1, one), create(a, "web", 2, one)}
		remote  = []step{set(one, plain, m("db", 1).with(onlyA), m("web", 2, "db")), create(a, "db", 1, one), create(b, "web", 2, one)}
		staged  = []step{set(one, gated, m("db", 1)), do(Approve, one), create(b, "db", 1, one)}
		unowned = []step{create(a, "db", 0), byHand}
		// Sharing begins at version 1, and goes on to 3.
		adoptedThenShared = slices.Concat(unowned, []step{
			set(one, plain, m("db", 1).with(Member{Ownership: v1alpha1.OwnershipAdopt})), update(a, "db", 1, one),
			set(one, plain, m("db", 2).with(shared)), shareDB(2),
			set(one, plain, m("db", 3).with(shared)), shareDB(3),
		})
		job = []step{set(one, plain, m("job", 1)), create(a, "job", 1, one)}
	)
	dependingOn := func(dependency Need) Spec {
		dependency.Stack = one
		return Spec{Dependencies: []Need{dependency}}
	}
	dependentStack := func(stack Stack, dependency Need) []step {
		return []step{
			set(one, plain, m("db", 1)), create(a, "db", 1, one), create(b, "db", 1, one),
			set(stack, dependingOn(dependency), m("web", 2)), create(b, "web", 2, stack),
		}
	}
	for name, c := range map[string]struct {
		given, then []step
		want        ViolationType
	}{
		"an update in order":                   {chain, []step{set(one, plain, m("db", 3), m("web", 4, "db")), update(a, "db", 3, one), update(a, "web", 4, one)}, ""},
		"an update out of order":               {chain, []step{set(one, plain, m("db", 3), m("web", 4, "db")), update(a, "web", 4, one)}, OutOfOrder},
		"a late write waits for nothing":       {chain, []step{set(one, plain, m("db", 3), m("web", 4, "db")), update(a, "web", 4, one), late}, ""},
		"an edge that may not have been seen":  {nil, []step{set(one, plain, m("db", 1), m("web", 2)), set(one, plain, m("db", 1), m("web", 2, "db")), create(a, "web", 2, one)}, ""},
		"a dependency that has failed":         {nil, []step{set(one, plain, m("db", 1).with(Member{Broken: true}), m("web", 2, "db")), create(a, "db", 1, one), create(a, "web", 2, one)}, OutOfOrder},
		"a dependency in another cluster":      {remote, []step{set(one, plain, m("db", 3).with(onlyA), m("web", 4, "db")), update(b, "web", 4, one)}, OutOfOrder},
		"a repair with its dependency changed": {chain, []step{set(one, plain, m("db", 3), m("web", 4, "db")), remove(a, "web"), byHand, create(a, "web", 2, one)}, ""},
		"a rollback out of order": {chain, []step{
			set(one, plain, m("db", 3), m("web", 4, "db")), update(a, "db", 3, one), update(a, "web", 4, one), do(Undo, one), update(a, "web", 2, one),
		}, OutOfOrder},
		"content of an invalid spec":     {db, []step{set(one, Spec{Invalid: true}, m("db", 2)), update(a, "db", 2, one)}, NotInSpec},
		"a member outside its placement": {remote, []step{create(b, "db", 1, one)}, NotInSpec},
		"going back with no rollback":    {db, []step{set(one, plain, m("db", 2)), update(a, "db", 2, one), update(a, "db", 1, one)}, NotInSpec},
		"a cluster comes back to a staged rollout": {staged, []step{
			set(one, plain, m("db", 2)), update(b, "db", 2, one), set(one, Spec{Clusters: []string{a}}, m("db", 2)), set(one, gated, m("db", 2)), update(b, "db", 1, one),
		}, ""},

		"a stage with no approval":     {staged, []step{set(one, gated, m("db", 2)), update(b, "db", 2, one)}, Unapproved},
		"the approval of a later spec": {staged, []step{set(one, gated, m("db", 2)), set(one, gated, m("db", 3)), seen, do(Approve, one), update(b, "db", 2, one)}, Unapproved},
		"the approval of the last good spec": {staged, []step{
			set(one, gated, m("db", 2)), set(one, Spec{Gated: true, Invalid: true}, m("db", 3)), do(Approve, one), update(b, "db", 2, one),
		}, ""},
		"a drop with no approval": {staged, []step{set(one, gated), remove(b, "db")}, DesiredDeleted},
		"a drop back to what had completed": {staged, []step{
			set(one, gated, m("db", 1), m("x", 2)), seen, do(Approve, one), create(b, "x", 2, one), set(one, gated, m("db", 1)), remove(b, "x"),
		}, ""},
		"a drop back to what was never approved": {nil, []step{
			set(one, gated, m("db", 1)), set(one, gated, m("db", 1), m("x", 2)), seen, do(Approve, one), create(b, "x", 2, one), set(one, gated, m("db", 1)), remove(b, "x"),
		}, DesiredDeleted},

		"a stack before its dependency": {db, []step{set(two, dependingOn(Need{}), m("web", 2)), create(b, "web", 2, two)}, OutOfOrder},
		"a dependency in all clusters":  {db, []step{set(two, dependingOn(Need{AllClusters: true}), m("web", 2)), create(a, "web", 2, two)}, OutOfOrder},
		"an optional dependency placed elsewhere": {nil, []step{
			set(one, Spec{Clusters: []string{a}}, m("db", 1)), set(two, dependingOn(Need{Optional: true}), m("web", 2)), create(b, "web", 2, two),
		}, ""},
		"overtaking a gated stack":      {dependentStack(two, Need{}), []step{set(one, gated, m("db", 3)), seen, set(two, dependingOn(Need{}), m("web", 4)), update(b, "web", 4, two)}, AheadOfDependency},
		"any revision will do":          {dependentStack(two, Need{}), []step{set(one, gated, m("db", 3)), seen, set(two, dependingOn(Need{AnyRevision: true}), m("web", 4)), update(b, "web", 4, two)}, ""},
		"overtaking an unseen spec":     {dependentStack(two, Need{}), []step{set(one, gated, m("db", 3)), set(two, dependingOn(Need{}), m("web", 4)), update(b, "web", 4, two)}, ""},
		"a change to some other member": {dependentStack(two, Need{}), []step{set(one, gated, m("db", 1), m("x", 3)), seen, set(two, dependingOn(Need{Member: "db"}), m("web", 4)), update(b, "web", 4, two)}, ""},
		"overtaking a rolled back stack": {dependentStack(two, Need{}), []step{
			set(one, plain, m("db", 3)), seen, update(b, "db", 3, one), do(Undo, one), update(b, "db", 1, one), set(two, dependingOn(Need{}), m("web", 4)), update(b, "web", 4, two),
		}, AheadOfDependency},

		"a write while suspended":         {db, []step{do(Suspend, one), seen, set(one, plain, m("db", 2)), update(a, "db", 2, one)}, WhileSuspended},
		"a delete in a suspended cluster": {db, []step{edit(Edit{Action: Suspend, Cluster: a}), seen, do(Delete, one), remove(a, "db")}, WhileSuspended},
		"an unseen suspension":            {db, []step{do(Suspend, one), set(one, plain, m("db", 2)), update(a, "db", 2, one)}, ""},
		"a suspended stack created again": {db, []step{do(Delete, one), do(Suspend, one), seen, set(one, plain, m("db", 2)), update(a, "db", 2, one)}, ""},
		"a write once resumed":            {db, []step{do(Suspend, one), seen, set(one, plain, m("db", 2)), do(Resume, one), update(a, "db", 2, one)}, ""},

		"a Job runs again":      {job, []step{create(a, "job", 1, one)}, JobRerun},
		"a Job's new spec runs": {job, []step{set(one, plain, m("job", 2)), create(a, "job", 2, one)}, ""},

		"an approval with no canary": {nil, []step{set(one, Spec{Gated: true, NeedsCanary: true, Clusters: []string{b}}, m("db", 1)), do(Approve, one), create(b, "db", 1, one)}, Unapproved},

		"content before its pre hook":    {nil, []step{set(one, hooked, m("db", 1)), create(a, "db", 1, one)}, HookOutOfTurn},
		"a post hook before content":     {nil, []step{set(one, hooked, m("db", 1)), create(a, postHook+"h", 1, one)}, HookOutOfTurn},
		"hooks in order":                 {installed, []step{create(a, postHook+"h", 1, one), do(Delete, one), create(a, deleteHook+"h", 1, one)}, ""},
		"a delete hook with no removal":  {installed, []step{create(a, deleteHook+"h", 1, one)}, HookOutOfTurn},
		"an install hook on upgrade":     {installed, []step{set(one, hooked, m("db", 2)), create(a, installHook+"h", 1, one)}, JobRerun},
		"a hook runs twice for one spec": {installed, []step{create(a, preHook+"h", 1, one)}, JobRerun},
		"a hook ahead of its approval":   {nil, []step{set(one, Spec{Gated: true, Hooks: hooked.Hooks}, m("db", 1)), create(b, preHook+"h", 1, one)}, Unapproved},

		"a Job returns to a cluster": {job, []step{set(one, Spec{Clusters: []string{b}}, m("job", 1)), set(one, plain, m("job", 1)), create(a, "job", 1, one)}, ""},

		"a desired object":               {db, []step{set(one, plain, m("db", 2)), remove(a, "db")}, DesiredDeleted},
		"a drop in an invalid spec":      {db, []step{set(one, Spec{Invalid: true}), remove(a, "db")}, DesiredDeleted},
		"a drop that was overwritten":    {db, []step{set(one, plain), set(one, plain, m("db", 2)), remove(a, "db")}, ""},
		"a rollback to before an object": {nil, []step{set(one, plain), set(one, plain, m("db", 1)), create(a, "db", 1, one), do(Undo, one), remove(a, "db")}, ""},
		"a recreate":                     {nil, []step{set(one, plain, m("db", 1).with(recreate)), create(a, "db", 1, one), set(one, plain, m("db", 2).with(recreate)), remove(a, "db")}, ""},
		"a recreate of a kept object": {nil, []step{
			set(one, plain, m("db", 1).with(recreate)), create(a, "db", 1, one), set(one, Spec{OnRemoval: v1alpha1.RemovalKeep}, m("db", 2).with(recreate)), remove(a, "db"),
		}, KeptDeleted},

		"a Keep that the cluster skipped":    {staged, []step{set(one, gated, m("db", 1).with(keep)), seen, set(one, gated), do(Approve, one), remove(b, "db")}, KeptDeleted},
		"a Keep that may not have been seen": {db, []step{set(one, plain, m("db", 1).with(keep)), set(one, plain), remove(a, "db")}, ""},
		"a Keep that was taken back":         {db, []step{set(one, plain, m("db", 1).with(keep)), seen, set(one, plain, m("db", 1)), do(Delete, one), remove(a, "db")}, ""},
		"a later Keep on the stack":          {db, []step{set(one, Spec{OnRemoval: v1alpha1.RemovalKeep}), remove(a, "db")}, KeptDeleted},

		"a handover":                      {db, []step{set(two, gated, m("db", 2)), set(one, plain), update(a, "db", 1, two)}, ""},
		"a delete in place of a handover": {db, []step{set(two, gated, m("db", 2)), set(one, plain), remove(a, "db")}, HandoverMissed},
		"a handover that was called off":  {db, []step{set(two, gated, m("db", 2)), set(one, plain), do(Delete, two), remove(a, "db")}, ""},
		"a drop before the add":           {db, []step{set(one, plain), set(two, gated, m("db", 2)), remove(a, "db")}, ""},
		"a handover to a tenant":          {db, []step{set(tenant, plain, m("db", 2)), set(one, plain), update(a, "db", 1, tenant)}, HandedToTenant},
		"a tenant is no next owner":       {db, []step{set(tenant, plain, m("db", 2)), set(one, plain), remove(a, "db")}, ""},
		"a tenant holds no removal":       {dependentStack(tenant, Need{}), []step{do(Delete, one), remove(b, "db")}, ""},
		"an object with no claim":         {unowned, []step{set(one, plain, m("db", 1)), do(Delete, one), remove(a, "db")}, NotOwned},
		"sharing, and withdrawing":        {unowned, []step{set(one, plain, m("db", 1).with(shared)), sharing, do(Delete, one), update(a, "db", 0)}, ""},
		"withdrawing too soon":            {unowned, []step{set(one, plain, m("db", 1).with(shared)), sharing, update(a, "db", 0)}, NotInSpec},
		"restoring what was adopted":      {adoptedThenShared, []step{do(Delete, one), shareDB(1)}, ""},
		"restoring what was shared":       {adoptedThenShared, []step{do(Delete, one), shareDB(2)}, NotInSpec},
		"sharing, and deleting":           {unowned, []step{set(one, Spec{OnRemoval: v1alpha1.RemovalDelete}, m("db", 1).with(shared)), sharing, do(Delete, one), remove(a, "db")}, NotOwned},
		"from sharing to exclusive":       {unowned, []step{set(one, plain, m("db", 1).with(shared)), sharing, set(one, plain, m("db", 1)), update(a, "db", 1, one)}, NotOwned},
		"adopting, and deleting":          {unowned, []step{set(one, plain, m("db", 1).with(Member{Ownership: v1alpha1.OwnershipAdopt})), update(a, "db", 1, one), do(Delete, one), remove(a, "db")}, KeptDeleted},
		"a teardown in order":             {chain, []step{do(Delete, one), remove(a, "web"), remove(a, "db")}, ""},
		"a teardown out of order":         {chain, []step{do(Delete, one), remove(a, "db")}, DeletedBeforeDependent},
		"an edge that still runs":         {chain, []step{set(one, plain, m("db", 1), m("web", 3)), do(Delete, one), remove(a, "db")}, DeletedBeforeDependent},
		"an edge dropped by itself":       {chain, []step{set(one, plain, m("db", 1), m("web", 2)), do(Delete, one), remove(a, "db")}, ""},
		"edges on a cycle":                {chain, []step{set(one, plain, m("web", 3), m("db", 4, "web")), do(Delete, one), remove(a, "db")}, ""},
		"a dependent that was kept":       {chain, []step{do(Delete, one), update(a, "web", 2), remove(a, "db")}, ""},
		"a dependent in another cluster":  {remote, []step{do(Delete, one), remove(a, "db")}, DeletedBeforeRemoteDependent},
		"an unjoined dependent":           {remote, []step{edit(Edit{Action: Unjoin, Cluster: b}), do(Delete, one), remove(a, "db")}, ""},
		"a dependent with a finalizer": {nil, []step{
			set(one, plain, m("db", 1), m("web", 2, "db").with(Member{Finalizer: true})), create(a, "db", 1, one), create(a, "web", 2, one), do(Delete, one), remove(a, "web"), remove(a, "db"),
		}, DeletedBeforeDependent},
		"a dependent stack":                        {dependentStack(two, Need{}), []step{do(Delete, one), remove(b, "db")}, DeletedBeforeDependent},
		"a dependency prunes":                      {dependentStack(two, Need{}), []step{set(one, plain), remove(b, "db")}, ""},
		"a dependency comes back, and prunes":      {dependentStack(two, Need{}), []step{set(one, Spec{Clusters: []string{a}}), set(one, gated), remove(b, "db")}, ""},
		"an awaited member is dropped":             {dependentStack(two, Need{Member: "db"}), []step{set(one, plain), remove(b, "db")}, DeletedBeforeDependent},
		"an optional dependent stays":              {dependentStack(two, Need{Optional: true}), []step{do(Delete, one), remove(b, "db")}, ""},
		"an optional dependent leaves":             {dependentStack(two, Need{Optional: true}), []step{do(Delete, two), do(Delete, one), remove(b, "db")}, DeletedBeforeDependent},
		"a dependency is widened before a removal": {dependentStack(two, Need{}), []step{set(two, dependingOn(Need{AllClusters: true}), m("web", 2)), do(Delete, one), remove(b, "db")}, DeletedBeforeDependent},
		"a dependency is widened in mid-removal":   {dependentStack(two, Need{}), []step{do(Delete, one), set(two, dependingOn(Need{AllClusters: true}), m("web", 2)), remove(b, "db")}, DeletedBeforeDependent},
		"another placement remains":                {dependentStack(two, Need{AllClusters: true}), []step{set(one, Spec{Clusters: []string{b}}, m("db", 1)), remove(a, "db")}, ""},
		"no placement remains for a dependency":    {dependentStack(two, Need{AllClusters: true}), []step{do(Delete, one), remove(a, "db")}, DeletedBeforeRemoteDependent},
	} {
		t.Run(name, func(t *testing.T) { expectViolation(t, play(c.given, c.then), c.want) })
	}
}

// expectViolation checks that a history has one violation of a type, or none if that is empty.
func expectViolation(t *testing.T, h *History, want ViolationType) {
	t.Helper()
	if violations := h.Check(); want == "" {
		NewWithT(t).Expect(violations).To(BeEmpty())
	} else {
		NewWithT(t).Expect(typesOf(violations)).To(ConsistOf(want))
	}
}

func TestCheckFinalState(t *testing.T) {
	const a = Canary
	inA := Spec{Clusters: []string{a}}
	db := []step{set(one, inA, m("db", 1)), create(a, "db", 1, one)}
	kept := []step{set(one, inA, m("db", 1).with(Member{OnRemoval: v1alpha1.RemovalKeep})), do(Delete, one), update(a, "db", 1)}
	other, divided := state(a, "db", 1, one), state(a, "db", 1, one)
	other.UID, divided.Replicas = "second", 2
	for name, c := range map[string]struct {
		then []step
		live []State
		want []ViolationType
	}{
		"converged":              {nil, []State{state(a, "db", 1, one)}, nil},
		"old content":            {[]step{set(one, inA, m("db", 2))}, []State{state(a, "db", 1, one)}, []ViolationType{NotConverged}},
		"another UID":            {nil, []State{other}, []ViolationType{NotConverged}},
		"too many replicas":      {[]step{set(one, inA, m("db", 1).with(Member{Replicas: 1}))}, []State{divided}, []ViolationType{NotConverged}},
		"a Job that never ran":   {[]step{set(one, inA, m("db", 1), m("job", 2))}, []State{state(a, "db", 1, one)}, []ViolationType{NotConverged}},
		"torn down":              {[]step{do(Delete, one), remove(a, "db")}, nil, nil},
		"left with its claim":    {[]step{do(Delete, one)}, []State{state(a, "db", 1, one)}, []ViolationType{Leaked}},
		"left with no claim":     {[]step{do(Delete, one), update(a, "db", 1)}, []State{state(a, "db", 1)}, []ViolationType{Leaked}},
		"kept":                   {kept, []State{state(a, "db", 1)}, nil},
		"kept, and gone":         {kept, nil, []ViolationType{NotConverged}},
		"shared, and unrestored": {[]step{create(a, "x", 0), byHand, update(a, "x", 2)}, []State{state(a, "db", 1, one), state(a, "x", 2)}, []ViolationType{NotOwned}},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(typesOf(play(db, c.then).Unsettled(c.live))).To(Equal(c.want))
		})
	}
}

func TestExplanationLeavesOutUnrelatedEvents(t *testing.T) {
	h := play([]step{
		set(one, Spec{}, m("db", 1)), create(Canary, "db", 1, one),
		set(one, Spec{}, m("db", 2), m("x", 3)), seen, update(Canary, "db", 2, one), create(Canary, "x", 3, one),
		set(two, Spec{}, m("y", 4)), set(one, Spec{}, m("db", 2), m("x", 5)), seen, remove(Canary, "db"), do(Delete, one),
	})
	var lines []string
	for _, line := range strings.Split(h.Story(h.Check()[0]), "\n")[1:] {
		line, _, _ = strings.Cut(line, " (seen")
		lines = append(lines, strings.Join(strings.Fields(line)[1:], " "))
	}
	NewWithT(t).Expect(lines).To(Equal([]string{"a: create db@1 of one", "set one in [a b] {db@2}", "a: update db@2 of one", "a: delete db"}))
}
