package model

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"fedstack.io/fedstack/apis/v1alpha1"
)

const (
	// Finalizer is on the objects of members that ask for one.
	Finalizer = "example.com/slow"

	claimPrefix = "claim.fedstack.io/"
	// Few revisions are kept, so that the controller cannot rely on old ones.
	historyLimit = 2
)

type fields = map[string]any

// Manifest returns the member's object. A ConfigMap has its version in its data, and a workload in its pods' labels.
func (m Member) Manifest() *unstructured.Unstructured { return m.manifestAt(strconv.Itoa(m.Version)) }

func (m Member) manifestAt(version string) *unstructured.Unstructured {
	pod := func(restart string) fields {
		return fields{
			"metadata": fields{"labels": fields{"app": m.Name, "version": version}},
			"spec":     fields{"restartPolicy": restart, "containers": []any{fields{"name": "main", "image": "example.com/none"}}},
		}
	}
	object := &unstructured.Unstructured{}
	switch m.Kind {
	case ConfigMap:
		object.Object = fields{"apiVersion": "v1", "data": fields{"version": version}}
	case Secret:
		object.Object = fields{"apiVersion": "v1", "data": fields{"version": base64.StdEncoding.EncodeToString([]byte(version))}}
	case Job:
		object.Object = fields{"apiVersion": "batch/v1", "spec": fields{"ttlSecondsAfterFinished": int64(0), "template": pod("Never")}}
	case Deployment:
		object.Object = fields{"apiVersion": "apps/v1", "spec": fields{"selector": fields{"matchLabels": fields{"app": m.Name}}, "template": pod("Always")}}
	}
	if m.Input.Member != "" {
		object.Object["data"] = fields{"version": version, inputField: "$(fedstack.inputs." + inputField + ")"}
	}
	object.SetKind(string(m.Kind))
	object.SetNamespace(m.Namespace)
	object.SetName(m.Name)
	if m.Immutable {
		object.Object["immutable"] = true
	}
	if m.Finalizer {
		object.SetFinalizers([]string{Finalizer})
	}
	if m.KeepByAnnotation && m.kept() {
		object.SetAnnotations(map[string]string{"helm.sh/resource-policy": "keep"})
	}
	return object
}

func encode(manifest *unstructured.Unstructured) []byte {
	encoded, _ := json.Marshal(manifest.Object) //nolint:errchkjson // It holds only strings, numbers and bools.
	return encoded
}

// source names the ConfigMap on the hub that a ref or a bundle is read from.
func (m Member) source() Object {
	if m.Source == Bundle {
		return Object{Kind: ConfigMap, Namespace: m.Namespace, Name: fmt.Sprint(m.Name, "-", m.Version)}
	}
	return m.Object
}

// Sources returns the ConfigMaps that the spec needs on the hub, for a stack in a namespace.
func (s Spec) Sources(namespace string) map[Object]*unstructured.Unstructured {
	sources := map[Object]*unstructured.Unstructured{}
	for _, member := range s.Members {
		switch member.Source {
		case Ref:
			sources[member.source()] = member.Manifest()
		case Bundle:
			bundle := Member{Object: member.source()}.Manifest()
			bundle.Object["data"] = fields{"all.json": string(encode(member.Manifest()))}
			sources[member.source()] = bundle
		case Inline:
			if member.isChart() && !member.Chart.InRegistry {
				id, archive := member.archiveSource(namespace)
				sources[id] = archive
			}
		}
	}
	return sources
}

// underAdoptDefault says how each mode is written in a stack that has ownership: Adopt.
var underAdoptDefault = map[v1alpha1.Ownership]v1alpha1.Ownership{
	"": v1alpha1.OwnershipExclusive, v1alpha1.OwnershipAdopt: "", v1alpha1.OwnershipShared: v1alpha1.OwnershipShared,
}

