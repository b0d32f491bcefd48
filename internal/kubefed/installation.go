package kubefed

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"
)

const configName = "kubefed"

// Settings are those of a KubeFedConfig that still matter. The zero value is for a hub that has none.
type Settings struct {
	Present bool
	// Namespaced is true if KubeFed served only the system namespace.
	Namespaced                                bool
	NoAdoption, NoRemoteStatus, NoPreferences bool
	// NoPropagation is true if the feature gate PushReconciler is off, so that federated objects have no effect.
	NoPropagation bool
}

// SettingsOf reads a hub's KubeFedConfig.
func SettingsOf(ctx context.Context, reader client.Reader, namespace string) (Settings, error) {
	config := &kubefedv1.KubeFedConfig{}
	if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: configName}, config); apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return Settings{}, nil
	} else if err != nil {
		return Settings{}, fmt.Errorf("reading the KubeFedConfig: %w", err)
	}
	hasGate := func(name string, mode kubefedv1.ConfigurationMode) bool {
		return slices.Contains(config.Spec.FeatureGates, kubefedv1.FeatureGatesConfig{Name: name, Configuration: mode})
	}
	return Settings{
		Present: true, Namespaced: config.Spec.Scope == "Namespaced",
		NoAdoption:     config.Spec.SyncController != nil && ptr.Equal(config.Spec.SyncController.AdoptResources, new(kubefedv1.AdoptResourcesDisabled)),
		NoRemoteStatus: !hasGate("RawResourceStatusCollection", kubefedv1.ConfigurationEnabled),
		NoPreferences:  hasGate("SchedulerPreferences", kubefedv1.ConfigurationDisabled),
		NoPropagation:  hasGate("PushReconciler", kubefedv1.ConfigurationDisabled),
	}, nil
}

// Types returns a hub's FederatedTypeConfigs, with their defaults.
func Types(ctx context.Context, reader client.Reader, namespace string) ([]kubefedv1.FederatedTypeConfig, error) {
	var list kubefedv1.FederatedTypeConfigList
	if err := reader.List(ctx, &list, client.InNamespace(namespace)); err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing federated types: %w", err)
	}
	for i := range list.Items {
		kubefedv1.SetFederatedTypeConfigDefaults(&list.Items[i])
	}
	return list.Items, nil
}

// KindOf returns a type's federated kind.
func KindOf(config *kubefedv1.FederatedTypeConfig) schema.GroupVersionKind {
	federated := config.Spec.FederatedType
	return schema.GroupVersionKind{Group: federated.Group, Version: federated.Version, Kind: federated.Kind}
}

// Objects returns the federated objects of one namespace, or with "" of the whole hub, of the types that are enabled.
func Objects(ctx context.Context, reader client.Reader, systemNamespace, namespace string) (objects []*Object, err error) {
	configs, err := Types(ctx, reader, systemNamespace)
	for i := range configs {
		config, list := &configs[i], &unstructured.UnstructuredList{}
		if !config.GetPropagationEnabled() || namespace != "" && !config.GetFederatedNamespaced() {
			continue
		}
		list.SetGroupVersionKind(KindOf(config))
		if err := reader.List(ctx, list, client.InNamespace(namespace)); err != nil && !meta.IsNoMatchError(err) {
			return nil, err
		}
		for j := range list.Items {
			objects = append(objects, Read(&list.Items[j], config))
		}
	}
	return objects, err
}

// ScheduledObjects returns the federated objects whose replicas FedStack divides for a ReplicaSchedulingPreference.
func ScheduledObjects(ctx context.Context, reader client.Reader, systemNamespace string) (objects []*Object, err error) {
	preferences := &unstructured.UnstructuredList{}
	preferences.SetGroupVersionKind(PreferenceKind)
	if err := reader.List(ctx, preferences); err != nil || len(preferences.Items) == 0 {
		return nil, err
	}
	configs, err := Types(ctx, reader, systemNamespace)
	for _, written := range preferences.Items {
		preference := ReadPreference(&written)
		index := slices.IndexFunc(configs, func(config kubefedv1.FederatedTypeConfig) bool {
			return preference != nil && config.Spec.FederatedType.Kind == preference.TargetKind && config.GetPropagationEnabled()
		})
		if index < 0 {
			continue
		}
		target := &unstructured.Unstructured{}
		target.SetGroupVersionKind(KindOf(&configs[index]))
		if err := reader.Get(ctx, client.ObjectKeyFromObject(&written), target); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if target.GetAnnotations()[sharesAnnotation] != "" {
			objects = append(objects, Read(target, &configs[index]))
		}
	}
	return objects, err
}
