package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/util/text"
)

// maxFoundObjects ends a search early, before many selectors have each had the same objects copied.
const maxFoundObjects = 5 * plan.MaxObjects

var errNotFound = errors.New("not found")

// PendingError means that a source is missing, cannot be read, or has another digest than the stack asks for. It
// can go away without an edit of the stack.
type PendingError struct {
	Member, Source string
	Err            error
	// offHub is true if the wait is not for an object on the hub.
	offHub bool
}

func (e *PendingError) Error() string {
	if e.offHub {
		return fmt.Sprintf("%s waits for %s (%v)", e.Member, e.Source, e.Err)
	}
	return fmt.Sprintf("%s waits for %s on the hub (%v)", e.Member, e.Source, e.Err)
}

func (e *PendingError) Unwrap() error { return e.Err }

// UsedBy reports whether any member of a stack has a source, on the hub or elsewhere.
func UsedBy(stack *v1alpha1.FederatedStack) bool {
	return slices.ContainsFunc(stack.Spec.Members, func(member v1alpha1.Member) bool { return member.Template == nil })
}

// Found is the result of looking up the sources of a stack.
type Found struct {
	// Err says why a member lacks its sources, if any does.
	Err error
	// Pending has an entry for each member that lacks its sources.
	Pending []*PendingError
	// Warnings name the charts and artifacts whose pin stands in for their source.
	Warnings []v1alpha1.Warning
	// Recheck is when Resolver.Resolve must be called again, or zero.
	Recheck time.Time

	stack *v1alpha1.FederatedStack
	// objects is by member. It has only the members whose sources are all there.
	objects map[string][]*unstructured.Unstructured
	// limitErr is set if the search was given up because of a limit.
	limitErr error
	// packages has the charts and artifacts that lack nothing on the hub that they cannot do without.
	packages []*packageMember
	// resolved is nil unless a Resolver has compiled the stack.
	resolved *resolved
}

type resolved struct {
	// inputs identifies what the stack was compiled from.
	inputs   string
	revision *plan.Revision
	err      error
}

// Find looks up the sources of a stack on the hub. It goes on after a missing one, so that a watching Hub watches them
// all. Charts and artifacts have no content until a Resolver has added it.
func Find(stack *v1alpha1.FederatedStack, hub Hub) Found {
	if err := plan.ValidateSourceCount(stack); err != nil {
		return Found{stack: stack, limitErr: err}
	}
	found := Found{stack: stack, objects: map[string][]*unstructured.Unstructured{}}
	count, queries := 0, shareQueries(stack)
	for i := range stack.Spec.Members {
		member := &stack.Spec.Members[i]
		// Compile reports an invalid source.
		if member.Template != nil || plan.ValidateSource(member) != nil {
			continue
		}
		if plan.LocationOf(member) != nil {
			if packaged, pending := findPackage(member, hub); pending != nil {
				found.recordFailure(pending)
			} else {
				found.packages = append(found.packages, packaged)
			}
			continue
		}
		objects, pending := findMember(member, hub, queries)
		if pending != nil {
			found.recordFailure(pending)
			continue
		}
		found.objects[member.Name] = objects
		count += len(objects)
		if count > maxFoundObjects {
			err := fmt.Errorf("the sources give more than %d objects, and the limit for a stack is %d", maxFoundObjects, plan.MaxObjects)
			return Found{stack: stack, limitErr: err}
		}
	}
	return found
}

// recordFailure keeps the error that most needs a user: an invalid spec, then the first missing source, and last
// one that is still loading.
func (f *Found) recordFailure(pending *PendingError) {
	f.Pending = append(slices.Clip(f.Pending), pending)
	switch {
	case errors.Is(pending, errClusterScoped):
		f.Err = fmt.Errorf("member %s: %w, so no stack can take it from the hub", pending.Member, pending.Err)
	case f.Err == nil || errors.Is(f.Err, ErrLoading), errors.Is(f.Err, errInProgress) && !errors.Is(pending, errInProgress):
		f.Err = pending
	}
}

