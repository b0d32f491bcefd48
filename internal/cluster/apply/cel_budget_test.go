package apply

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"fedstack.io/fedstack/internal/core/expr"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

// slowClock has every evaluation take a whole slice.
type slowClock struct{ *clocktesting.FakePassiveClock }

func (slowClock) Since(time.Time) time.Duration { return evaluationSlice }

// costly compiles an expression that CEL prices at several hundred thousand, but that is quick to run.
func costly(t *testing.T, variant int) *health.Expression {
	t.Helper()
	expression, err := health.Compile(fmt.Sprintf("!self.data.text.contains(self.data.text + '%d')", variant))
	if err != nil {
		t.Fatal(err)
	}
	return expression
}

func TestCELBudgetPausesAndThenRefuses(t *testing.T) {
	object := testkit.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {text: "+strings.Repeat("a", 8000)+"}}")
	clock, current := slowClock{clocktesting.NewFakePassiveClock(time.Unix(0, 0))}, &plan.Plan{}
	budget, first := NewCELBudget(clock), costly(t, 0)
	expect := func(expression *health.Expression, want error) {
		t.Helper()
		if _, err := budget.IsTrue(expression, object); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	budget.Begin(t.Context(), current)
	expect(first, nil)
	expect(costly(t, 1), expr.ErrDeferred)
	expect(first, nil)
	if pause := budget.End(); pause != evaluationSlice {
		t.Fatalf("pauses for %s", pause)
	}
	budget.Begin(t.Context(), current)
	expect(costly(t, 1), expr.ErrDeferred)
	// A changed object needs a new answer, even with no resource version to show it.
	object = object.DeepCopy()
	object.SetLabels(map[string]string{"changed": "true"})
	expect(first, expr.ErrDeferred)

	next := func(current *plan.Plan) {
		budget.End()
		clock.SetTime(clock.Now().Add(evaluationSlice))
		budget.Begin(t.Context(), current)
	}
	for variant := 1; budget.totalCost < CostBudget; variant++ {
		next(current)
		expect(costly(t, variant), nil)
	}
	next(current)
	expect(costly(t, -1), errOverBudget)

	next(&plan.Plan{})
	budget.Interrupt()
	expect(first, expr.ErrDeferred)
	next(&plan.Plan{})
	expect(costly(t, -1), nil)
}
