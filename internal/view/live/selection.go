package live

import (
	"context"
	"regexp"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/core/plan"
)

// ownerCacheLifetime bounds the memory of a long watch, and how late it notices that an owner has changed hands.
const ownerCacheLifetime = time.Minute

var (
	podKind         = schema.GroupKind{Kind: "Pod"}
	replicaSetKind  = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	deploymentKind  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	daemonSetKind   = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	cronJobKind     = schema.GroupKind{Group: "batch", Kind: "CronJob"}

	// Kubernetes makes random suffixes and template hashes without vowels, which tells them from most words.
	randomSuffix = regexp.MustCompile(`^(.+)-[bcdfghjklmnpqrstvwxz2456789]{5}$`)
	hashSuffix   = regexp.MustCompile(`^(.+)-[bcdf456789]{5,10}$`)
	numberSuffix = regexp.MustCompile(`^(.+)-\d+$`)
	// An indexed Job puts the index before the random suffix.
	indexedSuffix = regexp.MustCompile(`^(.+)-\d+-[bcdfghjklmnpqrstvwxz2456789]{5}$`)
)

// namingRules say how Kubernetes' own controllers name what they create.
var namingRules = []struct {
	child, owner schema.GroupKind
	// name captures the owner's name.
	name *regexp.Regexp
}{
	{podKind, replicaSetKind, randomSuffix},
	{podKind, plan.JobKind, randomSuffix},
	{podKind, plan.JobKind, indexedSuffix},
	{podKind, daemonSetKind, randomSuffix},
	{podKind, statefulSetKind, numberSuffix},
	{replicaSetKind, deploymentKind, hashSuffix},
	{plan.JobKind, cronJobKind, numberSuffix},
}

// selection is some root objects in one cluster, and all that they own. It is safe for concurrent use.
type selection struct {
	cluster *Cluster
	isRoot  func(*unstructured.Unstructured) bool
	// listed has the roots by name, for one that is gone or that the user may not read.
	listed sets.Set[plan.ID]

	mu sync.Mutex
	// owners has the metadata of each kind that was needed in a namespace, by an ID without a name.
	owners     map[plan.ID]*kindInNamespace
	cachedFrom time.Time
}

type kindInNamespace struct {
	// listing is nil if the kind cannot be read.
	listing *listing
	byName  map[string]*unstructured.Unstructured
}

// search is one question to a selection.
type search struct {
	*selection
	// isChange is true if the question comes from a watch, and so may be about an object that is newer than the cache.
	isChange bool
	// visited ends a cycle of owners.
	visited sets.Set[plan.ID]
}

// filter returns the rows that are selected. A nil selection has all.
func (s *selection) filter(ctx context.Context, rows []Row, areChanges bool) ([]Row, error) {
	if s == nil {
		return rows, nil
	}
	var selected []Row
	for _, row := range rows {
		has, err := search{s, areChanges, sets.New[plan.ID]()}.hasObject(ctx, row.Object)
		if err != nil {
			return nil, err
		}
		if has {
			selected = append(selected, row)
		}
	}
	return selected, nil
}

// has reports whether an object, which may be gone, is selected.
func (s *selection) has(ctx context.Context, id plan.ID, isChange bool) (bool, error) {
	return search{s, isChange, sets.New[plan.ID]()}.hasID(ctx, id, "")
}

func (s search) hasObject(ctx context.Context, object *unstructured.Unstructured) (bool, error) {
	if s.isRoot(object) {
		return true, nil
	}
	for _, owner := range object.GetOwnerReferences() {
		id := plan.ID{GroupKind: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), Namespace: object.GetNamespace(), Name: owner.Name}
		if has, err := s.hasID(ctx, id, owner.UID); has || err != nil {
			return has, err
		}
	}
	return false, nil
}

// hasID takes any object of that name if uid is empty.
func (s search) hasID(ctx context.Context, id plan.ID, uid types.UID) (bool, error) {
	if s.visited.Has(id) {
		return false, nil
	}
	s.visited.Insert(id)
	object, err := s.lookUp(ctx, id, uid)
	switch {
	case err != nil:
		return false, err
	case object != nil:
		return s.hasObject(ctx, object)
	case s.listed.Has(id), s.listed.Has(plan.ID{GroupKind: id.GroupKind, Name: id.Name}):
		return true, nil
	}
	// Events outlive their pods, so the name is all that is left of one.
	for _, rule := range namingRules {
		match := rule.name.FindStringSubmatch(id.Name)
		if rule.child != id.GroupKind || match == nil {
			continue
		}
		if has, err := s.hasID(ctx, plan.ID{GroupKind: rule.owner, Namespace: id.Namespace, Name: match[1]}, ""); has || err != nil {
			return has, err
		}
	}
	return false, nil
}

// lookUp returns the metadata of an object, or nil if it is gone or may not be read.
func (s search) lookUp(ctx context.Context, id plan.ID, uid types.UID) (*unstructured.Unstructured, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind, err := s.load(ctx, plan.ID{GroupKind: id.GroupKind, Namespace: id.Namespace})
	if err != nil || kind.listing == nil {
		return nil, err
	}
	isWanted := func(object *unstructured.Unstructured) bool {
		return object != nil && (uid == "" || object.GetUID() == uid)
	}
	if s.isChange && !isWanted(kind.byName[id.Name]) {
		newer := *kind.listing
		newer.fieldSelector = nameSelector(id.Name)
		if err := kind.add(ctx, &newer); err != nil {
			return nil, err
		}
	}
	object := kind.byName[id.Name]
	if !isWanted(object) {
		object = nil
	}
	return object, nil
}

// load lists a kind once, which costs less than a request for each owner.
func (s *selection) load(ctx context.Context, key plan.ID) (*kindInNamespace, error) {
	if s.owners == nil || time.Since(s.cachedFrom) > ownerCacheLifetime {
		s.owners, s.cachedFrom = map[plan.ID]*kindInNamespace{}, time.Now()
	}
	if kind := s.owners[key]; kind != nil {
		return kind, nil
	}
	kind := &kindInNamespace{byName: map[string]*unstructured.Unstructured{}}
	resource, err := s.cluster.findKind(ctx, key.GroupKind)
	if err == nil {
		kind.listing = &listing{cluster: s.cluster, resource: resource, namespace: key.Namespace, accept: asMetadata}
		err = kind.add(ctx, kind.listing)
	}
	switch {
	case meta.IsNoMatchError(err), apierrors.IsForbidden(err), apierrors.IsNotFound(err), apierrors.IsMethodNotSupported(err):
		kind.listing = nil
	case err != nil:
		return nil, err
	}
	s.owners[key] = kind
	return kind, nil
}

func (k *kindInNamespace) add(ctx context.Context, from *listing) error {
	rows, err := from.list(ctx)
	for _, row := range rows {
		row.Object.SetManagedFields(nil)
		k.byName[row.Object.GetName()] = row.Object
	}
	return err
}
