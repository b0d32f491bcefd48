package sandbox

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// configReference is a pod's need for a ConfigMap or a Secret, and perhaps for some of its keys.
type configReference struct {
	// kind is empty for a volume or a variable that has no such need.
	kind, name string
	keys       []string
	optional   *bool
}

// checkReferences blocks the pod at the first thing that it lacks, in the order of the scheduler and the kubelet.
func (r *podRun) checkReferences(ctx context.Context, clientset kubernetes.Interface) (blocked bool, err error) {
	for _, check := range []func(context.Context, kubernetes.Interface) (bool, error){r.checkClaims, r.checkVolumes, r.checkEnvironment} {
		if blocked, err = check(ctx, clientset); blocked || err != nil {
			break
		}
	}
	return blocked, err
}

func (r *podRun) checkClaims(ctx context.Context, clientset kubernetes.Interface) (blocked bool, err error) {
	for _, volume := range r.pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		name := volume.PersistentVolumeClaim.ClaimName
		switch claim, err := clientset.CoreV1().PersistentVolumeClaims(r.pod.Namespace).Get(ctx, name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
			r.failScheduling(fmt.Sprintf("persistentvolumeclaim %q not found", name))
			return true, nil
		case err != nil:
			return false, err
		case claim.Status.Phase != corev1.ClaimBound:
			r.failScheduling("pod has unbound immediate PersistentVolumeClaims")
			return true, nil
		}
	}
	return false, nil
}

// checkVolumes leaves no trace in the pod's status: only an Event says what is missing.
func (r *podRun) checkVolumes(ctx context.Context, clientset kubernetes.Interface) (blocked bool, err error) {
	for _, volume := range r.pod.Spec.Volumes {
		reference := volumeReference(volume)
		failure, key, err := reference.findMissing(ctx, clientset, r.pod.Namespace)
		switch {
		case err != nil:
			return false, err
		case key != "" && reference.kind == "Secret":
			failure = "references non-existent secret key: " + key
		case key != "":
			failure = "configmap references non-existent config key: " + key
		case failure == "":
			continue
		}
		r.keepContainersWaiting("ContainerCreating")
		r.warning = podWarning{Reason: "FailedMount", Message: fmt.Sprintf("MountVolume.SetUp failed for volume %q : %s", volume.Name, failure)}
		r.setReadyCondition()
		return true, nil
	}
	return false, nil
}

func (r *podRun) checkEnvironment(ctx context.Context, clientset kubernetes.Interface) (blocked bool, err error) {
	for i, container := range r.pod.Spec.Containers {
		for _, reference := range environmentReferences(container) {
			failure, key, err := reference.findMissing(ctx, clientset, r.pod.Namespace)
			switch {
			case err != nil:
				return false, err
			case key != "":
				failure = fmt.Sprintf("couldn't find key %s in %s %s/%s", key, reference.kind, r.pod.Namespace, reference.name)
			case failure == "":
				continue
			}
			status := &r.pod.Status
			status.Phase, status.ContainerStatuses[i] = corev1.PodPending, containerStatus(container, waiting("CreateContainerConfigError", failure), false)
			r.warn("Failed", &status.ContainerStatuses[i], "Error: "+failure)
			r.setReadyCondition()
			return true, nil
		}
	}
	return false, nil
}

func volumeReference(volume corev1.Volume) (reference configReference) {
	var items []corev1.KeyToPath
	if source := volume.ConfigMap; source != nil {
		reference, items = configReference{kind: "ConfigMap", name: source.Name, optional: source.Optional}, source.Items
	}
	if source := volume.Secret; source != nil {
		reference, items = configReference{kind: "Secret", name: source.SecretName, optional: source.Optional}, source.Items
	}
	for _, item := range items {
		reference.keys = append(reference.keys, item.Key)
	}
	return reference
}

func environmentReferences(container corev1.Container) (references []configReference) {
	for _, from := range container.EnvFrom {
		if ref := from.ConfigMapRef; ref != nil {
			references = append(references, configReference{kind: "ConfigMap", name: ref.Name, optional: ref.Optional})
		}
		if ref := from.SecretRef; ref != nil {
			references = append(references, configReference{kind: "Secret", name: ref.Name, optional: ref.Optional})
		}
	}
	for _, variable := range container.Env {
		from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
		if ref := from.ConfigMapKeyRef; ref != nil {
			references = append(references, configReference{kind: "ConfigMap", name: ref.Name, keys: []string{ref.Key}, optional: ref.Optional})
		}
		if ref := from.SecretKeyRef; ref != nil {
			references = append(references, configReference{kind: "Secret", name: ref.Name, keys: []string{ref.Key}, optional: ref.Optional})
		}
	}
	return references
}

// findMissing returns the kubelet's words for an object that does not exist, or else the first key that it lacks.
func (c configReference) findMissing(ctx context.Context, clientset kubernetes.Interface, namespace string) (failure, key string, err error) {
	if c.kind == "" || ptr.Deref(c.optional, false) {
		return "", "", nil
	}
	var keys sets.Set[string]
	if c.kind == "Secret" {
		var secret *corev1.Secret
		if secret, err = clientset.CoreV1().Secrets(namespace).Get(ctx, c.name, metav1.GetOptions{}); err == nil {
			keys = sets.KeySet(secret.Data)
		}
	} else {
		var configMap *corev1.ConfigMap
		if configMap, err = clientset.CoreV1().ConfigMaps(namespace).Get(ctx, c.name, metav1.GetOptions{}); err == nil {
			keys = sets.KeySet(configMap.Data).Union(sets.KeySet(configMap.BinaryData))
		}
	}
	if apierrors.IsNotFound(err) {
		return fmt.Sprintf("%s %q not found", strings.ToLower(c.kind), c.name), "", nil
	}
	if missing := sets.List(sets.New(c.keys...).Difference(keys)); err == nil && len(missing) > 0 {
		key = missing[0]
	}
	return "", key, err
}
