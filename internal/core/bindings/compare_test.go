package bindings

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/randfill"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// This also fails for a field that is added to the API and not to EqualSpecs.
func TestEqualSpecsAgreesWithSemanticEqualityOnEveryField(t *testing.T) {
	type spec = v1alpha1.StackBindingSpec
	parts := map[string]func(*spec) reflect.Value{
		"spec":       func(s *spec) reflect.Value { return reflect.ValueOf(s).Elem() },
		"assignment": func(s *spec) reflect.Value { return reflect.ValueOf(s.Assignment).Elem() },
		"previous":   func(s *spec) reflect.Value { return reflect.ValueOf(&s.Previous[0]).Elem() },
	}
	full, sparse := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 2), randfill.NewWithSeed(2).NilChance(0.3).NumElements(0, 2)
	for range 50 {
		original := &spec{}
		full.Fill(original)
		for name, part := range parts {
			for i := range part(original).NumField() {
				changed := original.DeepCopy()
				sparse.Fill(part(changed).Field(i).Addr().Interface())
				want := equality.Semantic.DeepEqual(original, changed)
				if EqualSpecs(original, changed) != want || EqualSpecs(changed, original) != want || !EqualSpecs(changed, changed.DeepCopy()) {
					t.Fatalf("%s.%s: want %t for\n%+v\n%+v", name, part(original).Type().Field(i).Name, want, original, changed)
				}
			}
		}
	}
}
