package binding

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

var (
	// The test writes the field that the producer offers.
	producer = configMap("source", "", "outputs: [{name: out, value: self.data.live}]")
	local    = configMap("web", "$(fedstack.inputs.in)", "inputs: [{name: in, member: source, output: out}]")
	remote   = configMap("web", "$(fedstack.inputs.in)", "inputs: [{name: in, stack: db, member: source, output: out}]")
)

// produce changes the output, and lets the sync run that follows one which has recorded a value.
func (f *fixture) produce(value string) {
	f.eu.Patch(f.eu.Get("ConfigMap", "shop", "source"), "data: {live: %s}", value)
	kubetest.Advance(time.Millisecond)
}

// withProducers runs a test once with the producer in the consumer's stack, and once with it in another.
func withProducers(t *testing.T, test func(f *fixture)) {
	t.Helper()
	run(t, func(f *fixture) {
		f.deploy("app", producer, local)
		test(f)
	})
	run(t, func(f *fixture) {
		f.deploy("db", producer)
		f.deploy("app", remote)
		test(f)
	})
}

func TestAValueArrivesAtOnceAndOutlastsItsOutput(t *testing.T) {
	withProducers(t, func(f *fixture) {
		kubetest.Advance(time.Minute)
		f.expect("app", v1alpha1.StateWaiting, "output out of source")
		f.expectValue("web", "")
		for _, value := range []string{"first", "second"} {
			f.produce(value)
			f.expectValue("web", value)
		}

		f.produce("null")
		kubetest.Advance(time.Minute)
		f.expect("app", v1alpha1.StateReady, "")
		f.expectWarnings("keeps its last value")
		f.eu.Delete(f.eu.Get("ConfigMap", "shop", "web"))
		f.expectValue("web", "second")
	})
}

func TestAValueThatFlapsIsSpacedOut(t *testing.T) {
	withProducers(t, func(f *fixture) {
		const changes = 10 * changesInARow
		f.eu.TakeRequests()
		for i := range changes {
			f.produce(fmt.Sprint("v", i))
		}
		kubetest.Advance(2 * f.timers.FlappingInterval)
		f.expectValue("web", fmt.Sprint("v", changes-1))
		if writes := len(f.eu.TakeRequests().Matching("patch", "configmaps")); writes < changesInARow || writes > 2*changesInARow {
			f.t.Errorf("%d changes cost %d writes", changes, writes)
		}
		warnings := slices.Concat(f.binding("app").Status.Warnings, f.binding("db").Status.Warnings)
		if len(warnings) == 0 || warnings[0].Reason != "ValueFlapping" {
			f.t.Errorf("the warnings are %v", warnings)
		}

		kubetest.Advance((changesInARow + 1) * f.timers.FlappingInterval)
		f.expectWarnings()
		f.produce("calm")
		f.expectValue("web", "calm")
	})
}
