package apply

import (
	"cmp"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/watch"
	"fedstack.io/fedstack/internal/util/tree"
)

var storageClassKind = schema.GroupVersionKind{Group: "storage.k8s.io", Kind: "StorageClass"}

// observer reads one snapshot from the watches. Reading an object subscribes the Applier to its changes.
type observer struct {
	*Applier
	input *Input
	now   time.Time
	// crdHints saves reading a CRD again for each of its objects.
	crdHints map[schema.GroupVersionResource]health.Hints
}

func (a *Applier) newObserver(input *Input) observer {
	return observer{Applier: a, input: input, now: a.timers.Clock.Now(), crdHints: map[schema.GroupVersionResource]health.Hints{}}
}

// snapshot returns the part of a snapshot that a run and a dry run share. It has no objects yet.
func (in *Input) snapshot(appliedHash decide.AppliedHash) decide.Snapshot {
	return decide.Snapshot{
		Objects:    make(map[plan.ID]decide.Observed, len(in.Plan.Desired)+len(in.Plan.Prune)),
		Holds:      in.Holds(in.Plan, in.Catalog, appliedHash),
		NextOwners: in.NextOwners,
		Reserved:   in.Reserved,
		Unreadable: in.Unreadable,
		Detours:    in.Detours,
		JobRuns:    in.JobRuns,
		Hooks:      in.Hooks,
		Retries:    in.Retries,
		InConflict: in.InConflict,
		Suspended:  in.Suspended,

		RenderFailures: in.RenderFailures,
	}
}

// observe takes a snapshot of the whole plan. It also reports whether any object carries the owner's claim.
func (a *Applier) observe(input *Input) (snapshot decide.Snapshot, ownsAny bool) {
	o := a.newObserver(input)
	dependencies := o.externalDependencies()
	snapshot = input.snapshot(o.appliedHash)
	snapshot.Dependencies = dependencies

	// An action records its write in the watch before it takes this lock to finish, so an object that is not in
	// flight is never seen older than that write.
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, nodes := range [][]*plan.Node{input.Plan.Desired, input.Plan.Prune} {
		for _, node := range nodes {
			observed := o.observeObject(node)
			ownsAny = ownsAny || observed.Ownership.State == ownership.Owned
			snapshot.Objects[node.ID] = observed
		}
	}
	snapshot.PendingPods = o.pendingPods(snapshot.Objects)
	return snapshot, ownsAny
}

func (a *Applier) observeNodes(input *Input, nodes []*plan.Node) map[plan.ID]decide.Observed {
	o := a.newObserver(input)
	objects := make(map[plan.ID]decide.Observed, len(nodes))
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, node := range nodes {
		objects[node.ID] = o.observeObject(node)
	}
	return objects
}

// observeObject requires the Applier's lock.
func (o observer) observeObject(node *plan.Node) decide.Observed {
	state := o.stateOf(node.ID)
	observed := decide.Observed{InFlight: state.inFlight}
	findResource := resourceOf
	if state.isPruning() {
		findResource = resourceInAnyVersion
	}
	resource, err := findResource(node, o.input.Catalog)
	if err != nil {
		o.watcher.AwaitCatalogChange(o.input.Catalog)
		observed.Message = err.Error()
		if errors.Is(err, apicatalog.ErrNotServed) {
			observed.Presence = decide.Unserved
		}
		return observed
	}

	found := o.watcher.Get(o.managedQuery(resource, node.ID), keyOf(node.ID))
	byName := found.Known && found.Object == nil && state.unlabelled
	if byName {
		found = o.watcher.GetNamed(resource, keyOf(node.ID))
	}
	// Once a conversion webhook's server has been pruned, anyone's resource makes the whole list fail for good. A read
	// can still show that an object is gone.
	if state.isPruning() && (state.absent || !state.seen) && isConversionFailure(found.Err) {
		found = watch.Result{Known: true}
	}
	switch {
	case !found.Known:
		observed.Message = o.handleWatchError(found.Err)
	case found.Object != nil:
		state.absent, state.seen = false, true
		observed = o.observePresent(node, state, resource, found.Object)
	case byName || state.absent:
		observed.Presence = decide.Absent
		observed.Expected = state.isPruning() && o.expectations.mayAppear(node.ID, state.seen, o.now)
		if state.isPruning() && decide.MayHaveOrphans(node) {
			observed = o.withOrphans(node, observed)
		}
	default:
		observed.Presence = decide.Unlisted
	}
	if observed.Presence == decide.Absent || observed.Presence == decide.Unlisted {
		observed.Applied = state.lastVersion(node, o.input.LastApplied[node.Member])
	}
	observed.Failure = state.currentFailure(o.timers, o.now, observed.Live, observed.Drifts)
	return observed
}

