// Package cause says why a workload is not ready, from its current pods and their Events. It changes no verdict, does
// no I/O and reads no clock.
//
// A finding is made to be written to a status. It has no pod name, count or time, and so stays the same while a pod
// restarts or backs off. It never quotes a container, a probe or a volume driver, whose output may have the value of
// a Secret that FedStack does not know, and so could not redact.
package cause

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
)

// maxTextBytes bounds each name or quotation, so that a finding leaves room in a status message for what leads to it.
const maxTextBytes = 200

// Finding is one reason why a workload is not ready. The zero value means that none is known.
type Finding struct {
	Reason  v1alpha1.CauseReason
	Subject string
	// Summary is a clause, such as "cannot pull image nginx:1". Detail follows it, and may be empty.
	Summary, Detail string
	// Restarting is true if a container starts again and again, so that the count of ready pods keeps changing.
	Restarting bool

	// volatile is true if the detail may be worded differently at each attempt.
	volatile bool
}

// String returns the finding as a clause.
func (f Finding) String() string {
	if f.Detail == "" {
		return f.Summary
	}
	return f.Summary + ": " + f.Detail
}

// precedence orders the faults of one workload. Those that a new revision brings come before those of the cluster, which
// often follow from them: pods that never get ready use up the room of the next.
var precedence = []v1alpha1.CauseReason{
	v1alpha1.CauseImagePull, v1alpha1.CauseMissingConfig, v1alpha1.CauseContainerConfig, v1alpha1.CauseOutOfMemory, v1alpha1.CauseCrash,
	v1alpha1.CauseProbeFailed, v1alpha1.CauseUnboundClaim, v1alpha1.CauseVolumeMount, v1alpha1.CauseUnschedulable,
	v1alpha1.CauseQuotaExceeded, v1alpha1.CauseAdmissionDenied,
}

// Find returns why a workload is not ready. previous is the last finding for the same spec, and is preferred for as long
// as it holds. redact removes the workload's sensitive values from a name or a quotation.
func Find(workload *unstructured.Unstructured, evidence Evidence, previous Finding, redact func(string) string) Finding {
	s := search{Evidence: evidence, workload: workload, redact: redact, shown: map[string]string{}}
	pods := s.currentPods()
	for _, pod := range pods {
		s.examinePod(pod)
	}
	s.examineRefusals(pods)
	if len(s.found) == 0 {
		return Finding{}
	}
	slices.SortFunc(s.found, func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(slices.Index(precedence, a.Reason), slices.Index(precedence, b.Reason)),
			strings.Compare(a.Summary, b.Summary), strings.Compare(b.Detail, a.Detail), strings.Compare(a.Subject, b.Subject))
	})
	if slices.ContainsFunc(s.found, previous.standsFor) {
		return previous
	}
	sameFault := slices.IndexFunc(s.found, func(found Finding) bool { return found.Summary == previous.Summary })
	return s.found[max(sameFault, 0)]
}

// standsFor reports whether a newer finding says nothing that would be worth a write.
func (f Finding) standsFor(newer Finding) bool {
	// Before Kubernetes 1.32, the back-off after a failed pull does not say why it failed.
	isBackOff := newer.Reason == v1alpha1.CauseImagePull && newer.Detail == ""
	return f.Summary == newer.Summary && (f.Detail == newer.Detail || f.volatile && newer.volatile || isBackOff)
}

// search is the working state of one call to Find.
type search struct {
	Evidence
	workload *unstructured.Unstructured
	redact   func(string) string
	// shown saves redacting the same text for each pod.
	shown map[string]string
	found []Finding
}

func (s *search) add(found Finding) { s.found = append(s.found, found) }

// show must be called on all text that comes from the cluster.
func (s *search) show(foreign string) string {
	shown, known := s.shown[foreign]
	if !known {
		if shown = text.Line(s.redact(foreign)); len(shown) > maxTextBytes {
			shown = strings.ToValidUTF8(shown[:maxTextBytes], "") + "…"
		}
		s.shown[foreign] = shown
	}
	return shown
}

// phrase stands for the messages that have any of its signs.
type phrase struct {
	says  string
	signs []string
}

// paraphrase returns the first phrase that stands for a message, or "".
func paraphrase(message string, phrases []phrase) string {
	message = strings.ToLower(message)
	for _, candidate := range phrases {
		if slices.ContainsFunc(candidate.signs, func(sign string) bool { return strings.Contains(message, sign) }) {
			return candidate.says
		}
	}
	return ""
}

// Describe words a cause that a status has, with its object but without the details of its message. It is empty if the
// reason is.
func Describe(cause v1alpha1.Cause) string {
	switch summary := summarize(cause.Reason, cause.Subject); {
	case summary == "":
		return ""
	case strings.HasPrefix(cause.Object, claimKind+" "):
		return cause.Object + " is not bound"
	default:
		return cause.Object + ": " + summary
	}
}

func summarize(reason v1alpha1.CauseReason, subject string) string {
	switch reason {
	case v1alpha1.CauseImagePull:
		return "cannot pull image " + subject
	case v1alpha1.CauseCrash:
		return "container " + subject + " crashes"
	case v1alpha1.CauseOutOfMemory:
		return "container " + subject + " runs out of memory"
	case v1alpha1.CauseUnschedulable:
		return strings.TrimSuffix("no node fits its pods: "+subject, ": ")
	case v1alpha1.CauseMissingConfig:
		return subject + " does not exist"
	case v1alpha1.CauseUnboundClaim:
		return claimName(subject) + " is not bound"
	case v1alpha1.CauseQuotaExceeded:
		return "ResourceQuota " + subject + " refuses its pods"
	case v1alpha1.CauseAdmissionDenied:
		return cmp.Or(subject, "the API server") + " refuses its pods"
	case v1alpha1.CauseProbeFailed:
		return "container " + subject + " fails a probe"
	case v1alpha1.CauseVolumeMount:
		return strings.TrimSpace("cannot mount volume " + subject)
	case v1alpha1.CauseContainerConfig:
		return "container " + subject + " cannot be created"
	}
	return ""
}

// about returns a finding that has the usual summary for its reason. The subject must have been through show.
func about(reason v1alpha1.CauseReason, subject, detail string) Finding {
	return Finding{Reason: reason, Subject: subject, Summary: summarize(reason, subject), Detail: detail}
}
