package model

import (
	"strings"
	"testing"
	"time"
)

func (m Member) from(chart Chart) Member {
	chart.Release = "c"
	m.Chart = chart
	return m
}

// generated gives the last write a token, or a password if its object is a chart's Secret.
func generated(value string) step {
	return func(h *History, _ time.Time) {
		if last := &h.Writes[len(h.Writes)-1]; strings.HasSuffix(last.Name, "-password") {
			last.Password = value
		} else {
			last.Token = value
		}
	}
}

func TestCheckCharts(t *testing.T) {
	const a, b = Canary, Prod
	var (
		plain      = Spec{}
		withSecret = Chart{Password: true}
		hooked     = Chart{Hooks: true}
		db         = []step{
			set(one, plain, m("db", 1).from(withSecret)),
			create(a, "db", 1, one), generated("t1"), create(a, "c-password", 1, one), generated("p1"),
		}
		tokenOnly     = []step{set(one, plain, m("db", 1).from(Chart{})), create(a, "db", 1, one), generated("t1"), set(one, plain, m("db", 2).from(Chart{})), update(a, "db", 2, one), generated("t2")}
		undoneInstall = []step{
			set(one, plain, m("x", 1)), create(a, "x", 1, one),
			set(one, plain, m("x", 1), m("db", 2).from(Chart{})), create(a, "db", 2, one), generated("t1"), do(Undo, one), remove(a, "db"),
		}
		upgrade = set(one, plain, m("db", 2).from(withSecret))
		chain   = []step{set(one, plain, m("db", 1).from(Chart{Version: 1, ExtraIn: a}), m("web", 2, "db")), create(a, "db", 1, one), create(a, "c-p", 1, one)}
		hooks   = []step{
			set(one, plain, m("db", 1).from(hooked), m("x", 2)),
			create(a, installHook+"c", 1, one), create(a, preHook+"c", 1, one), create(a, "db", 1, one),
		}
	)
	for name, c := range map[string]struct {
		given, then []step
		want        ViolationType
	}{
		"a rollback to the stored render": {tokenOnly, []step{do(Undo, one), update(a, "db", 1, one), generated("t1")}, ""},
		"a rollback renders again":        {tokenOnly, []step{do(Undo, one), update(a, "db", 1, one), generated("t3")}, RenderedAgain},
		"an install after an undone one":  {undoneInstall, []step{do(Undo, one), create(a, "db", 2, one), generated("t2")}, ""},
		"a repair after a rollback":       {undoneInstall, []step{byHand, do(Undo, one), create(a, "db", 2, one), generated("t2")}, RenderedAgain},
		"a render with no cause":          {db, []step{update(a, "db", 1, one), generated("t2")}, RenderedAgain},
		"a render on request":             {db, []step{do(Rerender, one), update(a, "db", 1, one), generated("t2")}, ""},
		"a password is kept":              {db, []step{upgrade, update(a, "c-password", 2, one), generated("p1")}, ""},
		"a password changes":              {db, []step{upgrade, update(a, "c-password", 2, one), generated("p2")}, PasswordChanged},
		"a password in two clusters":      {db, []step{create(b, "c-password", 1, one), generated("p1")}, PasswordShared},
		"a render ahead of a repair":      {db, []step{remove(a, "c-password"), byHand, upgrade, create(a, "c-password", 2, one), generated("p2")}, PasswordChanged},
		"a delete during a render":        {db, []step{upgrade, remove(a, "c-password"), byHand, create(a, "c-password", 2, one), generated("p2")}, ""},
		"a write at rest":                 {db, []step{do(Rest, Stack{}), update(a, "db", 1, one), generated("t1")}, NotQuiet},

		"a dependent before all of a chart":    {chain, []step{create(a, "web", 2, one)}, OutOfOrder},
		"an object that another cluster has":   {chain, []step{create(b, "db", 1, one), create(b, "c-p", 1, one), create(b, "web", 2, one)}, ""},
		"the values of another cluster":        {chain, []step{create(b, "c-in-a", 1, one)}, NotInSpec},
		"a chart's object before a dependent":  {chain, []step{create(a, "c-in-a", 1, one), create(a, "web", 2, one), do(Delete, one), remove(a, "c-in-a")}, DeletedBeforeDependent},
		"an upgrade drops an object":           {chain, []step{set(one, plain, m("db", 3).from(Chart{})), remove(a, "c-p")}, ""},
		"a render that failed drops an object": {chain, []step{set(one, plain, m("db", 3).from(Chart{FailsIn: a})), remove(a, "c-p")}, DesiredDeleted},

		"another group waits for no hook":  {nil, []step{set(one, plain, m("db", 1).from(hooked), m("x", 2)), create(a, "x", 2, one)}, ""},
		"a chart before its own pre hook":  {nil, []step{set(one, plain, m("db", 1).from(hooked)), create(a, "db", 1, one)}, HookOutOfTurn},
		"a post hook for its group alone":  {hooks, []step{create(a, postHook+"c", 1, one)}, ""},
		"a hook for another group's edit":  {hooks, []step{set(one, plain, m("db", 1).from(hooked), m("x", 3)), create(a, preHook+"c", 1, one)}, JobRerun},
		"an install over its own template": {nil, []step{set(one, plain, m("db", 1)), create(a, "db", 1, one), set(one, plain, m("db", 2).from(hooked)), create(a, installHook+"c", 1, one)}, HookOutOfTurn},
	} {
		t.Run(name, func(t *testing.T) { expectViolation(t, play(c.given, c.then), c.want) })
	}
}