func findMember(member *v1alpha1.Member, hub Hub, queries sharedQueries) ([]*unstructured.Unstructured, *PendingError) {
	switch {
	case member.Ref != nil:
		return findNamed(member.Name, hub, member.Ref.SourceKind, member.Ref.Name)
	case member.Bundle != nil:
		return findNamed(member.Name, hub, coreKind(member.Bundle.Kind), member.Bundle.Names...)
	}
	objects, err := queries.selectFrom(hub, member.Selector)
	if err != nil {
		return nil, &PendingError{Member: member.Name, Source: "objects of kind " + member.Selector.Kind, Err: err}
	}
	slices.SortFunc(objects, func(a, b *unstructured.Unstructured) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return objects, nil
}

// findNamed asks for every name, and reports the first that is missing.
func findNamed(member string, hub Hub, kind v1alpha1.SourceKind, names ...string) (objects []*unstructured.Unstructured, pending *PendingError) {
	for _, name := range names {
		object, err := hub.Get(kind, name)
		objects = append(objects, object)
		if object == nil && pending == nil {
			pending = &PendingError{Member: member, Source: kind.Kind + " " + name, Err: cmp.Or(err, errNotFound)}
		}
	}
	return objects, pending
}

// Version returns a cache key that changes whenever the objects or the errors do.
func (f Found) Version() string {
	version := fmt.Append(nil, f.Err, f.limitErr)
	if f.resolved != nil {
		return text.Hash(append(version, f.resolved.inputs...))
	}
	for i := range f.stack.Spec.Members {
		if objects := f.objects[f.stack.Spec.Members[i].Name]; len(objects) > 0 {
			version = appendVersions(fmt.Append(version, i, " "), objects...)
		}
	}
	return text.Hash(version)
}

// Compile compiles the stack with the objects that were found. A member that lacks its sources gets no objects,
// so the revision may be applied only if Err is nil.
func (f Found) Compile() (*plan.Revision, error) {
	switch {
	case f.resolved == nil:
		return f.compileWith(nil)
	case f.resolved.err != nil:
		return nil, f.resolved.err
	}
	return f.resolved.revision, nil
}

// IsInProgress reports whether the stack waits only for work in which nothing has failed. Most such waits are short.
func (f Found) IsInProgress() bool {
	return f.resolved != nil && f.resolved.err == nil && errors.Is(f.Err, errInProgress)
}

// compileWith takes the content of charts and artifacts, by member.
func (f Found) compileWith(contents map[string]*content) (*plan.Revision, error) {
	if f.limitErr != nil {
		return nil, f.limitErr
	}
	sourced, bundleFiles := plan.SourceObjects{}, &manifest.Input{}
	var bundleMembers []string
	for i := range f.stack.Spec.Members {
		member := &f.stack.Spec.Members[i]
		objects := f.objects[member.Name]
		if member.Bundle != nil && objects != nil {
			if err := addBundle(bundleFiles, member, objects); err != nil {
				return nil, err
			}
			bundleMembers = append(bundleMembers, member.Name)
			continue
		}
		for _, object := range objects {
			sourced[member.Name] = append(sourced[member.Name], plan.StripServerFields(object).Object)
		}
	}
	bundles, err := encodeBundles(bundleFiles)
	if err != nil {
		return nil, err
	}
	for _, member := range bundleMembers {
		// A generator that has failed leaves an empty bundle, which must not empty the clusters.
		if len(bundles[member]) == 0 {
			return nil, fmt.Errorf("member %s: the bundle holds no manifest", member)
		}
	}
	packages := make(map[string]plan.Package, len(contents))
	for _, member := range f.packages {
		values, err := member.readValues()
		if err != nil {
			return nil, err
		}
		if content := contents[member.Name]; content != nil {
			sourced[member.Name] = content.objects
			packages[member.Name] = plan.Package{Origin: content.Origin, Archive: content.archive, ValuesFrom: values, Emptied: content.emptied}
		}
	}
	return plan.CompileWith(f.stack, plan.Sources{Objects: sourced, Bundles: bundles, Packages: packages})
}
