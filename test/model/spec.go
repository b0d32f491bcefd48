// Package model makes random edits to stacks, and judges what a controller then wrote to the clusters.
//
// The oracle is written from FedStack's promises. It shares no code with the controller, does no I/O and reads no
// clock. The controller may be dead or behind, so a write breaks a promise only if no timing explains it.
//
// A driver takes edits from a Generator, makes them, and adds them and the clusters' writes to a History.
package model

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// The two clusters. A gated stack reaches Prod only after Canary, and an approval.
const (
	Canary = "a"
	Prod   = "b"
)

// Clusters returns all clusters. Each must have the label ClusterLabel, with its name.
func Clusters() []string { return []string{Canary, Prod} }

// ClusterLabel is what stages select clusters by.
const ClusterLabel = "cluster"

// Stack names a FederatedStack.
type Stack = types.NamespacedName

const tenantSuffix = "tenant"

// Confined reports whether a namespace of the hub is a tenant's. All others must have cluster access.
func Confined(namespace string) bool { return strings.HasSuffix(namespace, tenantSuffix) }

// mayAffect reports whether a stack may hold another's removals, or inherit its objects.
func mayAffect(stack, other Stack) bool {
	return stack.Namespace == other.Namespace || !Confined(stack.Namespace)
}

// Kind is the kind of an object.
type Kind string

const (
	// ConfigMap is the kind of most objects, since it needs no controller.
	ConfigMap Kind = "ConfigMap"
	// Job objects are removed by their TTL once they complete, which no Write shows.
	Job Kind = "Job"
	// Deployment objects have divided replicas, and no edges.
	Deployment Kind = "Deployment"
)

// Object names an object. Its name is unique among all kinds and namespaces, and is also its member's.
type Object struct {
	Kind            Kind
	Namespace, Name string
}

// Source says where a member's manifest is kept.
type Source string

const (
	// Inline is a template in the stack.
	Inline Source = ""
	// Ref is the object itself, on the hub. Its content never changes.
	Ref Source = "ref"
	// Bundle is a ConfigMap on the hub. Each version has its own, so that an edit is one write.
	Bundle Source = "bundle"
)

// Member is a member with one object.
type Member struct {
	Object
	// Version stands for the content. Newer content has a higher one, and 0 is what someone else wrote.
	Version int
	// Broken content makes the member fail once it is applied.
	Broken bool

	DependsOn []string
	OnRemoval v1alpha1.RemovalPolicy
	Ownership v1alpha1.Ownership
	Recreate  bool
	// Replicas is the total of a Deployment.
	Replicas int32

	// The rest is the same whenever the object is listed.

	Source Source
	// Only is the one cluster that the member is placed in, if it has a placement.
	Only      string
	Immutable bool
	// Finalizer keeps the deleted object until a Release.
	Finalizer bool
}

func (m Member) fits(cluster string) bool { return m.Only == "" || m.Only == cluster }

// Need is a whole stack's dependency on another, which was created before it.
type Need struct {
	Stack                 Stack
	Member                string
	AllClusters, Optional bool
	// AnyRevision does not wait for the target's latest.
	AnyRevision bool
}

// Spec is a stack's spec. The zero value wants nothing anywhere.
type Spec struct {
	Clusters   []string
	Members    []Member
	Needs      []Need
	OnRemoval  v1alpha1.RemovalPolicy
	Protection v1alpha1.ProtectionMode
	// Gated stacks have a stage for each cluster, and AutoRollback ones roll back when a stage fails.
	Gated, AutoRollback bool
	// Invalid specs do not compile.
	Invalid bool
}

func (s Spec) index(name string) int {
	return slices.IndexFunc(s.Members, func(m Member) bool { return m.Name == name })
}

func (s Spec) member(name string) (Member, bool) {
	if i := s.index(name); i >= 0 {
		return s.Members[i], true
	}
	return Member{}, false
}

func (s Spec) lists(name string) bool { return s.index(name) >= 0 }

func (s Spec) places(cluster string) bool { return slices.Contains(s.Clusters, cluster) }

func (s Spec) wants(cluster, name string) bool {
	member, listed := s.member(name)
	return listed && s.places(cluster) && member.fits(cluster)
}

func (s Spec) has(name string, version int) bool {
	member, listed := s.member(name)
	return listed && member.Version == version
}

func (s Spec) clone() Spec {
	s.Clusters, s.Members, s.Needs = slices.Clone(s.Clusters), slices.Clone(s.Members), slices.Clone(s.Needs)
	for i := range s.Members {
		s.Members[i].DependsOn = slices.Clone(s.Members[i].DependsOn)
	}
	return s
}
