package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/internal/util/tree"
)

// fixedResponses has, by path, what every simulated cluster says about itself.
var fixedResponses = map[string]string{
	"/readyz":  `{}`,
	"/version": `{"gitVersion":"v1.34.0","major":"1","minor":"34"}`,
	"/api":     `{"versions":["v1"]}`,
	"/apis":    `{"groups":[{"name":"apps","versions":[{"groupVersion":"apps/v1","version":"v1"}]}]}`,
	"/api/v1": `{"groupVersion":"v1","resources":[{"name":"configmaps","kind":"ConfigMap","namespaced":true},` +
		`{"name":"secrets","kind":"Secret","namespaced":true}]}`,
	"/apis/apps/v1": `{"groupVersion":"apps/v1","resources":[{"name":"deployments","kind":"Deployment","namespaced":true},` +
		`{"name":"deployments/scale","kind":"Scale","namespaced":true}]}`,
}

// simulatedCluster serves just enough of the API to be probed, and to have ConfigMaps, Secrets and Deployments of one
// namespace applied, read and watched. A Deployment is ready at once.
type simulatedCluster struct {
	mu        sync.Mutex
	writes    int
	resources map[string]*simulatedResource
}

type simulatedResource struct {
	apiVersion, kind string
	objects          map[string][]byte
	// history has what each write stored, oldest first.
	history []storedVersion
	// changed is closed and replaced by each write.
	changed chan struct{}
}

type storedVersion struct {
	resourceVersion int
	object          json.RawMessage
}

func newSimulatedCluster() *simulatedCluster {
	resource := func(apiVersion, kind string) *simulatedResource {
		return &simulatedResource{apiVersion: apiVersion, kind: kind, objects: map[string][]byte{}, changed: make(chan struct{})}
	}
	// The controller reads only the metadata of these, and they stay empty.
	empty := resource("meta.k8s.io/v1", "PartialObjectMetadata")
	return &simulatedCluster{resources: map[string]*simulatedResource{
		"configmaps": resource("v1", "ConfigMap"), "secrets": resource("v1", "Secret"), "deployments": resource("apps/v1", "Deployment"),
		"nodes": empty, "customresourcedefinitions": empty, "apiservices": empty,
	}}
}

func (s *simulatedCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, belowVersion, _ := strings.Cut(r.URL.Path, "/v1/")
	segments := strings.Split(belowVersion, "/")
	isCollection := len(segments) == 1 && s.resources[segments[0]] != nil
	isObject := len(segments) == 4 && s.resources[segments[2]] != nil
	switch {
	case fixedResponses[r.URL.Path] != "":
		fmt.Fprint(w, fixedResponses[r.URL.Path])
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
	items, version := slices.AppendSeq([][]byte{}, maps.Values(resource.objects)), 1+s.writes
	s.mu.Unlock()
	fmt.Fprintf(w, `{"apiVersion":%q,"kind":"%sList","metadata":{"resourceVersion":"%d"},"items":[%s]}`,
		resource.apiVersion, resource.kind, version, bytes.Join(items, []byte(",")))
}

func (s *simulatedCluster) apply(w http.ResponseWriter, r *http.Request, resource *simulatedResource) {
	var object tree.Map
	if err := json.NewDecoder(r.Body).Decode(&object); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	metadata, name := tree.Object(object, "metadata"), path.Base(r.URL.Path)
	fields := fieldSet(tree.Without(object, "apiVersion", "kind", "metadata"))
	fields["f:metadata"] = fieldSet(tree.Without(metadata, "name", "namespace", "uid", "resourceVersion"))
	metadata["managedFields"] = []tree.Map{{
		"manager": r.URL.Query().Get("fieldManager"), "operation": "Apply", "apiVersion": resource.apiVersion, "fieldsType": "FieldsV1", "fieldsV1": fields,
	}}
	if resource.kind == "Deployment" {
		replicas := tree.Object(object, "spec")["replicas"]
		metadata["generation"], object["status"] = 1, tree.Map{
			"observedGeneration": 1, "replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas,
			"conditions": []tree.Map{{"type": "Available", "status": "True"}},
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes++
	metadata["uid"], metadata["resourceVersion"] = name, strconv.Itoa(1+s.writes)
	encoded, err := json.Marshal(object)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	resource.objects[name], resource.history = encoded, append(resource.history, storedVersion{1 + s.writes, encoded})
	close(resource.changed)
	resource.changed = make(chan struct{})
	fmt.Fprintf(w, "%s\n", encoded)
}

// fieldSet names the fields of an object as managedFields does, if all its lists are atomic.
func fieldSet(object tree.Map) tree.Map {
	fields := tree.Map{}
	for key := range object {
		fields["f:"+key] = fieldSet(tree.Object(object, key))
	}
	return fields
}

func (s *simulatedCluster) watch(w http.ResponseWriter, r *http.Request, resource *simulatedResource) {
	from, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	for sent := 0; ; {
		s.mu.Lock()
		unsent, changed := resource.history[sent:], resource.changed
		s.mu.Unlock()
		sent += len(unsent)
		for _, stored := range unsent {
			if stored.resourceVersion > from {
				fmt.Fprintf(w, `{"type":"MODIFIED","object":%s}`+"\n", stored.object)
			}
		}
		if http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-changed:
		}
	}
}
