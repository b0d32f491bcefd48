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

// Clusters returns the names of all clusters. The driver must set ClusterLabel on each to its name.
func Clusters() []string { return []string{Canary, Prod} }

// ClusterLabel is what stages select clusters by.
const ClusterLabel = "cluster"

// Stack names a FederatedStack.
type Stack = types.NamespacedName

const tenantSuffix = "tenant"

// Confined reports whether a hub namespace has no cluster access. The driver must grant it to all others.
func Confined(namespace string) bool { return strings.HasSuffix(namespace, tenantSuffix) }

// mayAffect reports whether a stack may hold another's removals, or be the next owner of its objects.
func mayAffect(stack, other Stack) bool {
	return stack.Namespace == other.Namespace || !Confined(stack.Namespace)
}

// Kind is the kind of an object.
type Kind string

const (
	// ConfigMap is the kind of most objects, since it needs no controller.
	ConfigMap Kind = "ConfigMap"
	// Job objects are removed by their TTL once they complete. No Write records that.
	Job Kind = "Job"
	// Deployment objects have divided replicas, and no dependencies.
	Deployment Kind = "Deployment"
	// Secret objects come only from charts, and hold their passwords.
	Secret Kind = "Secret"
)

// Object names an object. Its name is unique across kinds and namespaces, and is also the name of its member.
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

// Member is a member of a stack. Each has one object of its own name, and a chart has others besides.
type Member struct {
	Object
	// Version stands for the content. Newer content has a higher version, and 0 is content that FedStack did not write.
	Version int
	// Broken content makes the member fail once it is applied.
	Broken bool

	DependsOn []string
	OnRemoval v1alpha1.RemovalPolicy
	Ownership v1alpha1.Ownership
	Recreate  bool
	// Replicas is the total of a Deployment.
	Replicas int32
	Chart    Chart
	Input    Input
	// Renames counts how often the member has got another name on the hub. Its object keeps the first.
	Renames int

	// The fields below are the same in every spec that lists the object.

	Source Source
	// OnlyIn is the one cluster that the member is placed in, or empty for all of the stack's clusters.
	OnlyIn    string
	Immutable bool
	// Finalizer keeps the deleted object until the driver removes the finalizer.
	Finalizer bool
	// ExportsTo is set for a producer, which has an output. It names the other namespace that may read that.
	ExportsTo string
	// KeepByAnnotation has onRemoval: Keep written as Helm's annotation.
	KeepByAnnotation bool

	// The fields below are set only on the members that the oracle adds for a chart's other objects.

	// partOf names the chart's member.
	partOf string
	// onlyByValues is true if OnlyIn comes from the chart's values, not from a placement. Other clusters don't wait for it.
	onlyByValues bool
}

func (m Member) placedIn(cluster string) bool { return m.OnlyIn == "" || m.OnlyIn == cluster }

// Need is a dependency of a whole stack on another stack, which was created before it.
type Need struct {
	Stack                 Stack
	Member                string
	AllClusters, Optional bool
	// AnyRevision accepts any revision of the other stack, not only its latest.
	AnyRevision bool
}

// Spec is a stack's spec. The zero value has no members and no clusters.
type Spec struct {
	Clusters     []string
	Members      []Member
	Dependencies []Need
	OnRemoval    v1alpha1.RemovalPolicy
	Protection   v1alpha1.ProtectionMode
	// Gated gives the stack a rollout stage for each cluster. AutoRollback rolls it back when a stage fails.
	Gated, AutoRollback bool
	// Hooks, if it has a name, gives the stack hooks. It stays the same until the stack is deleted.
	Hooks types.NamespacedName
	// Strict sets drift: Strict and restartOnConfigChange, neither of which may cause a write by itself.
	Strict bool
	// AdoptByDefault has the members' Adopt written on the stack, and Exclusive on the others.
	AdoptByDefault bool
	// NeedsCanary gives the first stage of a gated stack a minClusters of 1.
	NeedsCanary bool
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

func (s Spec) desires(cluster, name string) bool {
	member, listed := s.member(name)
	return listed && s.places(cluster) && member.placedIn(cluster)
}

func (s Spec) has(name string, version int) bool {
	member, listed := s.member(name)
	return listed && member.Version == version
}

func (s Spec) clone() Spec {
	s.Clusters, s.Members, s.Dependencies = slices.Clone(s.Clusters), slices.Clone(s.Members), slices.Clone(s.Dependencies)
	for i := range s.Members {
		s.Members[i].DependsOn = slices.Clone(s.Members[i].DependsOn)
	}
	return s
}
