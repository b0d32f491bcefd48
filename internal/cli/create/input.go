package create

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/util/tree"
)

// ErrNoObjects refuses an empty input, which would empty the clusters.
var ErrNoObjects = errors.New("the input has no objects to put in a stack: check the files given with -f or -k")

// identity tells the objects of a stack apart.
type identity struct {
	// id always has a namespace, because only a cluster knows which kinds have none. Its name may be a generateName.
	id plan.ID
	// hooks has the hook annotations. An object may be listed once as it is, and again for each hook.
	hooks [2]string
}

func identityOf(object *unstructured.Unstructured, defaultNamespace string) identity {
	id, annotations := plan.IDOf(object), object.GetAnnotations()
	id.Namespace, id.Name = cmp.Or(id.Namespace, defaultNamespace), cmp.Or(id.Name, object.GetGenerateName())
	return identity{id: id, hooks: [2]string{annotations[hookAnnotation], annotations[argoHookAnnotation]}}
}

// inputObject is one object of the input.
type inputObject struct {
	manifest.Document
	identity
	// writtenID has a namespace only if the manifest does. Members are named after it.
	writtenID plan.ID
	json      []byte
	class     objectClass
}

// objectClass is what new objects must have in common to share a member.
type objectClass struct {
	phase    phase
	isSecret bool
	// keep is true for an object that Helm would leave in place on uninstall.
	keep bool
}

// readObjects validates the documents, and returns their objects by phase. targetNamespace may be empty.
func readObjects(documents []manifest.Document, stackNamespace, targetNamespace string) ([]*inputObject, error) {
	catalog := catalogOf(documents)
	objects := make([]*inputObject, len(documents))
	sources := map[identity]string{}
	for i, document := range documents {
		document.Object = plan.StripServerFields(document.Object)
		object, err := newInputObject(document, stackNamespace, namespaceFor(document.Object, targetNamespace, catalog))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", document.Source, err)
		}
		if first, duplicate := sources[object.identity]; duplicate && object.Object.GetName() != "" {
			return nil, fmt.Errorf("%s: %s is also defined in %s: remove one of the two", document.Source, object.writtenID, first)
		}
		sources[object.identity], objects[i] = document.Source, object
	}
	slices.SortStableFunc(objects, func(a, b *inputObject) int { return a.class.phase.compare(b.class.phase) })
	return objects, nil
}

// newInputObject sets the object's namespace, unless newNamespace is empty.
func newInputObject(document manifest.Document, stackNamespace, newNamespace string) (*inputObject, error) {
	object := document.Object
	if err := plan.ValidateObject(object); err != nil {
		return nil, err
	}
	writtenID := identityOf(object, "").id
	if document.IsStack() {
		return nil, fmt.Errorf("%s is already a stack: use kubectl apply for it, or --base to take its settings", writtenID)
	}
	if newNamespace != "" {
		object.SetNamespace(newNamespace)
	}
	encoded, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	class := objectClass{
		phase:    phaseOf(object),
		isSecret: writtenID.GroupKind == plan.SecretKind,
		keep:     object.GetAnnotations()[resourcePolicyAnnotation] == "keep",
	}
	return &inputObject{Document: document, identity: identityOf(object, stackNamespace), writtenID: writtenID, json: encoded, class: class}, nil
}

// catalogOf knows the scope of the built-in kinds, and of those that the documents define.
func catalogOf(documents []manifest.Document) *apicatalog.Catalog {
	var kinds []schema.GroupVersionKind
	var clusterScoped []schema.GroupKind
	for _, document := range documents {
		kinds = append(kinds, document.Object.GroupVersionKind())
		if spec := tree.Object(document.Object.Object, "spec"); plan.IDOf(document.Object).GroupKind == plan.CRDKind && tree.String(spec, "scope") == "Cluster" {
			clusterScoped = append(clusterScoped, schema.GroupKind{Group: tree.String(spec, "group"), Kind: tree.String(spec, "names", "kind")})
		}
	}
	return apicatalog.NewOffline(kinds, clusterScoped)
}

// namespaceFor returns the target namespace if an object needs one. An unknown kind gets it, which does no harm: the
// controller ignores the namespace of a cluster-scoped object.
func namespaceFor(object *unstructured.Unstructured, targetNamespace string, catalog *apicatalog.Catalog) string {
	resource, err := catalog.Find(object.GroupVersionKind().GroupKind().WithVersion(""))
	if object.GetNamespace() != "" || err == nil && !resource.Namespaced {
		return ""
	}
	return targetNamespace
}
