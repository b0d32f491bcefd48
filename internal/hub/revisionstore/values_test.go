package revisionstore

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/plan"
)

func TestAValueIsStoredWhileABindingNeedsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, store := newCachedStore(t)
		server.Put("{apiVersion: %s, kind: %s, metadata: {name: app, namespace: shop}}", v1alpha1.GroupVersion, v1alpha1.StackKind)
		save := func(text string) *plan.Value {
			value := plan.NewValue(app, plan.ValueContent{Sources: []plan.ClusterValue{{Value: fmt.Appendf(nil, "%q", text)}}, Key: []byte("key")})
			must(t, store.SaveValue(t.Context(), app, value))
			return value
		}
		expectStored := func(values ...*plan.Value) {
			t.Helper()
			var list corev1.SecretList
			must(t, store.client.List(t.Context(), &list))
			isStored := func(value *plan.Value) bool {
				return server.Get("Secret", "system", valueSecretName(app, value.Hash(), 0)) != nil
			}
			if len(list.Items) != len(values) || len(slices.DeleteFunc(values, isStored)) > 0 {
				t.Fatalf("the hub has %d Secrets, which are not those of the values", len(list.Items))
			}
		}
		input, output, unused := save("input"), save("output"), save("unused")
		if _, err := store.OpenValue(t.Context(), db, input.Hash()); !errors.Is(err, inputs.ErrLost) {
			t.Errorf("another stack opens the value with %v", err)
		}

		binding := bindings.New(app, &v1alpha1.StackBindingSpec{Stack: app.Name, Cluster: "eu"})
		inputs.Record{}.With(map[string]*plan.Value{"key": input}, nil).Store(binding)
		must(t, store.client.Create(t.Context(), binding))
		binding.Status.SensitiveOutputs = []v1alpha1.OutputStatus{{StoredAs: output.Hash()}}
		must(t, store.client.Status().Update(t.Context(), binding))
		sweeper := &RenderSweeper{Store: store}
		must(t, sweeper.Sweep(t.Context()))
		expectStored(input, output, unused)
		must(t, sweeper.Sweep(t.Context()))
		expectStored(input, output)
		must(t, store.DeleteAll(t.Context(), app))
		expectStored()
	})
}
