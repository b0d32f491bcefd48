package revisionstore

import (
	"errors"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

var (
	app = types.NamespacedName{Namespace: "shop", Name: "app"}
	db  = types.NamespacedName{Namespace: "shop", Name: "db"}
)

func newUncachedStore(server *kubetest.Server) *Store {
	return NewReader(server.Client(scheme.Scheme), "system")
}

func saveLatest(t *testing.T, store *Store, content *plan.Revision) History {
	t.Helper()
	history, err := store.SaveLatest(t.Context(), content, "live", "")
	if err != nil {
		t.Fatal(err)
	}
	return history
}

func TestSaveLatestWritesOnlyWhatHasChanged(t *testing.T) {
	server := kubetest.NewServer(t)
	store, first, second := newUncachedStore(server), revisionOf(t, "app", "a", ""), revisionOf(t, "app", "b", "")
	saveLatest(t, store, revisionOf(t, "db", "a", ""))
	for _, step := range []struct {
		content    *plan.Revision
		wantNumber int64
		wantWrites string
	}{{first, 1, "create secrets"}, {first, 1, ""}, {second, 2, "create secrets"}, {first, 3, "patch secrets"}} {
		server.TakeRequests()
		returned := saveLatest(t, store, step.content)
		if writes := server.TakeRequests().Writes(); writes != step.wantWrites || returned.Revisions[0].Number != step.wantNumber {
			t.Fatalf("wrote %q and got %+v, want %q and the number %d", writes, returned, step.wantWrites, step.wantNumber)
		}
		if stored, err := store.History(t.Context(), app); err != nil || !slices.Equal(stored.Revisions, returned.Revisions) {
			t.Fatalf("the hub has %+v (%v), want %+v", stored, err, returned)
		}
	}
}

func TestARevisionKeepsTheChangeCauseThatItWasNumberedWith(t *testing.T) {
	server := kubetest.NewServer(t)
	first, second := revisionOf(t, "app", "a", ""), revisionOf(t, "app", "b", "")
	long := strings.Repeat("é", v1alpha1.MaxChangeCauseLength)
	for _, step := range []struct {
		name, cause string
		content     *plan.Revision
		wantWrites  string
		want        []string
	}{
		{"a revision without a cause", "", first, "create secrets", []string{""}},
		{"a cause that comes after its revision", "late", first, "", []string{""}},
		{"new content", "fix\x1b\nit", second, "create secrets", []string{"fix it", ""}},
		{"the cause is removed", "", second, "", []string{"fix it", ""}},
		{"earlier content", long, first, "patch secrets", []string{long[:252] + "…", "fix it"}},
		{"earlier content without a cause", "", second, "patch secrets", []string{"", long[:252] + "…"}},
	} {
		server.TakeRequests()
		if _, err := newUncachedStore(server).SaveLatest(t.Context(), step.content, "live", step.cause); err != nil {
			t.Fatal(err)
		}
		writes := server.TakeRequests().Writes()
		stored, err := newUncachedStore(server).History(t.Context(), app)
		hasCause := func(record Record, cause string) bool { return record.ChangeCause == cause }
		if err != nil || writes != step.wantWrites || !slices.EqualFunc(stored.Revisions, step.want, hasCause) {
			t.Fatalf("%s: wrote %q, and the hub has %+v (%v), want %q and %q", step.name, writes, stored.Revisions, err, step.wantWrites, step.want)
		}
	}
}

func TestASupersededRevisionOfAnEarlierReleaseGetsItsDependencies(t *testing.T) {
	store, old := newUncachedStore(kubetest.NewServer(t)), revisionOf(t, "app", "a", dependsOnDB)
	if err := store.save(t.Context(), old, Record{Hash: old.Hash, Number: 1, StackUID: "live"}); err != nil {
		t.Fatal(err)
	}
	history := saveLatest(t, store, revisionOf(t, "app", "b", ""))
	dependents, err := store.Dependents(t.Context(), db)
	if err != nil || !slices.Equal(dependents, []types.NamespacedName{app}) || history.Revisions[1].DependsOn != db.String() {
		t.Errorf("got the dependents %v (%v), and %+v", dependents, err, history)
	}
}

func TestOpenTellsALostRevisionFromOneThatCannotBeReadNow(t *testing.T) {
	server, content := kubetest.NewServer(t), revisionOf(t, "app", "a", "")
	saveLatest(t, newUncachedStore(server), content)
	store := newUncachedStore(server)
	if _, err := store.Open(t.Context(), app, "missing"); !IsLost(err) {
		t.Errorf("a missing revision gave %v", err)
	}
	server.Intercept(func(kubetest.Request) error {
		return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
	})
	if _, err := store.Open(t.Context(), app, content.Hash); err == nil || IsLost(err) {
		t.Errorf("a refused read gave %v", err)
	}
	server.Intercept(nil)
	opened, err := store.Open(t.Context(), app, content.Hash)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := store.Open(t.Context(), db, content.Hash); err == nil {
		t.Errorf("another stack has opened the revision of %s", opened.Stack())
	}
}

func TestSavedBindingsAreFoundByStackAndByCluster(t *testing.T) {
	store := newUncachedStore(kubetest.NewServer(t))
	saveLatest(t, store, revisionOf(t, "app", "a", ""))
	bindingOf := func(stack types.NamespacedName, cluster string) *v1alpha1.StackBinding {
		return bindings.New(stack, &v1alpha1.StackBindingSpec{Stack: stack.Name, Cluster: cluster})
	}
	for _, binding := range []*v1alpha1.StackBinding{bindingOf(app, "eu"), bindingOf(app, "eu"), bindingOf(app, "us"), bindingOf(db, "eu"), bindingOf(db, "us")} {
		if err := store.SaveBinding(t.Context(), binding); err != nil {
			t.Fatal(err)
		}
	}
	if err := store.DeleteSavedBinding(t.Context(), bindingOf(db, "us")); err != nil {
		t.Fatal(err)
	}
	namesOf := func(saved []*v1alpha1.StackBinding, err error) (names []string) {
		if err != nil {
			t.Fatal(err)
		}
		for _, binding := range saved {
			names = append(names, binding.Name)
		}
		slices.Sort(names)
		return names
	}
	if got := namesOf(store.SavedBindingsOf(t.Context(), app)); !slices.Equal(got, []string{"app.eu", "app.us"}) {
		t.Errorf("app has %v", got)
	}
	if got := namesOf(store.SavedBindingsIn(t.Context(), "us")); !slices.Equal(got, []string{"app.us"}) {
		t.Errorf("us has %v", got)
	}
}
