package cause

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/util/tree"
)

var (
	quotaLimitPattern     = regexp.MustCompile(`exceeded quota: ([^,]+), requested: .*, limited: (.*)`)
	quotaRulePattern      = regexp.MustCompile(`failed quota: ([^:]+): (.*)`)
	serviceAccountPattern = regexp.MustCompile(`serviceaccount "([^"]+)" not found`)

	// Each of these matches who has refused, and why.
	refuserPatterns = []struct {
		kind    string
		pattern *regexp.Regexp
	}{
		{"webhook", regexp.MustCompile(`(?s)admission webhook "([^"]+)" (denied the request.*)`)},
		{"webhook", regexp.MustCompile(`(?s)failed calling webhook "([^"]+)": (.*)`)},
		{"ValidatingAdmissionPolicy", regexp.MustCompile(`(?s)ValidatingAdmissionPolicy '([^']+)'.*? (denied request.*)`)},
		{"PodSecurity", regexp.MustCompile(`(?s)violates PodSecurity "([^":]+)[^"]*": (.*)`)},
	}
	// preamblePattern matches what controllers and the API server put before the reason. It has the pod's name.
	preamblePattern = regexp.MustCompile(`^(Error creating: |.* failed error: )?(\S+ "[^"]*" is (forbidden|invalid): )?(denied (the )?request:? ?)?`)
)

// examineRefusals finds out why the workload's controller cannot create a pod.
func (s *search) examineRefusals(unready []*unstructured.Unstructured) {
	if health.IsStatusStale(s.workload) {
		return
	}
	if failure := conditionOf(s.workload, "ReplicaFailure"); failure["status"] == "True" && failure["reason"] == eventFailedCreate {
		s.add(s.refusal(tree.String(failure, "message")))
		return
	}
	// An Event stays for an hour after its cause has gone.
	events := s.eventsOf(s.workload, eventFailedCreate)
	createdSince := func(pod *unstructured.Unstructured) bool { return pod.GetCreationTimestamp().After(events[0].lastSeen) }
	if len(events) > 0 && s.lacksPods() && !slices.ContainsFunc(unready, createdSince) {
		s.add(s.refusal(events[0].message))
	}
}

func (s *search) lacksPods() bool {
	spec, status := tree.Object(s.workload.Object, "spec"), tree.Object(s.workload.Object, "status")
	switch {
	case isKind(s.workload, "DaemonSet"):
		return tree.Int(status, "currentNumberScheduled") < tree.Int(status, "desiredNumberScheduled")
	case isKind(s.workload, "Job"):
		wanted := tree.Int(spec, "parallelism")
		if spec["completions"] != nil {
			wanted = min(wanted, tree.Int(spec, "completions")-tree.Int(status, "succeeded"))
		}
		return tree.Int(status, "active") < wanted && tree.Int(status, "failed") == 0
	}
	return tree.Int(status, "replicas") < tree.Int(spec, "replicas")
}

// refusal words the error that a controller got from the API server.
func (s *search) refusal(message string) Finding {
	if match := quotaLimitPattern.FindStringSubmatch(message); match != nil {
		return about(v1alpha1.CauseQuotaExceeded, s.show(match[1]), "they would exceed "+s.show(match[2]))
	}
	if match := quotaRulePattern.FindStringSubmatch(message); match != nil {
		return about(v1alpha1.CauseQuotaExceeded, s.show(match[1]), s.show(match[2]))
	}
	if match := serviceAccountPattern.FindStringSubmatch(message); match != nil {
		return about(v1alpha1.CauseMissingConfig, "ServiceAccount "+s.show(match[1]), "")
	}
	subject, why := "", preamblePattern.ReplaceAllString(message, "")
	for _, refuser := range refuserPatterns {
		if match := refuser.pattern.FindStringSubmatch(message); match != nil {
			subject, why = refuser.kind+" "+s.show(match[1]), match[2]
			break
		}
	}
	// Redaction is stricter after "denied the request", so that goes only afterwards.
	found := about(v1alpha1.CauseAdmissionDenied, subject, strings.TrimSpace(preamblePattern.ReplaceAllString(s.show(why), "")))
	found.volatile = true
	return found
}
