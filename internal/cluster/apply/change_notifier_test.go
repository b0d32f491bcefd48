package apply

import (
	"strings"
	"testing"
)

func TestAChangeAsksForARunUnlessOneObservesIt(t *testing.T) {
	for steps, want := range map[string]int{
		"change":                                  1,
		"begin observe end":                       0,
		"begin change observe end":                0,
		"begin observe change change end":         1,
		"begin observe change end begin end":      1,
		"begin change observe end change":         1,
		"begin change observe change observe end": 0,
	} {
		got := 0
		n := &changeNotifier{notify: func() { got++ }}
		actions := map[string]func(){"change": n.record, "begin": n.beginRun, "observe": n.clear, "end": n.endRun}
		for step := range strings.FieldsSeq(steps) {
			actions[step]()
		}
		if got != want {
			t.Errorf("%s: %d runs were asked for, want %d", steps, got, want)
		}
	}
}
