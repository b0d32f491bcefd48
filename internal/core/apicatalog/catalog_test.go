package apicatalog

import (
	"errors"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/internal/util/tree"
)

// newTestCatalog takes entries of the form "group/version resource Kind", with each group's preferred version first.
func newTestCatalog(failed []schema.GroupVersion, entries ...string) *Catalog {
	var groups []*metav1.APIGroup
	var lists []*metav1.APIResourceList
	for _, entry := range entries {
		words := strings.Fields(entry)
		if len(lists) == 0 || lists[len(lists)-1].GroupVersion != words[0] {
			kind := schema.FromAPIVersionAndKind(words[0], words[2])
			groups = append(groups, &metav1.APIGroup{Name: kind.Group, Versions: []metav1.GroupVersionForDiscovery{{GroupVersion: words[0], Version: kind.Version}}})
			lists = append(lists, &metav1.APIResourceList{GroupVersion: words[0]})
		}
		list := lists[len(lists)-1]
		list.APIResources = append(list.APIResources, metav1.APIResource{Name: words[1], Kind: words[2]})
	}
	return New(groups, lists, failed)
}

var testEntries = []string{
	"v1 events Event",
	"events.k8s.io/v1 events Event",
	"apps/v1 deployments Deployment", "apps/v1 deployments/scale Scale",
	"example.com/v2 widgets Widget", "example.com/v2 widgets/scale Scale",
	"example.com/v1 widgets Widget",
}

func TestResolve(t *testing.T) {
	catalog := newTestCatalog([]schema.GroupVersion{{Group: "down.example.com", Version: "v1"}}, testEntries...)
	for _, test := range []struct {
		apiVersion, kind, want string
		wantErr                error
	}{
		{"", "Widget", "example.com/v2", nil},
		{"example.com/v1", "Widget", "example.com/v1", nil},
		{"v1", "Event", "v1", nil},
		{"", "Event", "", ErrAmbiguous},
		{"example.com/v3", "Widget", "", ErrNotServed},
		{"", "Gadget", "", ErrNotServed},
		{"", "Scale", "", ErrNotServed},
		{"down.example.com/v2", "Gadget", "", ErrUndiscovered},
	} {
		resource, err := catalog.Resolve(test.apiVersion, test.kind)
		if got := resource.GroupVersion().String(); got != test.want || !errors.Is(err, test.wantErr) {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}

func TestPreferredHasOneVersionOfEachKindInEachGroup(t *testing.T) {
	var got []string
	for _, resource := range newTestCatalog(nil, testEntries...).Preferred() {
		got = append(got, resource.GroupVersion().String()+" "+resource.Kind)
	}
	if want := []string{"apps/v1 Deployment", "v1 Event", "events.k8s.io/v1 Event", "example.com/v2 Widget"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyScalableCustomKindsTakeTheirScaleFromACRD(t *testing.T) {
	crd := tree.Map{"spec": tree.Map{"versions": []any{
		tree.Map{"name": "v1", "subresources": tree.Map{"scale": tree.Map{"specReplicasPath": ".spec.count"}}},
		tree.Map{"name": "v2", "subresources": tree.Map{"scale": tree.Map{"specReplicasPath": ".spec.size"}}},
	}}}
	catalog := newTestCatalog(nil, testEntries...)
	if err := catalog.LoadScales(func(resource Resource) (Scale, error) { return ScaleOf(crd, resource.Version), nil }); err != nil {
		t.Fatal(err)
	}
	for kind, want := range map[schema.GroupVersionKind]Scale{
		schema.FromAPIVersionAndKind("apps/v1", "Deployment"):    DefaultScale,
		schema.FromAPIVersionAndKind("example.com/v2", "Widget"): {Spec: ".spec.size"},
		schema.FromAPIVersionAndKind("example.com/v1", "Widget"): {},
	} {
		if resource, err := catalog.Find(kind); err != nil || resource.Scale != want {
			t.Errorf("%s: got %+v, %v, want %+v", kind, resource.Scale, err, want)
		}
	}

	failure := errors.New("forbidden")
	if err := catalog.LoadScales(func(Resource) (Scale, error) { return Scale{}, failure }); !errors.Is(err, failure) {
		t.Errorf("a failed lookup gave %v", err)
	}
}

func TestEqual(t *testing.T) {
	catalog := newTestCatalog(nil, testEntries...)
	if catalog.Hash() != newTestCatalog(nil, testEntries...).Hash() {
		t.Error("two readings of the same discovery differ")
	}
	for name, other := range map[string]*Catalog{
		"a missing kind": newTestCatalog(nil, testEntries[1:]...),
		"a failed group": newTestCatalog([]schema.GroupVersion{{Group: "down.example.com", Version: "v1"}}, testEntries...),
	} {
		if catalog.Hash() == other.Hash() {
			t.Errorf("%s makes no difference", name)
		}
	}
}

func TestAnOfflineCatalogGuessesTheScope(t *testing.T) {
	declared := schema.FromAPIVersionAndKind("example.com/v1", "ClusterWidget")
	for kind, wantNamespaced := range map[schema.GroupVersionKind]bool{
		schema.FromAPIVersionAndKind("v1", "ConfigMap"):        true,
		schema.FromAPIVersionAndKind("v1", "Node"):             false,
		schema.FromAPIVersionAndKind("example.com/v1", "Node"): true,
		declared: false,
	} {
		resource, err := NewOffline([]schema.GroupVersionKind{kind}, []schema.GroupKind{declared.GroupKind()}).Find(kind)
		if err != nil || resource.Namespaced != wantNamespaced {
			t.Errorf("%s: got %+v, %v", kind, resource, err)
		}
	}
}
