package cause

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

var (
	createFailures = []phrase{
		{"it would run as root, which runAsNonRoot forbids", []string{"will run as root", "breaks non-root policy"}},
		{"runAsNonRoot needs a numeric user", []string{"non-numeric user"}},
		{"it has no command", []string{"no command specified"}},
		{"its subPath cannot be mounted", []string{"subpath"}},
	}
	startFailures = []phrase{
		{"its command is not in the image", []string{"executable file not found"}},
		{"a file is missing", []string{"no such file or directory"}},
		{"permission denied", []string{"permission denied"}},
		{"its memory limit is too low", []string{"oom-killed"}},
	}
	// stoppedExitCodes are those of a container that the kubelet has stopped: gracefully, by SIGKILL or by SIGTERM.
	stoppedExitCodes = []int64{0, 137, 143}
)

// container is one container of a pod.
type container struct {
	pod          *unstructured.Unstructured
	name         string
	spec, status tree.Map
	isInit       bool
}

func containersOf(pod *unstructured.Unstructured) (containers []container) {
	add := func(specs, statuses string, isInit bool) {
		for _, status := range tree.Objects(pod.Object, "status", statuses) {
			name := tree.String(status, "name")
			spec := findBy(tree.Objects(pod.Object, "spec", specs), "name", name)
			containers = append(containers, container{pod: pod, name: name, spec: spec, status: status, isInit: isInit})
		}
	}
	add("initContainers", "initContainerStatuses", true)
	add("containers", "containerStatuses", false)
	return containers
}

func (c container) waitingReason() string { return tree.String(c.status, "state", "waiting", "reason") }

// isBegun reports whether the kubelet has got as far as the container.
func (c container) isBegun() bool {
	return c.waitingReason() != "ContainerCreating" && c.waitingReason() != "PodInitializing"
}

// restartPolicy is Always for a container that is meant to keep running.
func (c container) restartPolicy() corev1.RestartPolicy {
	policy := corev1.RestartPolicy(tree.String(c.pod.Object, "spec", "restartPolicy"))
	if c.isInit && policy == corev1.RestartPolicyAlways {
		policy = corev1.RestartPolicyOnFailure
	}
	return cmp.Or(corev1.RestartPolicy(tree.String(c.spec, "restartPolicy")), policy)
}

// aboutContainer returns a finding whose summary is the container and what it does.
func (s *search) aboutContainer(c container, reason v1alpha1.CauseReason, does, detail string) Finding {
	found := Finding{Reason: reason, Subject: s.show(c.name), Detail: detail}
	found.Summary = "container " + found.Subject + " " + does
	if c.isInit {
		found.Summary = "init " + found.Summary
	}
	return found
}

func (s *search) examineContainer(c container) {
	if c.status["ready"] == true {
		return
	}
	switch message := tree.String(c.status, "state", "waiting", "message"); {
	case slices.Contains(pullReasons, c.waitingReason()):
		s.add(s.pullFailure(c, message))
	case c.waitingReason() == "CreateContainerConfigError", c.waitingReason() == "CreateContainerError":
		if missing := s.missingConfig(message); missing != "" {
			s.add(about(v1alpha1.CauseMissingConfig, missing, ""))
		} else {
			s.add(s.aboutContainer(c, v1alpha1.CauseContainerConfig, "cannot be created", paraphrase(message, createFailures)))
		}
	default:
		s.examineRuns(c)
	}
}

// examineRuns gives the same finding whether a container that keeps failing is running, has just ended or backs off.
func (s *search) examineRuns(c container) {
	ended := tree.Object(c.status, "state", "terminated")
	if ended == nil {
		ended = tree.Object(c.status, "lastState", "terminated")
	}
	probe, failingFor := s.failingProbe(c)
	if failingFor >= minProbeFailure {
		s.add(probe)
	}
	// A container that has outlived its last run is not ready for another reason.
	if ended != nil && failingFor < durationOf(ended)+minProbeFailure {
		if found := s.whyEnded(c, ended); found.Reason != "" {
			found.Restarting = c.restartPolicy() != corev1.RestartPolicyNever
			s.add(found)
		}
	}
}

func durationOf(ended tree.Map) time.Duration {
	// The start of a container that could not be started is missing, or in 1970.
	if started := parseTime(tree.String(ended, "startedAt")); started.Unix() > 0 {
		return parseTime(tree.String(ended, "finishedAt")).Sub(started)
	}
	return 0
}

// whyEnded returns the zero value for a container that has done what it should.
func (s *search) whyEnded(c container, ended tree.Map) Finding {
	code := tree.Int(ended, "exitCode")
	switch tree.String(ended, "reason") {
	case "OOMKilled":
		found := s.aboutContainer(c, v1alpha1.CauseOutOfMemory, "runs out of memory", "")
		if limit := tree.String(c.spec, "resources", "limits", "memory"); limit != "" {
			found.Detail = "its limit is " + s.show(limit)
		}
		return found
	case "StartError", "ContainerCannotRun":
		return s.aboutContainer(c, v1alpha1.CauseCrash, "cannot be started", paraphrase(tree.String(ended, "message"), startFailures))
	case "ContainerStatusUnknown":
		// The kubelet makes up an exit code for a container that it has lost.
		return Finding{}
	}
	if code == 0 && c.restartPolicy() != corev1.RestartPolicyAlways {
		return Finding{}
	}
	if probe, _ := s.lastProbeFailure(c, livenessProbe, startupProbe); probe.Reason != "" && slices.Contains(stoppedExitCodes, code) {
		return probe
	}
	found := s.aboutContainer(c, v1alpha1.CauseCrash, fmt.Sprintf("exits with code %d", code), "")
	if code == 0 {
		found.Detail = "it is meant to keep running"
	}
	return found
}
