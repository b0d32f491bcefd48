package syncinput

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/tenancy"
	"fedstack.io/fedstack/internal/kube/watch"
	"fedstack.io/fedstack/scheduler"
)

// pollInterval is how soon to look again at something that sends no event when it changes.
const pollInterval = 250 * time.Millisecond

// uncopied reads the cache's own copy of an object, as it is now. The result must not be modified.
var uncopied = []client.GetOption{client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency}

// Sync reads the hub for one sync. Call ReadCluster first, and then ForBinding or ForPlanner, whose work item has
// the Sync as its Dependencies. It is not safe for concurrent use.
type Sync struct {
	reader  *Reader
	options *Options
	state   *ownerState
	request *syncer.Request

	cluster scheduler.Cluster
	item    *syncer.WorkItem
	// access is that of the item's owner.
	access plan.Access
	// These are zero for a federated object.
	binding *v1alpha1.StackBinding
	stack   *v1alpha1.FederatedStack
	lost    []v1alpha1.Assignment
	renders renders.Opened
	values  inputs.Record
	// resolutions is set by UseResolutions.
	resolutions inputs.Resolutions
}

// ReadCluster reads the KubeFedCluster, and reports whether the sync can use the cluster. If not, it returns the
// work item for that. The item is nil until the first probe has ended, because a restart is no reason to call a
// cluster unreachable.
func (s *Sync) ReadCluster(ctx context.Context) (usable bool, halted *syncer.WorkItem, err error) {
	record := &kubefedv1.KubeFedCluster{}
	err = s.options.Client.Get(ctx, types.NamespacedName{Namespace: s.options.Namespace, Name: s.request.Cluster}, record, uncopied...)
	switch {
	case apierrors.IsNotFound(err):
		return false, Halted(v1alpha1.StateUnreachable, bindings.NotJoined), nil
	case err != nil:
		return false, nil, err
	case s.request.Connection != nil:
		s.cluster = hubclient.ClusterOf(record)
		return true, nil, nil
	case s.request.WhyUnreachable != "":
		return false, Halted(v1alpha1.StateUnreachable, s.request.WhyUnreachable), nil
	}
	return false, nil, nil
}

// Halted returns a work item that has no plan.
func Halted(state v1alpha1.State, message string) *syncer.WorkItem {
	return &syncer.WorkItem{Halt: syncer.Halt{State: state, Message: message}}
}

// TrackStack returns a stack, or nil if there is none. The owner is synced again when the stack's spec or rollout
// changes. The stack must not be modified.
func (s *Sync) TrackStack(ctx context.Context, key types.NamespacedName) (*v1alpha1.FederatedStack, error) {
	s.track(reference{part: stackSpec, stack: key})
	return s.GetStack(ctx, key)
}

// GetStack is TrackStack without the tracking.
func (s *Sync) GetStack(ctx context.Context, key types.NamespacedName) (*v1alpha1.FederatedStack, error) {
	stack := &v1alpha1.FederatedStack{}
	if err := s.options.Client.Get(ctx, key, stack, uncopied...); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return stack, nil
}

func (s *Sync) track(tracked reference) { s.state.subscription.track(tracked) }

func (s *Sync) trackTenant(ctx context.Context, namespace string) (tenancy.Tenant, error) {
	s.track(namespaceReference(namespace))
	return tenancy.Get(ctx, s.options.Client, namespace, s.options.Namespace)
}

// isConfined says whether a namespace of the hub lacks cluster access.
func (s *Sync) isConfined(ctx context.Context, namespace string) plan.Tristate {
	switch tenant, err := s.trackTenant(ctx, namespace); {
	case err != nil:
		return plan.Unknown
	case tenant.ClusterAccess:
		return plan.No
	}
	return plan.Yes
}

// environment returns what a tenant's plans for the cluster are rendered with.
func (s *Sync) environment(ctx context.Context, tenant tenancy.Tenant) (environment, error) {
	cluster := s.request.Connection
	access, err := tenancy.AccessTo(ctx, s.options.Client, cluster, tenant)
	s.access = access
	return environment{catalog: cluster.Watches.Catalog(), access: access}, err
}

func (s *Sync) hubWatcher() *watch.Watcher {
	if s.state.watcher == nil {
		s.state.watcher = s.options.Watches.NewWatcher(s.state.notify)
	}
	return s.state.watcher
}

func opener(ctx context.Context, revisions Revisions, stack types.NamespacedName) bindings.RevisionOpener {
	return func(hash string) (*plan.Revision, error) { return revisions.Open(ctx, stack, hash) }
}
