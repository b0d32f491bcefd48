package inputs

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
)

var shopApp = types.NamespacedName{Namespace: "shop", Name: "app"}

func valueOf(text, key string) *plan.Value {
	return plan.NewValue(shopApp, plan.ValueContent{Sources: []plan.ClusterValue{{Cluster: "eu", Value: fmt.Appendf(nil, "%q", text)}}, Key: []byte(key)})
}

func newBinding() *v1alpha1.StackBinding {
	return bindings.New(shopApp, &v1alpha1.StackBindingSpec{Stack: shopApp.Name, Cluster: "us"})
}

// Bindings and Secrets of released versions have these forms.
func TestStoredFormsDoNotChange(t *testing.T) {
	const (
		wantKey    = "efdd045ba0136165bee1"
		wantSecret = `{"format":1,"stack":"shop/app","sources":[{"cluster":"eu","value":"hunter2"}],"key":"a2V5"}`
		wantRecord = `[{"plain":{"inline":{"sources":[{"cluster":"eu","value":"text"}]}},"secret":{"hash":"c96f72584d833b9bcf7c"}}]`
	)
	secret, binding := valueOf("hunter2", "key"), newBinding()
	Record{}.With(map[string]*plan.Value{"plain": valueOf("text", ""), "secret": secret}, nil).Store(binding)
	key := newFleet(t, inputFrom("value: self + 'x'")).plan().Inputs[0].Input.Key
	if key != wantKey || string(secret.Encode()) != wantSecret || binding.Annotations[Annotation] != wantRecord {
		t.Errorf("got the key %s, the value %s and the record %s", key, secret.Encode(), binding.Annotations[Annotation])
	}
}

func TestARecordOpensWithoutWhatIsLost(t *testing.T) {
	small, large, secret, binding := valueOf("small", ""), valueOf(strings.Repeat("x", maxInlineBytes), ""), valueOf("hunter2", "key"), newBinding()
	record := Record{}.With(map[string]*plan.Value{"small": small, "large": large, "secret": secret}, nil)
	record.Store(binding)
	if hashes, err := StoredHashes(binding); !hashes.Equal(sets.New(large.Hash(), secret.Hash())) || len(record.Stored()) != 2 {
		t.Errorf("the record needs %v (%v), and stores %d values", hashes, err, len(record.Stored()))
	}
	failure := ErrLost
	open := func(hash string) (*plan.Value, error) {
		if hash == large.Hash() {
			return large, nil
		}
		return nil, failure
	}
	opened, err := Open(binding, open)
	if err != nil {
		t.Fatal(err)
	}
	if values := opened.Sets[0].ByKey; len(values) != 2 || values["small"] != small || values["large"] != large || fmt.Sprint(opened.Lost) != "["+secret.Hash()+"]" {
		t.Errorf("got %v, and lost %v", values, opened.Lost)
	}
	failure = errors.New("the hub is down")
	if _, err := Open(binding, open); !errors.Is(err, failure) {
		t.Errorf("a value that cannot be read now gives %v", err)
	}
}

func TestARecordIsBoundedAndForgetsWhatIsNotInUse(t *testing.T) {
	reads, record := &plan.Plan{InputKeys: sets.New("changing", "steady")}, Record{}
	record = record.With(map[string]*plan.Value{"steady": valueOf("steady", ""), "dropped": valueOf("dropped", "")}, reads)
	for i := range 2 * maxSets {
		record = record.With(map[string]*plan.Value{"changing": valueOf(fmt.Sprint(i), "")}, reads)
	}
	if len(record.Sets) != maxSets {
		t.Fatalf("got %d sets", len(record.Sets))
	}
	trimmed, changed := record.Trimmed(reads, record.Sets[2:3])
	var got []json.RawMessage
	for _, set := range trimmed.Sets {
		got = append(got, set.ByKey["changing"].JSON(), set.ByKey["steady"].JSON())
	}
	if !changed || fmt.Sprintf("%s", got) != `["11" "steady" "9" "steady"]` || trimmed.Sets[0].ByKey["dropped"] != nil {
		t.Errorf("got %s", got)
	}
	if _, changed := trimmed.Trimmed(reads, trimmed.Sets); changed {
		t.Error("a record that is all in use was changed")
	}
}
