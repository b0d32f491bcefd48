package live

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
)

// GetRequest asks for objects as kubectl get does.
type GetRequest struct {
	// Kinds has kinds, resources, short names or categories.
	Kinds []string
	// Name is empty for all objects.
	Name string
	// Namespace is empty for all namespaces. It is not used if there is a Scope.
	Namespace string
	Scope     *Scope

	LabelSelector, FieldSelector string
	// AsTable asks for the server's columns instead of whole objects.
	AsTable bool
	Watch   bool
}

// Read is a Reader. A kind that the cluster lacks is reported as a *NotServedError.
func (r GetRequest) Read(ctx context.Context, cluster *Cluster, report Reporter[Row]) error {
	var resources []Resource
	for _, kind := range r.Kinds {
		found, err := cluster.resolve(ctx, kind)
		if _, lacksKind := errors.AsType[*NotServedError](err); lacksKind {
			report.fail(err)
		} else if err != nil {
			return err
		}
		resources = append(resources, slices.DeleteFunc(found, func(resource Resource) bool { return slices.Contains(resources, resource) })...)
	}
	var selected *selection
	namespaces := []searchedNamespace{{name: r.Namespace}}
	if r.Scope != nil {
		var err error
		if selected, namespaces, err = r.Scope.open(ctx, cluster, report.note); err != nil {
			return err
		}
	}
	var listings []scopedListing
	for _, resource := range resources {
		searched := namespaces
		if !resource.Namespaced {
			searched = []searchedNamespace{{}}
		}
		for _, namespace := range searched {
			listings = append(listings, r.listing(cluster, resource, namespace))
		}
	}
	return readAll(ctx, listings, r.Watch, report, func(rows []Row, changes bool) ([]Row, error) { return selected.filter(ctx, rows, changes) })
}

func (r GetRequest) listing(cluster *Cluster, resource Resource, namespace searchedNamespace) scopedListing {
	l := scopedListing{optional: namespace.optional, listing: &listing{
		cluster: cluster, resource: resource, namespace: namespace.name, accept: asObjects, labelSelector: r.LabelSelector, fieldSelector: r.FieldSelector,
	}}
	if r.AsTable {
		l.accept = asTable
	}
	switch {
	case r.Name == "":
	case r.Watch, resource.Namespaced && namespace.name == "", r.LabelSelector != "", r.FieldSelector != "":
		l.fieldSelector = strings.TrimSuffix(nameSelector(r.Name)+","+r.FieldSelector, ",")
	default:
		l.name = r.Name
	}
	return l
}

func nameSelector(name string) string {
	return fields.OneTermEqualSelector("metadata.name", name).String()
}
