package cause

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
)

// randomNamespaces yields the objects of a few of the podCases at a time, each with a pod of its own.
func randomNamespaces(t *testing.T, visit func(random *rand.Rand, objects []*unstructured.Unstructured)) {
	t.Helper()
	var parsed [][]*unstructured.Unstructured
	cases := podCases()
	for i, name := range slices.Sorted(maps.Keys(cases)) {
		var objects []*unstructured.Unstructured
		for _, manifest := range cases[name].objects {
			objects = append(objects, parse(t, strings.ReplaceAll(manifest, "uid: p,", fmt.Sprintf("uid: p%d,", i))))
		}
		parsed = append(parsed, objects)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		var objects []*unstructured.Unstructured
		for _, i := range random.Perm(len(parsed))[:1+random.IntN(4)] {
			objects = append(objects, parsed[i]...)
		}
		visit(random, objects)
	}
}

func trimmedEvidence(objects []*unstructured.Unstructured) Evidence {
	var kept []*unstructured.Unstructured
	for _, object := range objects {
		if trimmed := Trim(object); trimmed != nil {
			kept = append(kept, trimmed)
		}
	}
	return NewEvidence(kept)
}

func TestAFindingIsStableAndQuotesNoContainer(t *testing.T) {
	workload := parse(t, workloadOf("StatefulSet", ""))
	randomNamespaces(t, func(random *rand.Rand, objects []*unstructured.Unstructured) {
		found := Find(workload, trimmedEvidence(objects), Finding{}, unredacted)
		if said := show(found); strings.Contains(said, "hunter2") || strings.Contains(said, "web-0") {
			t.Fatalf("got %s", said)
		}
		random.Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
		untrimmed := slices.DeleteFunc(slices.Clone(objects), func(object *unstructured.Unstructured) bool { return !mayExplain(object) })
		for name, again := range map[string]Finding{
			"in another order": Find(workload, trimmedEvidence(objects), Finding{}, unredacted),
			"after itself":     Find(workload, trimmedEvidence(objects), found, unredacted),
			"untrimmed":        Find(workload, NewEvidence(untrimmed), Finding{}, unredacted),
		} {
			if again != found {
				t.Fatalf("%s, %q became %q", name, show(found), show(again))
			}
		}
	})
}

// damaged returns a copy in which some values have another type, or are very long.
func damaged(random *rand.Rand, value tree.Value) tree.Value {
	if random.IntN(30) == 0 {
		return []tree.Value{nil, int64(1), "", tree.Map{}, []tree.Value{nil}}[random.IntN(5)]
	}
	switch typed := value.(type) {
	case tree.Map:
		copied := tree.Map{}
		for _, key := range slices.Sorted(maps.Keys(typed)) {
			copied[key] = damaged(random, typed[key])
		}
		return copied
	case []tree.Value:
		var copied []tree.Value
		for _, item := range typed {
			copied = append(copied, damaged(random, item))
		}
		return copied
	case string:
		if random.IntN(10) == 0 {
			return typed + strings.Repeat("é\x1b\n", 1000)
		}
	}
	return value
}

func TestAnyObjectGivesOneShortLine(t *testing.T) {
	workload := parse(t, workloadOf("StatefulSet", ""))
	randomNamespaces(t, func(random *rand.Rand, objects []*unstructured.Unstructured) {
		for i, object := range objects {
			content, _ := damaged(random, object.Object).(tree.Map)
			objects[i] = &unstructured.Unstructured{Object: content}
		}
		if said := Find(workload, trimmedEvidence(objects), Finding{}, unredacted).String(); len(said) > 2*maxTextBytes+100 || text.Line(said) != strings.Join(strings.Fields(said), " ") {
			t.Fatalf("got %q", said)
		}
	})
}

func TestAllThatComesFromTheClusterIsRedacted(t *testing.T) {
	workload := parse(t, workloadOf("StatefulSet", ""))
	randomNamespaces(t, func(_ *rand.Rand, objects []*unstructured.Unstructured) {
		said := show(Find(workload, trimmedEvidence(objects), Finding{}, func(string) string { return "?" }))
		for _, foreign := range []string{"web", "main", "setup", "proxy", "db", "url", "tls", "64Mi", "data", "fast", "cpu", "gpu", "EOF"} {
			if strings.Contains(said, foreign) {
				t.Fatalf("%q has %s", said, foreign)
			}
		}
	})
}

func TestTrimKeepsNothingThatChangesWithoutMeaning(t *testing.T) {
	trimmed := func(count int) *unstructured.Unstructured {
		metadata := fmt.Sprintf("resourceVersion: '%d', managedFields: [{time: %s}]", count, at(count))
		return Trim(parse(t, podOf(metadata, fmt.Sprint("nodeName: n", count), mainIs(fmt.Sprint("restartCount: ", count)))))
	}
	if first, second := trimmed(1), trimmed(2); first == nil || !reflect.DeepEqual(first, second) {
		t.Errorf("got %v and %v", first, second)
	}
	if kept := Trim(parse(t, podWith("conditions: [{type: Ready, status: 'True'}]"))); kept != nil {
		t.Errorf("of a ready pod, got %v", kept)
	}
}
