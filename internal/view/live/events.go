package live

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/redact"
)

// WithheldMessage replaces the message of an Event that may quote a secret value.
const WithheldMessage = "[withheld: the message may quote a Secret]"

// Event is what happened to an object.
type Event struct {
	// Time is when it last happened.
	Time time.Time `json:"time"`
	// Type is Normal or Warning.
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Object  ObjectRef `json:"object"`
	Message string    `json:"message"`
	// Count is at least 1.
	Count int32 `json:"count"`
}

// ObjectRef names an object in a cluster.
type ObjectRef struct {
	Group string `json:"group,omitempty"`
	Kind  string `json:"kind"`
	// Namespace is empty for a cluster-scoped object.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (o ObjectRef) id() plan.ID {
	return plan.ID{GroupKind: schema.GroupKind{Group: o.Group, Kind: o.Kind}, Namespace: o.Namespace, Name: o.Name}
}

// EventsRequest asks for the Events of a scope.
type EventsRequest struct {
	Scope *Scope
	// Types is empty for all types. Case does not matter.
	Types []string
	Watch bool
}

// Read is a Reader for a member cluster.
func (r EventsRequest) Read(ctx context.Context, cluster *Cluster, report Reporter[Event]) error {
	selected, namespaces, err := r.Scope.open(ctx, cluster, report.note)
	if err != nil {
		return err
	}
	var listings []scopedListing
	for _, namespace := range withClusterScopedEvents(namespaces, selected.listed) {
		listings = append(listings, scopedListing{listing: eventListing(cluster, namespace.name), optional: namespace.optional})
	}
	return readAll(ctx, listings, r.Watch, report, func(rows []Row, changes bool) ([]Event, error) {
		return selectEvents(r.convert(rows), func(id plan.ID) (bool, error) { return selected.has(ctx, id, changes) })
	})
}

// ReadHub is a Reader for the stack's own Events on the hub.
func (r EventsRequest) ReadHub(ctx context.Context, hub *Cluster, report Reporter[Event]) error {
	own := eventListing(hub, r.Scope.stack.Namespace)
	own.fieldSelector = fields.SelectorFromSet(fields.Set{"involvedObject.kind": v1alpha1.StackKind, "involvedObject.name": r.Scope.stack.Name}).String()
	return readAll(ctx, []scopedListing{{listing: own}}, r.Watch, report, func(rows []Row, _ bool) ([]Event, error) { return r.convert(rows), nil })
}

