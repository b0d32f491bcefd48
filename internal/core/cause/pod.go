package cause

import (
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

// mountRetryWindow is more than the kubelet's longest pause between two attempts to mount a volume. An Event that is
// so much older than the newest is about a volume that has since been mounted.
const mountRetryWindow = 150 * time.Second

var (
	missingObjectPattern    = regexp.MustCompile(`\b(configmap|secret) "([^"]+)" not found`)
	missingEnvKeyPattern    = regexp.MustCompile(`couldn't find key (\S+) in (ConfigMap|Secret) [^/]+/(\S+)`)
	missingVolumeKeyPattern = regexp.MustCompile(`references non-existent (config|secret) key: ([-.\w]+)`)
	volumeNamePattern       = regexp.MustCompile(`for volume "([^"]+)"`)

	mountFailures = []phrase{
		{"it is attached to another node", []string{"multi-attach"}},
		{"its CSI driver is not on the node", []string{"not found in the list of registered csi drivers"}},
		{"the node lacks its hostPath", []string{"hostpath type check failed"}},
		{"access denied", []string{"access denied", "permission denied", "permissiondenied"}},
		{"timeout", []string{"timed out", "deadline exceeded"}},
	}
)

func (s *search) examinePod(pod *unstructured.Unstructured) {
	if scheduled := conditionOf(pod, string(corev1.PodScheduled)); scheduled["reason"] == corev1.PodReasonUnschedulable {
		s.examineUnschedulable(pod, tree.String(scheduled, "message"))
		return
	}
	containers := containersOf(pod)
	for _, container := range containers {
		s.examineContainer(container)
	}
	// Volumes are mounted before the pod's sandbox is made, and before anything is done for a container.
	if conditionOf(pod, string(corev1.PodReadyToStartContainers))["status"] != "True" && !slices.ContainsFunc(containers, container.isBegun) {
		s.examineMounts(pod)
	}
}

func (s *search) examineMounts(pod *unstructured.Unstructured) {
	events := s.eventsOf(pod, eventFailedMount, eventFailedAttach)
	for _, failure := range events {
		match := volumeNamePattern.FindStringSubmatch(failure.message)
		// A kubelet's cache is often slow to start, and the next attempt then succeeds.
		if match == nil || strings.Contains(failure.message, "failed to sync") || events[0].lastSeen.Sub(failure.lastSeen) > mountRetryWindow {
			continue
		}
		volume := volumeNamed(pod, match[1])
		if missing := s.missingFromVolume(failure.message, volume); missing != "" {
			s.add(about(v1alpha1.CauseMissingConfig, missing, ""))
			continue
		}
		found := about(v1alpha1.CauseVolumeMount, s.show(tree.String(volume, "name")), paraphrase(failure.message, mountFailures))
		if volume == nil {
			found.Summary = "cannot mount a volume"
		}
		s.add(found)
	}
}

// volumeNamed returns nil if it is not known which volume is meant. For a claim, the kubelet names the PersistentVolume.
func volumeNamed(pod *unstructured.Unstructured, name string) tree.Map {
	volumes := tree.Objects(pod.Object, "spec", "volumes")
	if volume := findBy(volumes, "name", name); volume != nil {
		return volume
	}
	if claims := slices.DeleteFunc(volumes, func(volume tree.Map) bool { return !isClaim(volume) }); len(claims) == 1 {
		return claims[0]
	}
	return nil
}

func isClaim(volume tree.Map) bool {
	return volume["persistentVolumeClaim"] != nil || volume["ephemeral"] != nil
}

// missingFromVolume names the ConfigMap, the Secret or the key that a message says is missing, or returns "".
func (s *search) missingFromVolume(message string, volume tree.Map) string {
	match := missingVolumeKeyPattern.FindStringSubmatch(message)
	switch {
	case match == nil:
		return s.missingConfig(message)
	case volume["configMap"] != nil:
		return s.keyOf(match[2], "ConfigMap", tree.String(volume, "configMap", "name"))
	case volume["secret"] != nil:
		return s.keyOf(match[2], "Secret", tree.String(volume, "secret", "secretName"))
	}
	return s.keyOf(match[2], "volume", tree.String(volume, "name"))
}

// missingConfig is the same for a message that names the object itself.
func (s *search) missingConfig(message string) string {
	if match := missingEnvKeyPattern.FindStringSubmatch(message); match != nil {
		return s.keyOf(match[1], match[2], match[3])
	}
	switch match := missingObjectPattern.FindStringSubmatch(message); {
	case match == nil:
		return ""
	case match[1] == "secret":
		return "Secret " + s.show(match[2])
	default:
		return "ConfigMap " + s.show(match[2])
	}
}

func (s *search) keyOf(key, kind, name string) string {
	return "key " + s.show(key) + " of " + kind + " " + s.show(name)
}