func (o observer) observePresent(node *plan.Node, state *objectState, resource apicatalog.Resource, live *unstructured.Unstructured) decide.Observed {
	var hints health.Hints
	if !state.isPruning() && node.Policy.Health.ReadyWhen == nil {
		var found watch.Result
		if hints, found = o.healthHints(resource, live); !found.Known {
			return decide.Observed{InFlight: state.inFlight, Message: o.handleWatchError(found.Err)}
		}
	}
	observed := state.observeLive(node, live, hints, o.owner, o.input.CEL)
	// While managedFields are obsolete, they show no drift either. Mending them is a write, so an upgrade does not do it.
	if applied := observed.Applied; applied != nil && !applied.Policy.LegacyRules && !o.owner.Owner.IsFederated() &&
		!apicatalog.IsBuiltInGroup(resource.Group) && ownership.UpgradeManagedFields(live, o.input.Catalog) != nil {
		observed.Drifts = append(slices.Clip(observed.Drifts), ownership.Drift{Path: ".metadata.managedFields"})
	}

	// The object's owner may have decided to hand it over while this owner still desired it.
	from := observed.Ownership.HandoverFrom
	if state.isPruning() && observed.Ownership.State == ownership.NotOwned && from.Name != "" && from == o.input.PreviousOwners[node.ID] {
		state.handoverExpiry = cmp.Or(state.handoverExpiry, o.now.Add(o.timers.LostWriteWindow))
		observed.Expected = o.now.Before(state.handoverExpiry)
	} else {
		state.handoverExpiry = time.Time{}
	}
	return observed
}

// healthHints reads the StorageClass or the CRD that an object's health depends on. The hints are valid if the
// result is Known.
func (o observer) healthHints(resource apicatalog.Resource, live *unstructured.Unstructured) (health.Hints, watch.Result) {
	var hints health.Hints
	found := watch.Result{Known: true}
	if class := health.UnboundStorageClass(live); class != "" {
		if found = o.getOptional(storageClassKind, class); found.Object != nil {
			hints = health.HintsFromStorageClass(found.Object)
		}
	} else if !apicatalog.IsBuiltInGroup(resource.Group) {
		if found = o.getOptional(plan.CRDKind.WithVersion("v1"), resource.CRDName()); found.Object != nil {
			var cached bool
			if hints, cached = o.crdHints[resource.GroupVersionResource]; !cached {
				hints = health.HintsFromCRD(found.Object, resource.Version)
				o.crdHints[resource.GroupVersionResource] = hints
			}
		}
	}
	return hints, found
}

// getOptional gets a cluster-scoped object. One that the credential may not read counts as absent.
func (o observer) getOptional(kind schema.GroupVersionKind, name string) watch.Result {
	resource, err := o.input.Catalog.Find(kind)
	if err != nil || o.cluster.Namespaces != "" {
		return watch.Result{Known: true}
	}
	found := o.watcher.GetNamed(resource, types.NamespacedName{Name: name})
	found.Known = found.Known || found.Object != nil || apierrors.IsForbidden(found.Err)
	return found
}

func (o observer) handleWatchError(err error) string {
	return handleWatchError(err, o.watcher, o.input.Catalog)
}

// handleWatchError has discovery polled if a watch's kind may have gone, and returns the message for the status.
// The error is nil, and the message empty, while the watch is only loading.
func handleWatchError(err error, watcher *watch.Watcher, catalog *apicatalog.Catalog) string {
	if err == nil {
		return ""
	}
	if apierrors.IsNotFound(err) || apierrors.IsServiceUnavailable(err) {
		watcher.AwaitCatalogChange(catalog)
	}
	return StableMessage(err)
}

// managedQuery selects FedStack's objects of one kind. It spans all namespaces, unless the credential does not.
func (a *Applier) managedQuery(resource apicatalog.Resource, id plan.ID) watch.Query {
	query := watch.Query{Resource: resource.GroupVersionResource, Labels: v1alpha1.ManagedLabel + "=true"}
	if a.cluster.Namespaces != "" {
		query.Namespace = id.Namespace
	}
	return query
}

func hasManagedLabel(object *unstructured.Unstructured) bool {
	return tree.String(object.Object, "metadata", "labels", v1alpha1.ManagedLabel) == "true"
}

func keyOf(id plan.ID) types.NamespacedName {
	return types.NamespacedName{Namespace: id.Namespace, Name: id.Name}
}

// resourceOf finds a node's kind at the API version of its template.
func resourceOf(node *plan.Node, catalog *apicatalog.Catalog) (apicatalog.Resource, error) {
	return catalog.Find(node.Object.GroupVersionKind())
}

// resourceInAnyVersion falls back to the preferred version, which is good enough to read or delete an object.
func resourceInAnyVersion(node *plan.Node, catalog *apicatalog.Catalog) (apicatalog.Resource, error) {
	if resource, err := resourceOf(node, catalog); err == nil {
		return resource, nil
	}
	return catalog.Find(node.ID.WithVersion(""))
}
