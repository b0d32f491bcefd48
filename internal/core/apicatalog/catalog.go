// Package apicatalog says which kinds an API server serves, from one snapshot of its discovery. Unlike a RESTMapper, it
// tells a kind that is not served from one whose API group did not respond. It does no I/O.
package apicatalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"fedstack.io/fedstack/internal/util/text"
)

var (
	// ErrNotServed means that the server has no such kind.
	ErrNotServed = errors.New("is not served")
	// ErrUndiscovered means that discovery failed for the kind's group, so nothing is known.
	ErrUndiscovered = errors.New("cannot be discovered")
	// ErrAmbiguous means that several groups have a kind of that name.
	ErrAmbiguous = errors.New("is ambiguous")
)

// Resource is one served version of a kind.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
	// Scale is the zero value for a kind that has no scale subresource.
	Scale Scale
}

// CRDName is the name that the kind's CustomResourceDefinition has, if it has one.
func (r Resource) CRDName() string { return r.Resource + "." + r.Group }

// IsBuiltInGroup reports whether Kubernetes itself serves an API group.
func IsBuiltInGroup(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}

// Catalog is the kinds of one API server. It never changes once it is shared.
type Catalog struct {
	// byKind lists the versions of each group with the preferred one first.
	byKind map[string][]Resource
	failed map[schema.GroupVersion]bool

	hashOnce sync.Once
	hash     string
}

// New builds a catalog from the result of discovery. failed lists the group versions that did not respond.
func New(groups []*metav1.APIGroup, lists []*metav1.APIResourceList, failed []schema.GroupVersion) *Catalog {
	catalog := &Catalog{byKind: map[string][]Resource{}, failed: map[schema.GroupVersion]bool{}}
	for _, version := range failed {
		catalog.failed[version] = true
	}
	served := make(map[string][]metav1.APIResource, len(lists))
	for _, list := range lists {
		served[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		for _, version := range group.Versions {
			catalog.addResources(schema.GroupVersion{Group: group.Name, Version: version.Version}, served[version.GroupVersion])
		}
	}
	return catalog
}

func (c *Catalog) addResources(version schema.GroupVersion, served []metav1.APIResource) {
	for _, entry := range served {
		isSubresource := strings.Contains(entry.Name, "/")
		if isSubresource {
			continue
		}
		resource := Resource{GroupVersionResource: version.WithResource(entry.Name), Kind: entry.Kind, Namespaced: entry.Namespaced}
		if slices.ContainsFunc(served, func(other metav1.APIResource) bool { return other.Name == entry.Name+"/scale" }) {
			resource.Scale = DefaultScale
		}
		c.byKind[entry.Kind] = append(c.byKind[entry.Kind], resource)
	}
}

// LoadScales sets the Scale of each custom kind that has a scale subresource. Call it before the catalog is shared.
func (c *Catalog) LoadScales(scaleOf func(Resource) (Scale, error)) error {
	for _, resources := range c.byKind {
		for i, resource := range resources {
			if resource.Scale == (Scale{}) || IsBuiltInGroup(resource.Group) {
				continue
			}
			scale, err := scaleOf(resource)
			if err != nil {
				return err
			}
			resources[i].Scale = scale
		}
	}
	return nil
}

// Find returns a kind at the given version, or at its preferred one if the version is empty.
func (c *Catalog) Find(kind schema.GroupVersionKind) (Resource, error) {
	for _, resource := range c.byKind[kind.Kind] {
		if resource.Group == kind.Group && (kind.Version == "" || kind.Version == resource.Version) {
			return resource, nil
		}
	}
	name := kind.GroupKind().String()
	if kind.Version != "" {
		name = fmt.Sprintf("%s of %s", kind.Kind, kind.GroupVersion())
	}
	for version := range c.failed {
		if version.Group == kind.Group {
			return Resource{}, fmt.Errorf("kind %s %w: its API does not answer", name, ErrUndiscovered)
		}
	}
	return Resource{}, fmt.Errorf("kind %s %w", name, ErrNotServed)
}

// Resolve finds a kind as a user wrote it, where apiVersion may be left out.
func (c *Catalog) Resolve(apiVersion, kind string) (Resource, error) {
	if apiVersion != "" {
		return c.Find(schema.FromAPIVersionAndKind(apiVersion, kind))
	}
	candidates := c.FindByKindName(kind)
	switch len(candidates) {
	case 0:
		return Resource{}, fmt.Errorf("kind %s %w", kind, ErrNotServed)
	case 1:
		return candidates[0], nil
	}
	versions := make([]string, len(candidates))
	for i, candidate := range candidates {
		versions[i] = candidate.GroupVersion().String()
	}
	slices.Sort(versions)
	return Resource{}, fmt.Errorf("kind %s %w: set apiVersion to one of %s", kind, ErrAmbiguous, strings.Join(versions, ", "))
}

// FindByKindName returns the preferred version of a kind in each group that has one of that name.
func (c *Catalog) FindByKindName(kind string) []Resource {
	return slices.CompactFunc(slices.Clone(c.byKind[kind]), func(a, b Resource) bool { return a.Group == b.Group })
}

// Preferred returns every kind at its preferred version, sorted by kind.
func (c *Catalog) Preferred() []Resource {
	var all []Resource
	for _, kind := range slices.Sorted(maps.Keys(c.byKind)) {
		all = append(all, c.FindByKindName(kind)...)
	}
	return all
}

// Undiscovered returns the group versions that did not respond, sorted.
func (c *Catalog) Undiscovered() []string {
	var versions []string
	for version := range c.failed {
		versions = append(versions, version.String())
	}
	slices.Sort(versions)
	return versions
}

// Hash is equal for catalogs that have the same content.
func (c *Catalog) Hash() string {
	c.hashOnce.Do(func() {
		encoded, _ := json.Marshal(c.byKind) // It has only strings and booleans, so it always encodes.
		c.hash = text.Hash(fmt.Append(encoded, c.Undiscovered()))
	})
	return c.hash
}
