package hubclient

import (
	"reflect"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
)

func TestBindingsShareOnlyTheirEqualParts(t *testing.T) {
	intern := NewBindingInterner()
	cached := func(cluster, revision string, state v1alpha1.State) *v1alpha1.StackBinding {
		spec := &v1alpha1.StackBindingSpec{Stack: "app", Cluster: cluster, Assignment: &v1alpha1.Assignment{Revision: revision}}
		binding := bindings.New(types.NamespacedName{Namespace: "shop", Name: "app"}, spec)
		binding.Status.Members = []v1alpha1.MemberStatus{{Name: "web", State: state}}
		want := binding.DeepCopy()
		binding.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "someone"}}
		if got, err := intern(binding); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v and %v, want %+v", got, err, want)
		}
		return binding
	}
	eu, us, ap := cached("eu", "a", v1alpha1.StateReady), cached("us", "a", v1alpha1.StateFailed), cached("ap", "b", v1alpha1.StateFailed)
	if eu.Spec.Assignment != us.Spec.Assignment || &us.Status.Members[0] != &ap.Status.Members[0] {
		t.Error("equal parts are stored twice")
	}
}
