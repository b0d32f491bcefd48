package model

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func (m Member) reading(input Input) Member {
	m.Input = input
	return m
}

// got gives the last write the value of an input.
func got(value string) step {
	return func(h *History, _ time.Time) { h.Writes[len(h.Writes)-1].Input = value }
}

func TestCheckValues(t *testing.T) {
	const a, b = Canary, Prod
	db := func(version int) Member { return m("db", version).with(Member{OnlyIn: a}) }
	var (
		web     = m("web", 2, "db").reading(Input{Member: "db"})
		peers   = m("web", 2).reading(Input{Member: "db", List: true})
		single  = []step{set(one, Spec{}, db(1), web), create(a, "db", 1, one)}
		mesh    = []step{set(one, Spec{}, m("db", 1), peers), create(a, "db", 1, one)}
		rolling = append(single[:2:2], create(b, "web", 2, one), got("1/first"), set(one, Spec{Gated: true}, db(3), web), seen, update(a, "db", 3, one))
	)
	for name, c := range map[string]struct {
		given, then []step
		want        ViolationType
	}{
		"the producer's value":           {single, []step{create(b, "web", 2, one), got("1/first")}, ""},
		"another version":                {single, []step{create(b, "web", 2, one), got("7/first")}, ValueNeverGiven},
		"another object's":               {single, []step{create(b, "web", 2, one), got("1/second")}, ValueNeverGiven},
		"a reference":                    {single, []step{create(b, "web", 2, one), got("$(fedstack.inputs.input)")}, ValueNeverGiven},
		"no value":                       {single, []step{create(b, "web", 2, one)}, ValueNeverGiven},
		"a list":                         {mesh, []step{create(a, "web", 2, one), got("a=1/first")}, ""},
		"an entry of the wrong cluster":  {mesh, []step{create(a, "web", 2, one), got("b=1/first")}, ValueNeverGiven},
		"a new value in the canary":      {rolling, []step{create(a, "web", 2, one), got("3/first")}, ""},
		"a new value before an approval": {rolling, []step{update(b, "web", 2, one), got("3/first")}, ValueAheadOfTurn},
		"a new value after one":          {rolling, []step{do(Approve, one), update(b, "web", 2, one), got("3/first")}, ""},
		"a new value while suspended":    {rolling, []step{do(Approve, one), do(Suspend, one), seen, update(b, "web", 2, one), got("3/first")}, WhileSuspended},
	} {
		t.Run(name, func(t *testing.T) { expectViolation(t, play(c.given, c.then), c.want) })
	}
}

func TestAConsumerEndsWithItsProducersValue(t *testing.T) {
	g := NewWithT(t)
	h := play([]step{set(one, Spec{Clusters: []string{Canary}}, m("db", 1), m("web", 2, "db").reading(Input{Member: "db"}))})
	consumer := state(Canary, "web", 2, one)
	consumer.Input = "1/first"
	g.Expect(h.Unsettled([]State{state(Canary, "db", 1, one), consumer})).To(BeEmpty())
	consumer.Input = "1/earlier"
	g.Expect(typesOf(h.Unsettled([]State{state(Canary, "db", 1, one), consumer}))).To(ConsistOf(NotConverged))
}
