package cause

import (
	"fmt"
	"strings"
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
)

type podCase struct {
	objects []string
	want    string
}

func one(status, want string) podCase { return podCase{[]string{podWith(status)}, want} }

func pullFails(message, want string) podCase {
	return one(waitsWith("ErrImagePull", message), "ImagePull|web:2|cannot pull image web:2: "+want)
}

func unschedulable(message string) string {
	return fmt.Sprintf("conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: %q}]", message)
}

func mountFails(volumes, message, want string) podCase {
	return podCase{[]string{podOf(ownedBy("w"), "volumes: ["+volumes+"]", waitsWith("ContainerCreating", "")), eventAbout("p", "FailedMount", message, 0)}, want}
}

func probed(status, message string, second int, want string) podCase {
	return podCase{[]string{podWith(status), eventAbout("p", "Unhealthy", message, second)}, want}
}

func podCases() map[string]podCase {
	const (
		resolving  = `rpc error: code = Unknown desc = failed to pull and unpack image "docker.io/library/web:2": failed to resolve reference "docker.io/library/web:2": `
		setUp      = `MountVolume.SetUp failed for volume "etc" : `
		preemption = ". preemption: 0/5 nodes are available: 5 No preemption victims found for incoming pod."
		unbound    = "0/5 nodes are available: pod has unbound immediate PersistentVolumeClaims" + preemption
		crashes    = "Crash|main|container main exits with code 1"
		unhealthy  = "Readiness probe failed: HTTP probe failed with statuscode: 503"
		twoClaims  = "volumes: [{name: data, persistentVolumeClaim: {claimName: data-web-0}}, {name: logs, persistentVolumeClaim: {claimName: archive}}]"
	)
	return map[string]podCase{
		"being created":     one(waitsWith("ContainerCreating", ""), ""),
		"not yet scheduled": one("phase: Pending", ""),

		"no such tag":      pullFails(resolving+"docker.io/library/web:2: not found", "not found"),
		"no pull secret":   pullFails(resolving+"failed to authorize: failed to fetch anonymous token: 401 Unauthorized", "access denied, or no such repository"),
		"no such registry": pullFails(resolving+`failed to do request: Head "https://r.example/v2/": dial tcp: lookup r.example: no such host`, "the registry's host is unknown"),
		"another platform": pullFails("no match for platform in manifest: not found", "it is not built for the node's platform"),
		"an unknown error": pullFails(resolving+`Get "https://blobs.example/x?signature=hunter2": unexpected EOF`, "Get : unexpected EOF"),
		"a back-off":       one(waitsWith("ImagePullBackOff", `Back-off pulling image "web:2"`), "ImagePull|web:2|cannot pull image web:2"),
		"a back-off that says why": one(waitsWith("ImagePullBackOff", `Back-off pulling image "web:2": ErrImagePull: toomanyrequests`),
			"ImagePull|web:2|cannot pull image web:2: the registry's rate limit is reached"),
		"a back-off with its Event": {
			[]string{podWith(waitsWith("ImagePullBackOff", `Back-off pulling image "web:2"`)), eventAbout("p", "Failed", `Failed to pull image "web:2": manifest unknown`, 0)},
			"ImagePull|web:2|cannot pull image web:2: not found",
		},

		"a crash":              one(backsOffAfter(1, "Error"), crashes),
		"a crash just now":     one(mainIs("state: "+exited(1, "Error")), crashes),
		"between crashes":      one(mainIs(runningSince(10)+", lastState: "+exited(1, "Error")), crashes),
		"ready after a crash":  one(mainIs("ready: true, "+runningSince(10)+", lastState: "+exited(1, "Error")), ""),
		"an exit with success": one(backsOffAfter(0, "Completed"), "Crash|main|container main exits with code 0: it is meant to keep running"),
		"a lost container":     one(backsOffAfter(137, "ContainerStatusUnknown"), ""),
		"out of memory":        one(backsOffAfter(137, "OOMKilled"), "OutOfMemory|main|container main runs out of memory: its limit is 64Mi"),
		"an init container":    one("initContainerStatuses: [{name: setup, state: "+exited(2, "Error")+"}]", "Crash|setup|init container setup exits with code 2"),
		"one that completed":   one("initContainerStatuses: [{name: setup, state: "+exited(0, "Completed")+"}]", ""),
		"a sidecar that ends": one("initContainerStatuses: [{name: proxy, state: "+exited(0, "Completed")+"}]",
			"Crash|proxy|init container proxy exits with code 0: it is meant to keep running"),
		"no such command": one(mainIs(`lastState: {terminated: {exitCode: 128, reason: StartError, message: 'exec: "hunter2": executable file not found in $PATH'}}`),
			"Crash|main|container main cannot be started: its command is not in the image"),

		"a probe at the start": probed(mainIs(runningSince(0)), unhealthy, 10, ""),
		"a readiness probe":    probed(mainIs(runningSince(0)), unhealthy, 20, "ProbeFailed|main|container main fails its readiness probe: HTTP status 503"),
		"a probe, long after a crash": probed(mainIs(runningSince(10)+", lastState: "+exited(1, "Error")), unhealthy, 60,
			"ProbeFailed|main|container main fails its readiness probe: HTTP status 503"),
		"a startup probe": probed(mainIs("started: false, "+runningSince(0)), "Startup probe failed: dial tcp 10.0.0.1:80: i/o timeout", 30,
			"ProbeFailed|main|container main fails its startup probe: timeout"),
		"killed by a probe":         probed(backsOffAfter(137, "Error"), "Liveness probe failed: hunter2", 4, "ProbeFailed|main|container main fails its liveness probe"),
		"a crash that fails probes": probed(backsOffAfter(1, "Error"), "Startup probe failed: connection refused", 4, crashes),

		"no Secret": one(waitsWith("CreateContainerConfigError", `secret "db" not found`), "MissingConfig|Secret db|Secret db does not exist"),
		"no key": one(waitsWith("CreateContainerConfigError", "couldn't find key url in ConfigMap shop/db"),
			"MissingConfig|key url of ConfigMap db|key url of ConfigMap db does not exist"),
		"root": one(waitsWith("CreateContainerConfigError", `container has runAsNonRoot and image will run as root (pod: "web-0_shop(p)", container: main)`),
			"ContainerConfig|main|container main cannot be created: it would run as root, which runAsNonRoot forbids"),
		"no ConfigMap to mount": mountFails("{name: etc}", setUp+`configmap "db" not found`, "MissingConfig|ConfigMap db|ConfigMap db does not exist"),
		"no key to mount": mountFails("{name: etc, secret: {secretName: db}}", setUp+"references non-existent secret key: tls.crt",
			"MissingConfig|key tls.crt of Secret db|key tls.crt of Secret db does not exist"),
		"a slow cache": mountFails("{name: etc}", setUp+"failed to sync configmap cache: timed out waiting for the condition", ""),
		"a driver's error": mountFails("{name: token}, {name: data, persistentVolumeClaim: {claimName: x}}", `MountVolume.SetUp failed for volume "pvc-1" : -o password=hunter2: permission denied`,
			"VolumeMount|data|cannot mount volume data: access denied"),
		"mounted since": {[]string{podWith(mainIs(runningSince(9))), eventAbout("p", "FailedMount", setUp+`secret "db" not found`, 0)}, ""},
		"one of two mounted since": {
			append(mountFails("", setUp+`secret "a" not found`, "").objects, eventAbout("p", "FailedMount", setUp+`secret "b" not found`, 200)),
			"MissingConfig|Secret b|Secret b does not exist",
		},

		"no room": one(unschedulable("0/5 nodes are available: 1 node(s) had untolerated taint {a.io/b: }, 3 Insufficient memory, 4 Insufficient cpu"+preemption),
			"Unschedulable|Insufficient cpu|no node fits its pods: Insufficient cpu, Insufficient memory, had untolerated taint {a.io/b: }"),
		"a taint":  one(unschedulable("0/1 nodes are available: 1 node(s) had untolerated taint {gpu: a}."), "Unschedulable|had untolerated taint|no node fits its pods: had untolerated taint {gpu: a}"),
		"no nodes": one(unschedulable("no nodes available to schedule pods"), "Unschedulable|no nodes available to schedule pods|no node fits its pods: no nodes available to schedule pods"),
		"no claim": one(unschedulable(`0/5 nodes are available: persistentvolumeclaim "data" not found`+preemption), "UnboundClaim|data|PersistentVolumeClaim data does not exist"),
		"one of two claims": {
			[]string{
				podOf(ownedBy("w"), twoClaims, unschedulable(unbound)),
				"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: archive}, status: {phase: Bound}}",
				"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-web-0, uid: c}, status: {phase: Pending}}",
				eventAbout("c", "ProvisioningFailed", `storageclass.storage.k8s.io "fast" not found`, 0),
			},
			"UnboundClaim|data|PersistentVolumeClaim data is not bound: StorageClass fast does not exist",
		},
		"claims that cannot be read": {[]string{podOf(ownedBy("w"), twoClaims, unschedulable(unbound))}, "UnboundClaim||a PersistentVolumeClaim is not bound"},
	}
}