// ObjectEvents returns the Events of an object in a cluster and those of its ReplicaSets, Jobs and pods, oldest first.
// The list is never nil. If there is no context for the cluster, the error is a *NoContextError.
//
// The message of an Event about a Secret is always withheld, and so is the output of a probe. Set sensitive for an object
// into which a chart may have copied a secret value: the object's content is then redacted from the messages too.
func (f *Fleet) ObjectEvents(ctx context.Context, clusterName string, object ObjectRef, sensitive bool) ([]Event, error) {
	cluster, err := f.Connect(clusterName)
	if err != nil {
		return nil, err
	}
	rows, err := eventListing(cluster, cmp.Or(object.Namespace, corev1.NamespaceDefault)).list(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing Events: %w", err)
	}
	root, childKinds := object.id(), sets.New(podKind, replicaSetKind, plan.JobKind)
	selected := &selection{cluster: cluster, listed: sets.New(root), isRoot: func(other *unstructured.Unstructured) bool { return plan.IDOf(other) == root }}
	events, err := selectEvents(EventsRequest{}.convert(rows), func(id plan.ID) (bool, error) {
		if id == root || !childKinds.Has(id.GroupKind) {
			return id == root, nil
		}
		return selected.has(ctx, id, false)
	})
	if err != nil {
		return nil, fmt.Errorf("finding what %s owns: %w", root, err)
	}
	for i := range events {
		events[i].Message = withoutProbeOutput(events[i].Message)
	}
	if sensitive && len(events) > 0 {
		redactEvents(events, cluster.readObject(ctx, root))
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return events, nil
}

// probePattern matches what the kubelet writes before a probe's output, with an HTTP status if that is all there is.
var probePattern = regexp.MustCompile(`^(Liveness|Readiness|Startup) probe \w+(: HTTP probe failed with statuscode: \d+$|:?$)?`)

// withoutProbeOutput leaves out what a container has printed, which may be a value of any Secret that it can read.
func withoutProbeOutput(message string) string {
	if own := probePattern.FindString(message); own != "" && own != message {
		return own + ": [the output is withheld: fedstackctl events shows it]"
	}
	return message
}

// readObject returns nil if an object cannot be read.
func (c *Cluster) readObject(ctx context.Context, id plan.ID) *unstructured.Unstructured {
	resource, err := c.findKind(ctx, id.GroupKind)
	if err != nil {
		return nil
	}
	rows, err := (&listing{cluster: c, resource: resource, namespace: id.Namespace, accept: asObjects}).get(ctx, id.Name)
	if err != nil || len(rows) == 0 {
		return nil
	}
	return rows[0].Object
}

// redactEvents withholds whole messages if the object is nil, since then its content is not known.
func redactEvents(events []Event, object *unstructured.Unstructured) {
	for i := range events {
		if object == nil {
			events[i].Message = WithheldMessage
		} else if events[i].Message != WithheldMessage {
			events[i].Message = redact.ObjectMessage(events[i].Message, object)
		}
	}
}

func eventListing(cluster *Cluster, namespace string) *listing {
	return &listing{cluster: cluster, resource: eventResource, namespace: namespace, accept: asObjects}
}

func selectEvents(events []Event, has func(plan.ID) (bool, error)) ([]Event, error) {
	selected := []Event{}
	for _, event := range events {
		wanted, err := has(event.Object.id())
		if err != nil {
			return nil, err
		}
		if wanted {
			selected = append(selected, event)
		}
	}
	return selected, nil
}

// convert returns the Events of the wanted types. That one expires is no news.
func (r EventsRequest) convert(rows []Row) (events []Event) {
	for _, row := range rows {
		var event corev1.Event
		if row.Change == watch.Deleted || runtime.DefaultUnstructuredConverter.FromUnstructured(row.Object.Object, &event) != nil {
			continue
		}
		if len(r.Types) == 0 || slices.ContainsFunc(r.Types, func(wanted string) bool { return strings.EqualFold(wanted, event.Type) }) {
			events = append(events, eventOf(&event))
		}
	}
	return events
}

// eventOf reads the fields of both the old and the new Events API.
func eventOf(from *corev1.Event) Event {
	involved := from.InvolvedObject
	event := Event{
		Time: from.CreationTimestamp.Time, Type: from.Type, Reason: from.Reason, Message: strings.TrimSpace(from.Message), Count: max(from.Count, 1),
		Object: ObjectRef{Group: groupOf(involved), Kind: involved.Kind, Namespace: involved.Namespace, Name: involved.Name},
	}
	switch {
	case from.Series != nil:
		event.Time, event.Count = from.Series.LastObservedTime.Time, max(from.Series.Count, 1)
	case !from.LastTimestamp.IsZero():
		event.Time = from.LastTimestamp.Time
	case !from.EventTime.IsZero():
		event.Time = from.EventTime.Time
	}
	event.Time = event.Time.UTC()
	// A policy engine or an operator may quote a value in any encoding, so no search could be sure to find it.
	if involved.Kind == plan.SecretKind.Kind || from.Related != nil && from.Related.Kind == plan.SecretKind.Kind {
		event.Message = WithheldMessage
	}
	return event
}

// groupOf knows the groups of the workloads, because a reference need not have an API version.
func groupOf(reference corev1.ObjectReference) string {
	for _, rule := range namingRules {
		if reference.APIVersion == "" && reference.Kind == rule.owner.Kind {
			return rule.owner.Group
		}
	}
	return reference.GroupVersionKind().Group
}