// API returns the spec as it is written on the hub. The URL is that of the chart in the driver's registry.
func (s Spec) API(registryURL string) v1alpha1.FederatedStackSpec {
	spec := v1alpha1.FederatedStackSpec{Placement: placement(s.Clusters...), OnRemoval: s.OnRemoval, RevisionHistoryLimit: new(int32(historyLimit))}
	for _, member := range s.Members {
		if s.AdoptByDefault {
			member.Ownership = underAdoptDefault[member.Ownership]
		}
		written := member.api(registryURL)
		for _, name := range member.DependsOn {
			if dependency, _ := s.member(name); !member.Input.ordersAfter(name) {
				written.DependsOn = append(written.DependsOn, dependency.hubName())
			}
		}
		spec.Members = append(spec.Members, written)
	}
	if s.AdoptByDefault {
		spec.Ownership = v1alpha1.OwnershipAdopt
	}
	spec.Members = append(spec.Members, s.hookMembers()...)
	if s.Strict {
		spec.Drift, spec.RestartOnConfigChange = v1alpha1.DriftStrict, true
	}
	if s.Invalid {
		spec.HealthChecks = []v1alpha1.HealthCheck{{Kind: string(ConfigMap), ReadyWhen: "this is no expression"}}
	}
	if len(s.Dependencies) > 0 {
		spec.Dependencies = &v1alpha1.Dependencies{}
	}
	for _, dependency := range s.Dependencies {
		entry := v1alpha1.HubDependency{
			ObjectReference: v1alpha1.ObjectReference{Kind: v1alpha1.StackKind, Namespace: dependency.Stack.Namespace, Name: dependency.Stack.Name},
			Member:          dependency.Member, Optional: dependency.Optional,
		}
		if dependency.AllClusters {
			entry.Scope = v1alpha1.ScopeAllClusters
		}
		if dependency.AnyRevision {
			entry.Revision = v1alpha1.RevisionAny
		}
		spec.Dependencies.InKubefedCluster = append(spec.Dependencies.InKubefedCluster, entry)
	}
	if s.Protection != "" {
		spec.Protection = &v1alpha1.Protection{Mode: s.Protection}
	}
	if s.Gated {
		spec.Rollout = &v1alpha1.Rollout{Stages: []v1alpha1.Stage{
			{Name: "canary", ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{ClusterLabel: Canary}}},
			{Name: "prod", Approval: true},
		}}
		if s.NeedsCanary {
			spec.Rollout.Stages[0].MinClusters = 1
		}
		if s.AutoRollback {
			spec.Rollout.OnFailure = v1alpha1.FailureRollback
		}
	}
	return spec
}

// hubName is the member's name on the hub.
func (m Member) hubName() string {
	if m.Renames == 0 {
		return m.Name
	}
	return fmt.Sprint(m.Name, "-r", m.Renames)
}

func (m Member) api(registryURL string) v1alpha1.Member {
	member := v1alpha1.Member{Name: m.hubName(), OnRemoval: m.OnRemoval, Ownership: m.Ownership}
	switch {
	case m.isChart():
		m.setChart(&member, registryURL)
	case m.Source == Inline:
		member.Template = &runtime.RawExtension{Raw: encode(m.Manifest())}
	case m.Source == Ref:
		member.Ref = &v1alpha1.SourceReference{SourceKind: v1alpha1.SourceKind{APIVersion: "v1", Kind: string(ConfigMap)}, Name: m.Name}
	case m.Source == Bundle:
		member.Bundle = &v1alpha1.Bundle{Kind: string(ConfigMap), Names: []string{m.source().Name}}
	}
	m.setValues(&member)
	if m.KeepByAnnotation && m.kept() && !m.isChart() {
		member.OnRemoval = ""
	}
	if m.OnlyIn != "" {
		member.Placement = placement(m.OnlyIn)
	}
	if m.Broken {
		member.FailedWhen = fmt.Sprintf("self.metadata.name == '%s' && self.data.version == '%d'", m.Name, m.Version)
	}
	if m.Recreate {
		member.Recreate = new(true)
	}
	if m.Kind == Deployment {
		member.Replicas = &v1alpha1.Replicas{Total: m.Replicas, Rebalance: true}
	}
	return member
}

func placement(clusters ...string) *v1alpha1.Placement {
	placement := &v1alpha1.Placement{Clusters: []v1alpha1.ClusterReference{}}
	for _, cluster := range clusters {
		placement.Clusters = append(placement.Clusters, v1alpha1.ClusterReference{Name: cluster})
	}
	return placement
}

// StateOf reads a live object. It returns false for one that did not come from a Manifest.
func StateOf(cluster string, live *unstructured.Unstructured) (State, bool) {
	object := Object{Kind: Kind(live.GetKind()), Namespace: live.GetNamespace(), Name: live.GetName()}
	state := State{Cluster: cluster, Object: object, UID: string(live.GetUID())}
	path := []string{"spec", "template", "metadata", "labels", "version"}
	if state.Kind == ConfigMap || state.Kind == Secret {
		path = []string{"data", "version"}
	}
	version, _, _ := unstructured.NestedString(live.Object, path...)
	if state.Kind == Secret {
		// A version that does not decode is no number either.
		decoded, _ := base64.StdEncoding.DecodeString(version)
		version = string(decoded)
	}
	state.Token, _, _ = unstructured.NestedString(live.Object, "data", "token")
	state.Password, _, _ = unstructured.NestedString(live.Object, "data", "password")
	state.Input, _, _ = unstructured.NestedString(live.Object, "data", inputField)
	replicas, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	state.Replicas = int32(replicas)
	for key, value := range live.GetAnnotations() {
		var claim struct {
			Stack  string
			Shared bool
		}
		if strings.HasPrefix(key, claimPrefix) && json.Unmarshal([]byte(value), &claim) == nil {
			namespace, name, _ := strings.Cut(claim.Stack, "/")
			state.Claims = append(state.Claims, Claim{Stack: Stack{Namespace: namespace, Name: name}, Shared: claim.Shared})
		}
	}
	var err error
	state.Version, err = strconv.Atoi(version)
	return state, err == nil
}
