package live

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

const (
	// maxInventoryReads bounds the load on the hub.
	maxInventoryReads = 4
	// inventoryPatience bounds the wait for the inventory of a whole stack, for which the claims can stand in.
	inventoryPatience = 5 * time.Second
)

// InventoryFunc returns the objects that a stack, or the member of a Scope, has in a cluster.
type InventoryFunc func(ctx context.Context, cluster string) ([]plan.ID, error)

// Scope is the objects of a stack or of one member, and all that they own. The claims on the objects say whose they
// are. The inventory adds which namespaces to search, whose member an object is, and whose it was if it is gone.
type Scope struct {
	// AllNamespaces searches every namespace, and not just those of the inventory.
	AllNamespaces bool

	stack  client.ObjectKey
	member string
	// inventories is by cluster. Clusters that have the same objects share one, because each is costly to read.
	inventories map[string]*sharedInventory
	read        InventoryFunc
	reads       *semaphore.Weighted
}

type sharedInventory struct {
	// from is the cluster that it is read for, and applied counts the members that are applied there.
	from    string
	applied int

	once sync.Once
	ids  sets.Set[plan.ID]
	err  error
}

// NewScope returns the scope of a stack, or of one member if that is not empty. bindings is by cluster.
func NewScope(stack *v1alpha1.FederatedStack, bindings map[string]*v1alpha1.StackBinding, member string, read InventoryFunc) *Scope {
	s := &Scope{
		stack: client.ObjectKeyFromObject(stack), member: member,
		inventories: map[string]*sharedInventory{}, read: read, reads: semaphore.NewWeighted(maxInventoryReads),
	}
	// A chart may name its objects differently in each cluster, and only the inventory says which are a member's.
	differs := slices.ContainsFunc(stack.Spec.Members, func(m v1alpha1.Member) bool { return m.Name == member && m.Chart != nil })
	byContent := map[string]*sharedInventory{}
	for _, cluster := range slices.Sorted(maps.Keys(bindings)) {
		content := cluster
		if assignment := bindings[cluster].Spec.Assignment; assignment != nil && !differs {
			content = fmt.Sprint(assignment.Revision, assignment.Omit)
		}
		if byContent[content] == nil {
			byContent[content] = &sharedInventory{from: cluster}
		}
		// The cluster that has come furthest has rendered the most charts.
		if applied, shared := countApplied(bindings[cluster]), byContent[content]; applied > shared.applied {
			shared.from, shared.applied = cluster, applied
		}
		s.inventories[cluster] = byContent[content]
	}
	return s
}

// countApplied is 0 for a cluster that the hub cannot reach, since the controller would wait for it before it answers.
func countApplied(binding *v1alpha1.StackBinding) (count int) {
	if binding.Status.State == v1alpha1.StateUnreachable {
		return 0
	}
	for _, member := range binding.Status.Members {
		if member.Applied {
			count++
		}
	}
	return count
}

// inventory is empty for a cluster that the stack is not in.
func (s *Scope) inventory(ctx context.Context, cluster string) (sets.Set[plan.ID], error) {
	shared := s.inventories[cluster]
	if shared == nil {
		return sets.New[plan.ID](), nil
	}
	shared.once.Do(func() {
		if shared.err = s.reads.Acquire(ctx, 1); shared.err != nil {
			return
		}
		defer s.reads.Release(1)
		readCtx, cancel := ctx, func() {}
		if s.member == "" {
			readCtx, cancel = context.WithTimeoutCause(ctx, inventoryPatience, &TimeoutError{After: inventoryPatience})
		}
		defer cancel()
		ids, err := s.read(readCtx, shared.from)
		if err != nil {
			shared.err = cmp.Or(context.Cause(readCtx), err)
			return
		}
		shared.ids = sets.New(ids...)
	})
	return shared.ids, shared.err
}

// searchedNamespace is a namespace to look in. The empty name stands for all.
type searchedNamespace struct {
	name string
	// optional is as in scopedListing.
	optional bool
}

// open returns what selects the scope's objects in a cluster, and where they are.
func (s *Scope) open(ctx context.Context, cluster *Cluster, note func(string)) (*selection, []searchedNamespace, error) {
	inventory, err := s.inventory(ctx, cluster.Name)
	switch {
	case err != nil && s.member != "":
		return nil, nil, fmt.Errorf("the hub cannot say which objects member %s has: %w", s.member, err)
	case err != nil && !s.AllNamespaces:
		note(fmt.Sprintf("only namespace %s is searched (see --all-namespaces), because the hub cannot say where the stack has objects: %v", s.stack.Namespace, err))
	}
	selected := &selection{cluster: cluster, listed: inventory, isRoot: func(object *unstructured.Unstructured) bool {
		isClaimed := slices.ContainsFunc(ownership.Claims(object), func(claim ownership.Claim) bool { return claim.Stack == s.stack.String() })
		return isClaimed && (s.member == "" || isListed(inventory, plan.IDOf(object)))
	}}
	if s.AllNamespaces {
		return selected, []searchedNamespace{{}}, nil
	}
	return selected, namespacesOf(inventory, s.stack.Namespace), nil
}

// isListed allows for the namespace that the hub gives an object whose kind it does not know to be cluster-scoped.
func isListed(inventory sets.Set[plan.ID], id plan.ID) bool {
	if inventory.Has(id) || id.Namespace != "" {
		return inventory.Has(id)
	}
	return slices.ContainsFunc(inventory.UnsortedList(), func(listed plan.ID) bool { return listed.GroupKind == id.GroupKind && listed.Name == id.Name })
}

// namespacesOf always includes the stack's own namespace, where an earlier revision may still have objects.
func namespacesOf(inventory sets.Set[plan.ID], own string) []searchedNamespace {
	optional := map[string]bool{own: len(inventory) > 0}
	for id := range inventory {
		if id.Namespace != "" {
			optional[id.Namespace] = false
		}
	}
	var namespaces []searchedNamespace
	for _, name := range slices.Sorted(maps.Keys(optional)) {
		namespaces = append(namespaces, searchedNamespace{name: name, optional: optional[name]})
	}
	return namespaces
}

// withClusterScopedEvents adds the namespace that has the Events of cluster-scoped objects, if there are any such.
func withClusterScopedEvents(namespaces []searchedNamespace, inventory sets.Set[plan.ID]) []searchedNamespace {
	isCovered := slices.ContainsFunc(namespaces, func(n searchedNamespace) bool { return n.name == "" || n.name == corev1.NamespaceDefault })
	if isCovered || !slices.ContainsFunc(inventory.UnsortedList(), func(id plan.ID) bool { return id.Namespace == "" }) {
		return namespaces
	}
	return append(namespaces, searchedNamespace{name: corev1.NamespaceDefault, optional: true})
}
