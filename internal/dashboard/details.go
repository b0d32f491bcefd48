package dashboard

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/internal/view/live"
	"fedstack.io/fedstack/internal/view/query"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

// These handlers ask the hub or a cluster for one detail of a page, so that the rest of the page does not wait for it.

const (
	maxEvents      = 30
	maxDifferences = 200
)

func (s *Server) getManifest(r request) (string, error) {
	stack, err := r.stack()
	if err != nil {
		return "", err
	}
	return s.Queries.Manifest(r.Context(), stack.Key(), r.FormValue("cluster"), r.FormValue("object"))
}

func (s *Server) getDifference(r request) (excerpt[query.Difference], error) {
	stack, err := r.stack()
	if err != nil {
		return excerpt[query.Difference]{}, err
	}
	from, fromErr := strconv.ParseInt(r.FormValue("from"), 10, 64)
	to, toErr := strconv.ParseInt(r.FormValue("to"), 10, 64)
	if fromErr != nil || toErr != nil {
		return excerpt[query.Difference]{}, failure(http.StatusBadRequest, "from and to must be the numbers of revisions")
	}
	differences, err := s.Queries.CompareRevisions(r.Context(), stack.Key(), from, to, r.FormValue("cluster"))
	return firstOf(differences, maxDifferences), err
}

// getEvents returns the newest Events of an object in a cluster, or without one those of the stack on the hub.
func (s *Server) getEvents(r request) (excerpt[live.Event], error) {
	stack, err := r.stack()
	if err != nil {
		return excerpt[live.Event]{}, err
	}
	read := s.stackEvents
	if r.FormValue("object") != "" {
		read = s.objectEvents
	}
	events, err := read(r, stack)
	slices.SortStableFunc(events, func(a, b live.Event) int { return b.Time.Compare(a.Time) })
	return firstOf(events, maxEvents), err
}

func (s *Server) stackEvents(r request, stack stackstatus.Stack) (events []live.Event, err error) {
	own := live.EventsRequest{Scope: live.NewScope(stack.FederatedStack, nil, "", nil)}
	var refusal error
	err = own.ReadHub(r.Context(), s.HubEvents, func(update live.Update[live.Event]) {
		events, refusal = append(events, update.Items...), cmp.Or(refusal, update.Err)
	})
	return events, cmp.Or(err, refusal)
}

func (s *Server) objectEvents(r request, stack stackstatus.Stack) ([]live.Event, error) {
	cluster, id := r.FormValue("cluster"), r.FormValue("object")
	objects := s.objectsIn(stack, cluster).value
	index := slices.IndexFunc(objects, func(object query.Object) bool { return object.ID == id })
	if index < 0 {
		return nil, failure(http.StatusNotFound, "the stack has no %s in cluster %s", id, cluster)
	}
	object := objects[index]
	ref := live.ObjectRef{Group: schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).Group, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
	events, err := s.Connect(s.viewOf(r).clusters.value).ObjectEvents(r.Context(), cluster, ref, object.Sensitive)
	if _, lacksContext := errors.AsType[*live.NoContextError](err); lacksContext {
		return nil, failure(http.StatusNotFound, "Events are read with your own credentials, but %v. Add a context named %s, and start the dashboard again", err, cluster)
	}
	return events, err
}
