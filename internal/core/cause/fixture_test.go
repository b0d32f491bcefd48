package cause

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// The fixtures are in YAML. The workload has the UID w, and the usual pod the UID p.

func workloadOf(kind, fields string) string {
	group := map[string]string{"Job": "batch/v1", "Rollout": "argoproj.io/v1alpha1", "CloneSet": "apps.kruise.io/v1alpha1"}[kind]
	if group == "" {
		group = "apps/v1"
	}
	const annotations = "deployment.kubernetes.io/revision: '2', rollout.argoproj.io/revision: '2', deprecated.daemonset.template.generation: '2'"
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: web, uid: w, generation: 2, annotations: {%s}}, %s}", group, kind, annotations, fields)
}

func ownedBy(uid string) string { return "ownerReferences: [{uid: " + uid + ", controller: true}]" }

// podOf has the container main, the init container setup and the sidecar proxy.
func podOf(metadata, spec, status string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: web-0, uid: p, %s}, status: {%s}, spec: {
  containers: [{name: main, image: 'web:2', resources: {limits: {memory: 64Mi}}}],
  initContainers: [{name: setup, image: 'setup:1'}, {name: proxy, restartPolicy: Always}], %s}}`, metadata, status, spec)
}

func podWith(status string) string { return podOf(ownedBy("w"), "restartPolicy: Always", status) }

func mainIs(status string) string { return "containerStatuses: [{name: main, " + status + "}]" }

func waitsWith(reason, message string) string {
	return mainIs(fmt.Sprintf("state: {waiting: {reason: %s, message: %q}}", reason, message))
}

func at(second int) string { return fmt.Sprintf("'2030-01-01T00:%02d:%02dZ'", second/60, second%60) }

func exited(code int, reason string) string {
	return fmt.Sprintf("{terminated: {exitCode: %d, reason: %s, message: hunter2, startedAt: %s, finishedAt: %s}}", code, reason, at(0), at(5))
}

func backsOffAfter(code int, reason string) string {
	return mainIs("state: {waiting: {reason: CrashLoopBackOff}}, lastState: " + exited(code, reason))
}

func runningSince(second int) string { return "state: {running: {startedAt: " + at(second) + "}}" }

func eventAbout(uid, reason, message string, second int) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Event, involvedObject: {uid: %s, fieldPath: 'spec.containers{main}'}, reason: %s, message: %q, lastTimestamp: %s}",
		uid, reason, message, at(second))
}

func parse(t *testing.T, manifest string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
		t.Fatalf("%v in %s", err, manifest)
	}
	return object
}

func evidenceOf(t *testing.T, manifests ...string) Evidence {
	t.Helper()
	var objects []*unstructured.Unstructured
	for _, manifest := range manifests {
		if trimmed := Trim(parse(t, manifest)); trimmed != nil {
			objects = append(objects, trimmed)
		}
	}
	return NewEvidence(objects)
}

func unredacted(text string) string { return text }

// findFor is Find for a StatefulSet.
func findFor(t *testing.T, previous Finding, manifests ...string) Finding {
	t.Helper()
	return Find(parse(t, workloadOf("StatefulSet", "")), evidenceOf(t, manifests...), previous, unredacted)
}

// show is empty for the zero value.
func show(found Finding) string {
	if found == (Finding{}) {
		return ""
	}
	return fmt.Sprintf("%s|%s|%s", found.Reason, found.Subject, found)
}
