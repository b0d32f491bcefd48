package cause

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/internal/util/tree"
)

// Evidence is what one namespace says about its workloads. The zero value knows nothing.
type Evidence struct {
	// These are by the UID of the controller. A pod is also under its own.
	pods, replicaSets map[types.UID][]*unstructured.Unstructured
	// claims has those that are not bound, by name.
	claims map[string]*unstructured.Unstructured
	// events is by the UID of the object, newest first.
	events map[types.UID][]event
}

type event struct {
	reason, message string
	// container is empty for an Event that is not about one.
	container string
	lastSeen  time.Time
}

// NewEvidence indexes the objects of a namespace, which must have been through Trim.
func NewEvidence(objects []*unstructured.Unstructured) Evidence {
	e := Evidence{
		pods: map[types.UID][]*unstructured.Unstructured{}, replicaSets: map[types.UID][]*unstructured.Unstructured{},
		claims: map[string]*unstructured.Unstructured{}, events: map[types.UID][]event{},
	}
	for _, object := range objects {
		switch controller := controllerOf(object); object.GetKind() {
		case podKind:
			e.pods[controller] = append(e.pods[controller], object)
			e.pods[object.GetUID()] = append(e.pods[object.GetUID()], object)
		case replicaSetKind:
			e.replicaSets[controller] = append(e.replicaSets[controller], object)
		case claimKind:
			e.claims[object.GetName()] = object
		case eventKind:
			about := types.UID(tree.String(object.Object, "involvedObject", "uid"))
			e.events[about] = append(e.events[about], eventOf(object.Object))
		}
	}
	for _, events := range e.events {
		slices.SortFunc(events, func(a, b event) int {
			return cmp.Or(b.lastSeen.Compare(a.lastSeen), strings.Compare(a.message, b.message))
		})
	}
	return e
}

func controllerOf(object *unstructured.Unstructured) types.UID {
	for _, owner := range tree.Objects(object.Object, "metadata", "ownerReferences") {
		if owner["controller"] == true {
			return types.UID(tree.String(owner, "uid"))
		}
	}
	return ""
}

func eventOf(fields tree.Map) event {
	// The path is such as spec.containers{main}.
	_, container, _ := strings.Cut(strings.TrimSuffix(tree.String(fields, "involvedObject", "fieldPath"), "}"), "{")
	return event{
		reason: tree.String(fields, "reason"), message: tree.String(fields, "message"), container: container,
		lastSeen: parseTime(cmp.Or(tree.String(fields, "series", "lastObservedTime"), tree.String(fields, "lastTimestamp"), tree.String(fields, "eventTime"))),
	}
}

// parseTime returns the zero time for anything that is not one.
func parseTime(value string) time.Time {
	parsed, _ := time.Parse(time.RFC3339, value)
	return parsed
}

// eventsOf returns an object's Events that have one of some reasons, newest first.
func (e Evidence) eventsOf(object *unstructured.Unstructured, reasons ...string) []event {
	return slices.DeleteFunc(slices.Clone(e.events[object.GetUID()]), func(found event) bool { return !slices.Contains(reasons, found.reason) })
}

// conditionOf returns nil if an object has no such condition.
func conditionOf(object *unstructured.Unstructured, conditionType string) tree.Map {
	return findBy(tree.Objects(object.Object, "status", "conditions"), "type", conditionType)
}

func findBy(items []tree.Map, field, value string) tree.Map {
	if i := slices.IndexFunc(items, func(item tree.Map) bool { return item[field] == value }); i >= 0 {
		return items[i]
	}
	return nil
}
