package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/internal/util/tree"
)

// watchBuffer has room for every write of a benchmark to one cluster.
const watchBuffer = 500

// simulatedCluster serves just enough of the API to be probed, and to have ConfigMaps and Secrets of one namespace applied,
// read and watched.
type simulatedCluster struct {
	mu        sync.Mutex
	writes    int
	resources map[string]*simulatedResource
}

type simulatedResource struct {
	kind    string
	objects map[string]json.RawMessage
	// history has what each write stored, by resource version, for a watch that starts after it.
	history map[int]json.RawMessage
	// events feeds the latest watch.
	events chan json.RawMessage
}

func newSimulatedCluster() *simulatedCluster {
	return &simulatedCluster{resources: map[string]*simulatedResource{
		"configmaps": {kind: "ConfigMap", objects: map[string]json.RawMessage{}, history: map[int]json.RawMessage{}},
		"secrets":    {kind: "Secret", objects: map[string]json.RawMessage{}, history: map[int]json.RawMessage{}},
	}}
}

func (s *simulatedCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	segments := strings.Split(strings.TrimPrefix(r.URL.Path, "/api/v1/"), "/")
	isCollection := len(segments) == 1 && s.resources[segments[0]] != nil
	isObject := len(segments) == 4 && s.resources[segments[2]] != nil
	switch path := r.URL.Path; {
	case path == "/readyz", path == "/apis":
		fmt.Fprint(w, "{}")
	case path == "/version":
		fmt.Fprint(w, `{"gitVersion":"v1.34.0","major":"1","minor":"34"}`)
	case path == "/api":
		fmt.Fprint(w, `{"versions":["v1"]}`)
	case path == "/api/v1":
		fmt.Fprint(w, `{"groupVersion":"v1","resources":[{"name":"configmaps","kind":"ConfigMap","namespaced":true},`+
			`{"name":"secrets","kind":"Secret","namespaced":true}]}`)
	case isCollection && r.URL.Query().Has("watch"):
		s.watch(w, r, s.resources[segments[0]])
	case isCollection:
		s.list(w, s.resources[segments[0]])
	case isObject && r.Method == http.MethodPatch:
		s.apply(w, r, s.resources[segments[2]])
	case isObject:
		s.get(w, segments[2], segments[3])
	case len(segments) == 2 && segments[0] == "namespaces":
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Namespace","metadata":{"uid":"%p"}}`, s)
	default:
		http.NotFound(w, r)
	}
}

func respond[T any](w http.ResponseWriter, body T) {
	if err := json.NewEncoder(w).Encode(body); err != nil {
		panic(http.ErrAbortHandler)
	}
}

func (s *simulatedCluster) object(resource, name string) json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.resources[resource].objects[name]
}

func (s *simulatedCluster) writeCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writes
}

func (s *simulatedCluster) get(w http.ResponseWriter, resource, name string) {
	if object := s.object(resource, name); object != nil {
		respond(w, object)
		return
	}
	status := apierrors.NewNotFound(schema.GroupResource{Resource: resource}, name).Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.WriteHeader(http.StatusNotFound)
	respond(w, status)
}

func (s *simulatedCluster) list(w http.ResponseWriter, resource *simulatedResource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	respond(w, tree.Map{
		"apiVersion": "v1", "kind": resource.kind + "List", "metadata": tree.Map{"resourceVersion": strconv.Itoa(1 + s.writes)},
		"items": slices.AppendSeq([]json.RawMessage{}, maps.Values(resource.objects)),
	})
}

func (s *simulatedCluster) apply(w http.ResponseWriter, r *http.Request, resource *simulatedResource) {
	object := &unstructured.Unstructured{}
	if err := json.NewDecoder(r.Body).Decode(object); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	metadata := tree.Object(object.Object, "metadata")
	fields := fieldSet(tree.Without(object.Object, "apiVersion", "kind", "metadata"))
	fields["f:metadata"] = fieldSet(tree.Without(metadata, "name", "namespace", "uid", "resourceVersion"))
	metadata["managedFields"] = []any{tree.Map{
		"manager": r.URL.Query().Get("fieldManager"), "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields,
	}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes++
	object.SetUID(types.UID(object.GetName()))
	object.SetResourceVersion(strconv.Itoa(1 + s.writes))
	encoded, err := json.Marshal(object.Object)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	resource.objects[object.GetName()], resource.history[1+s.writes] = encoded, encoded
	if resource.events != nil {
		resource.events <- encoded
	}
	fmt.Fprintf(w, "%s\n", encoded)
}

// fieldSet names the fields of an object that has no lists, as managedFields does.
func fieldSet(object tree.Map) tree.Map {
	fields := tree.Map{}
	for key := range object {
		fields["f:"+key] = fieldSet(tree.Object(object, key))
	}
	return fields
}

func (s *simulatedCluster) watch(w http.ResponseWriter, r *http.Request, resource *simulatedResource) {
	events := make(chan json.RawMessage, watchBuffer)
	from, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	s.mu.Lock()
	resource.events = events
	for _, version := range slices.Sorted(maps.Keys(resource.history)) {
		if version > from {
			events <- resource.history[version]
		}
	}
	s.mu.Unlock()
	for http.NewResponseController(w).Flush() == nil {
		select {
		case <-r.Context().Done():
			return
		case object := <-events:
			fmt.Fprintf(w, `{"type":"MODIFIED","object":%s}`+"\n", object)
		}
	}
}
