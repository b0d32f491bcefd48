package lookup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/plan"
)

// RefusedError is a lookup that would fail again, so the render has failed. Any other error is worth a retry.
type RefusedError struct {
	// Subject names what was asked for. A template may have built its name and namespace from any value.
	Subject string
	Kind    string
	// Reason quotes no name.
	Reason string
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the chart cannot look up %s: %s", e.Subject, e.Reason)
}

// Redacted is the message for a render whose values are sensitive.
func (e *RefusedError) Redacted() string {
	return fmt.Sprintf("the chart cannot look up kind %s: %s", e.Kind, e.Reason)
}

// refusal is the reason of a RefusedError.
type refusal string

func (r refusal) Error() string { return string(r) }

// SecretReads says which Secrets a render has asked for, whether or not they exist.
type SecretReads struct {
	// Names is sorted.
	Names []types.NamespacedName
	// Listed is true if any list of Secrets was asked for.
	Listed bool
}

// Any reports whether the render may have seen a Secret.
func (s SecretReads) Any() bool { return s.Listed || len(s.Names) > 0 }

// Reader reads a cluster for one render, with the rights of the stack. It is safe for concurrent use.
type Reader struct {
	cluster *connection.Connection
	plan    *plan.Plan

	mu      sync.Mutex
	secrets SecretReads
	// rediscovered is set once the connection's catalog has lacked a kind.
	rediscovered *apicatalog.Catalog
}

// New returns a Reader. The plan gives the rights, and says which objects belong to which chart.
func New(cluster *connection.Connection, current *plan.Plan) *Reader {
	return &Reader{cluster: cluster, plan: current}
}

// Secrets returns what Lookup has been asked so far.
func (r *Reader) Secrets() SecretReads {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := slices.SortedFunc(slices.Values(r.secrets.Names), func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return SecretReads{Names: slices.Compact(names), Listed: r.secrets.Listed}
}

// Lookup is a renderer.Lookup. As in Helm, an API version that is not served is an error, and a kind that a served
// version lacks has no objects.
func (r *Reader) Lookup(ctx context.Context, asked renderer.LookupRequest) (json.RawMessage, error) {
	answer, err := r.lookup(ctx, asked)
	if err == nil {
		return answer, nil
	}
	if reason, refused := errors.AsType[refusal](err); refused {
		return nil, &RefusedError{Subject: subjectOf(asked), Kind: asked.Kind, Reason: string(reason)}
	}
	return nil, fmt.Errorf("looking up kind %s: %s", asked.Kind, failureMessage(err))
}

func (r *Reader) lookup(ctx context.Context, asked renderer.LookupRequest) (json.RawMessage, error) {
	resource, found, err := r.findResource(ctx, asked)
	if !found {
		return nil, err
	}
	id := plan.IDFor(resource, asked.Namespace, asked.Name)
	if id.GroupKind == plan.SecretKind {
		r.recordSecret(id)
	}
	if problems := slices.Concat(content.IsPathSegmentName(id.Name), content.IsPathSegmentName(id.Namespace)); len(problems) > 0 {
		return nil, refusal("a name or a namespace " + problems[0])
	}
	if denied := r.deniedMessage(id); denied != "" {
		return nil, refusal(denied)
	}
	if resource.Namespaced && id.Namespace == "" && id.Name != "" {
		// No object is there.
		return nil, nil
	}

	answer, err := r.read(ctx, query{resource: resource.GroupVersionResource, id: id})
	switch {
	case id.Name != "" && apply.IsObjectNotFound(err, id):
		return nil, nil
	case apierrors.IsNotFound(err):
		// It is the API that is missing, which says nothing about the object.
		r.cluster.Watches.Rediscover()
		return nil, err
	case err != nil:
		return nil, err
	}
	// Decoding checks the answer, and gives a list's items the apiVersion and kind that the server leaves out.
	decoded, _, err := unstructured.UnstructuredJSONScheme.Decode(answer, nil, nil)
	if err != nil {
		return nil, errUnreadable
	}
	switch typed := decoded.(type) {
	case *unstructured.Unstructured:
		r.addHelmMetadata(typed)
	case *unstructured.UnstructuredList:
		for i := range typed.Items {
			r.addHelmMetadata(&typed.Items[i])
		}
	}
	return json.Marshal(decoded)
}

// findResource believes the connection's catalog only if it has the kind, because it may be a moment behind.
func (r *Reader) findResource(ctx context.Context, asked renderer.LookupRequest) (resource apicatalog.Resource, found bool, err error) {
	version, err := schema.ParseGroupVersion(asked.APIVersion)
	if err != nil || version.Version == "" {
		return resource, false, refusal("its apiVersion is not valid")
	}
	kind := version.WithKind(asked.Kind)
	if resource, err = r.cluster.Watches.Catalog().Find(kind); err == nil {
		return resource, true, nil
	}
	catalog, err := r.rediscover(ctx)
	if err != nil {
		return resource, false, err
	}
	resource, err = catalog.Find(kind)
	switch {
	case !errors.Is(err, apicatalog.ErrNotServed):
		return resource, err == nil, err
	case servesVersion(catalog, version):
		return resource, false, nil
	}
	return resource, false, refusal(fmt.Sprintf("the cluster does not serve %s, so have the member depend on what installs it", version))
}

func (r *Reader) rediscover(ctx context.Context) (*apicatalog.Catalog, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rediscovered == nil {
		served, err := discover(ctx, r.cluster)
		if err != nil {
			return nil, err
		}
		r.rediscovered = served.catalog
	}
	return r.rediscovered, nil
}

func servesVersion(catalog *apicatalog.Catalog, version schema.GroupVersion) bool {
	return slices.ContainsFunc(catalog.Preferred(), func(resource apicatalog.Resource) bool {
		_, err := catalog.Find(version.WithKind(resource.Kind))
		return err == nil
	})
}

func (r *Reader) recordSecret(id plan.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id.Name == "" {
		r.secrets.Listed = true
	} else {
		r.secrets.Names = append(r.secrets.Names, types.NamespacedName{Namespace: id.Namespace, Name: id.Name})
	}
}

// deniedMessage says why the stack may not read an object or a list, whatever the cluster's RBAC would allow.
func (r *Reader) deniedMessage(id plan.ID) string {
	namespace, own := authorizedIn(id), r.plan.Owner.Namespace
	switch {
	case !plan.MayAffect(own, r.plan.Access.Confined, namespace):
		return fmt.Sprintf("that would read beyond the stack's namespace: to allow it, label the hub's namespace %s with %s=%s",
			own, v1alpha1.AccessLabel, v1alpha1.AccessCluster)
	case !r.plan.Access.Covers(namespace):
		return "that is outside the namespaces that this cluster was joined for: " + r.plan.Access.Namespaces
	}
	return ""
}

// authorizedIn returns the namespace whose roles decide a read. For RBAC, a Namespace is inside itself.
func authorizedIn(id plan.ID) string {
	if id.GroupKind == plan.NamespaceKind {
		return id.Name
	}
	return id.Namespace
}

func subjectOf(asked renderer.LookupRequest) string {
	switch {
	case asked.Name != "":
		return plan.ID{GroupKind: schema.GroupKind{Kind: asked.Kind}, Namespace: asked.Namespace, Name: asked.Name}.String()
	case asked.Namespace != "":
		return fmt.Sprintf("every %s in namespace %s", asked.Kind, asked.Namespace)
	}
	return "every " + asked.Kind
}
