package cause

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

var (
	missingClaimPattern = regexp.MustCompile(`persistentvolumeclaim "([^"]+)" not found`)
	missingClassPattern = regexp.MustCompile(`storageclass\.storage\.k8s\.io "([^"]+)" not found`)
	// objectionsPattern matches the scheduler's first sentence. Those after it are about preemption.
	objectionsPattern = regexp.MustCompile(`^(?:0/\d+ nodes are available: )?(.*?)(?:\. |\.?$)`)
	nodeCountPattern  = regexp.MustCompile(`(?:^|, )\d+ (?:node\(s\) )?`)
)

// routineObjections are true of some nodes in most clusters, such as those of the control plane.
var routineObjections = []string{"didn't match Pod's node affinity", "had untolerated taint", "were unschedulable", "didn't satisfy plugin"}

func (s *search) examineUnschedulable(pod *unstructured.Unstructured, message string) {
	if match := missingClaimPattern.FindStringSubmatch(message); match != nil {
		found := about(v1alpha1.CauseUnboundClaim, s.show(match[1]), "")
		found.Summary = claimName(found.Subject) + " does not exist"
		s.add(found)
		return
	}
	if strings.Contains(message, "unbound immediate PersistentVolumeClaims") {
		s.examineClaims(pod)
		return
	}
	var objections []string
	if match := objectionsPattern.FindStringSubmatch(message); match != nil {
		objections = slices.DeleteFunc(nodeCountPattern.Split(match[1], -1), func(objection string) bool { return objection == "" })
	}
	rank := func(objection string) int {
		return slices.IndexFunc(routineObjections, func(routine string) bool { return strings.HasPrefix(objection, routine) })
	}
	slices.SortFunc(objections, func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a, b)) })
	found := about(v1alpha1.CauseUnschedulable, "", "")
	if len(objections) > 0 {
		// A taint differs from cluster to cluster, and may name a node.
		subject, _, _ := strings.Cut(objections[0], " {")
		found.Subject, found.Detail = s.show(subject), s.show(strings.Join(objections, ", "))
	}
	s.add(found)
}

// examineClaims finds the claim that the scheduler means, since its message names none.
func (s *search) examineClaims(pod *unstructured.Unstructured) {
	// subjects is by the name of the claim. A name that is made from the pod's has a subject that is not.
	subjects := map[string]string{}
	for _, volume := range tree.Objects(pod.Object, "spec", "volumes") {
		name, claim := tree.String(volume, "name"), tree.String(volume, "persistentVolumeClaim", "claimName")
		switch {
		case volume["ephemeral"] != nil:
			subjects[pod.GetName()+"-"+name] = name
		case claim == name+"-"+pod.GetName():
			subjects[claim] = name
		case claim != "":
			subjects[claim] = claim
		}
	}
	before := len(s.found)
	for name, subject := range subjects {
		if claim := s.claims[name]; claim != nil {
			s.add(about(v1alpha1.CauseUnboundClaim, s.show(subject), s.whyUnbound(claim)))
		} else if len(subjects) == 1 {
			s.add(about(v1alpha1.CauseUnboundClaim, s.show(subject), ""))
		}
	}
	if len(s.found) == before {
		s.add(about(v1alpha1.CauseUnboundClaim, "", ""))
	}
}

func (s *search) whyUnbound(claim *unstructured.Unstructured) string {
	events := s.eventsOf(claim, eventProvisioningFailed)
	if len(events) == 0 {
		return ""
	}
	if match := missingClassPattern.FindStringSubmatch(events[0].message); match != nil {
		return "StorageClass " + s.show(match[1]) + " does not exist"
	}
	return "its volume cannot be provisioned"
}

func claimName(name string) string {
	if name == "" {
		return "a " + claimKind
	}
	return claimKind + " " + name
}