func TestWhatAPodShows(t *testing.T) {
	for name, test := range podCases() {
		if got := show(findFor(t, Finding{}, test.objects...)); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}

func TestWhichPodsAreCurrent(t *testing.T) {
	crashing := func(metadata string) string {
		return podOf(metadata, "restartPolicy: Always", backsOffAfter(1, "Error"))
	}
	replicaSet := func(owner, revision string) string {
		annotations := fmt.Sprintf("deployment.kubernetes.io/revision: '%[1]s', rollout.argoproj.io/revision: '%[1]s'", revision)
		return fmt.Sprintf("{apiVersion: apps/v1, kind: ReplicaSet, metadata: {uid: r, %s, annotations: {%s}}, spec: {replicas: 1}}", ownedBy(owner), annotations)
	}
	labelled := func(label string) []string { return []string{crashing(ownedBy("w") + ", labels: {" + label + "}")} }
	const revisions = "status: {currentRevision: old, updateRevision: new}"
	failed := []string{podWith("phase: Failed, " + mainIs("state: "+exited(1, "Error")))}
	for name, test := range map[string]struct {
		workload string
		objects  []string
		want     bool
	}{
		"the new ReplicaSet's":    {workloadOf("Deployment", ""), []string{replicaSet("w", "2"), crashing(ownedBy("r"))}, true},
		"an old ReplicaSet's":     {workloadOf("Deployment", ""), []string{replicaSet("w", "1"), crashing(ownedBy("r"))}, false},
		"another Deployment's":    {workloadOf("Deployment", ""), []string{replicaSet("x", "2"), crashing(ownedBy("r"))}, false},
		"a Rollout's":             {workloadOf("Rollout", ""), []string{replicaSet("w", "2"), crashing(ownedBy("r"))}, true},
		"a custom workload's":     {workloadOf("CloneSet", revisions), labelled("controller-revision-hash: new"), true},
		"an old revision's":       {workloadOf("StatefulSet", revisions), labelled("controller-revision-hash: old"), false},
		"below the partition":     {workloadOf("StatefulSet", revisions+", spec: {updateStrategy: {rollingUpdate: {partition: 1}}}"), labelled("controller-revision-hash: old"), true},
		"updated only on delete":  {workloadOf("DaemonSet", "spec: {updateStrategy: {type: OnDelete}}"), labelled("pod-template-generation: '1'"), true},
		"a DaemonSet's":           {workloadOf("DaemonSet", ""), labelled("pod-template-generation: '2'"), true},
		"an old template's":       {workloadOf("DaemonSet", ""), labelled("pod-template-generation: '1'"), false},
		"before the edit is seen": {workloadOf("StatefulSet", "status: {observedGeneration: 1}"), labelled(""), false},
		"terminating":             {workloadOf("ReplicaSet", ""), []string{crashing(ownedBy("w") + ", deletionTimestamp: " + at(0))}, false},
		"evicted":                 {workloadOf("ReplicaSet", ""), failed, false},
		"a Job's that has failed": {workloadOf("Job", ""), failed, true},
		"a bare pod":              {crashing(""), []string{crashing("")}, true},
		"one that cannot be read": {crashing(""), nil, false},
	} {
		if found := Find(parse(t, test.workload), evidenceOf(t, test.objects...), Finding{}, unredacted); (found.Reason != "") != test.want {
			t.Errorf("%s: got %q", name, show(found))
		}
	}
}

func TestWhyAPodIsRefused(t *testing.T) {
	const forbidden = `pods "web-x7k2p" is forbidden: `
	for message, want := range map[string]string{
		forbidden + "exceeded quota: team, requested: pods=1, used: pods=9, limited: pods=9": "QuotaExceeded|team|ResourceQuota team refuses its pods: they would exceed pods=9",
		forbidden + "failed quota: team: must specify limits.cpu for: main":                  "QuotaExceeded|team|ResourceQuota team refuses its pods: must specify limits.cpu for: main",
		forbidden + `error looking up service account shop/x: serviceaccount "x" not found`:  "MissingConfig|ServiceAccount x|ServiceAccount x does not exist",
		forbidden + `violates PodSecurity "baseline:v1.34": host namespaces`:                 "AdmissionDenied|PodSecurity baseline|PodSecurity baseline refuses its pods: host namespaces",
		forbidden + "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no":      "AdmissionDenied|ValidatingAdmissionPolicy p|ValidatingAdmissionPolicy p refuses its pods: no",
		forbidden + "no PriorityClass with name high was found":                              "AdmissionDenied||the API server refuses its pods: no PriorityClass with name high was found",
		`admission webhook "a.example" denied the request: ` + "\n\nunsigned image":          "AdmissionDenied|webhook a.example|webhook a.example refuses its pods: unsigned image",
		`Internal error occurred: failed calling webhook "a.example": no endpoints`:          "AdmissionDenied|webhook a.example|webhook a.example refuses its pods: no endpoints",
	} {
		for workload, event := range map[string]string{
			workloadOf("Deployment", fmt.Sprintf("status: {conditions: [{type: ReplicaFailure, status: 'True', reason: FailedCreate, message: %q}]}", message)): "",
			workloadOf("StatefulSet", "spec: {replicas: 1}"):               "create Pod web-0 in StatefulSet web failed error: " + message,
			workloadOf("DaemonSet", "status: {desiredNumberScheduled: 1}"): "Error creating: " + message,
			workloadOf("Job", "spec: {parallelism: 1}"):                    "Error creating: " + message,
		} {
			if got := show(Find(parse(t, workload), evidenceOf(t, eventAbout("w", "FailedCreate", event, 0)), Finding{}, unredacted)); got != want {
				t.Errorf("%s:\n got %s\nwant %s", workload, got, want)
			}
		}
	}
}

func TestARefusalIsOverOnceAPodIsCreated(t *testing.T) {
	refused := eventAbout("w", "FailedCreate", "no", 0)
	for fields, objects := range map[string][]string{
		"spec: {replicas: 1}, status: {replicas: 1}": {refused},
		"spec: {replicas: 2}, status: {replicas: 1}": {refused, podOf(ownedBy("w")+", creationTimestamp: "+at(1), "", "")},
	} {
		if got := show(Find(parse(t, workloadOf("StatefulSet", fields)), evidenceOf(t, objects...), Finding{}, unredacted)); got != "" {
			t.Errorf("%s: got %s", fields, got)
		}
	}
}

func TestWhatReplacesAFinding(t *testing.T) {
	pull := func(message string) string { return podWith(waitsWith("ErrImagePull", message)) }
	for name, test := range map[string]struct {
		before   string
		after    []string
		replaced bool
	}{
		"a back-off":             {pull("not found"), []string{podWith(waitsWith("ImagePullBackOff", `Back-off pulling image "web:2"`))}, false},
		"another request ID":     {pull("request 1 failed"), []string{pull("request 2 failed")}, false},
		"another error":          {pull("not found"), []string{pull("unauthorized")}, true},
		"another count of nodes": {podWith(unschedulable("0/2 nodes are available: 2 Insufficient cpu.")), []string{podWith(unschedulable("0/3 nodes are available: 3 Insufficient cpu."))}, false},
		"a second fault":         {podWith(backsOffAfter(1, "Error")), []string{pull("not found"), podWith(backsOffAfter(1, "Error"))}, false},
		"another exit code":      {podWith(backsOffAfter(1, "Error")), []string{podWith(backsOffAfter(2, "Error"))}, true},
		"recovery":               {pull("not found"), nil, true},
	} {
		before := findFor(t, Finding{}, test.before)
		if after := findFor(t, before, test.after...); before.Reason == "" || (after != before) != test.replaced {
			t.Errorf("%s: %q became %q", name, show(before), show(after))
		}
	}
}

func TestEveryReasonIsDescribed(t *testing.T) {
	for _, reason := range precedence {
		if got := Describe(v1alpha1.Cause{Reason: reason, Object: "Job shop/x", Subject: "it"}); !strings.HasPrefix(got, "Job shop/x: ") || !strings.Contains(got[12:], "it") {
			t.Errorf("%s: got %q", reason, got)
		}
	}
}
