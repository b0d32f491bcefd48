package binding

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

const (
	// reasonDriftRepaired is that of the Event for a repair.
	reasonDriftRepaired = "DriftRepaired"
	// reasonRepeatedDrift warns of a field that has been repaired more than once.
	reasonRepeatedDrift = "RepeatedDrift"

	// repairMemory is how long a repair counts towards a warning.
	repairMemory = time.Hour
	// maxFieldsPerRepair bounds what is said and remembered of one repair.
	maxFieldsPerRepair = 5
)

var plainYAML = regexp.MustCompile(`^[/a-zA-Z][-\w./~]*$`)

// repairLog remembers a binding's recent repairs, to warn of those that repeat.
type repairLog struct {
	entries []repairEntry
	// inherited has the warnings of an earlier process. They last until inheritedUntil, or the binding's next revision.
	inherited         []v1alpha1.Warning
	inheritedRevision string
	inheritedUntil    time.Time
}

// repairEntry is the last repair of one field. It has no pointer if the whole object had been deleted.
type repairEntry struct {
	id      plan.ID
	pointer string
	at      time.Time
	// warning is set from the second repair on.
	warning *v1alpha1.Warning
}

// inherit takes over the warnings in a binding's status, so that a restart does not change it.
func (l *repairLog) inherit(status v1alpha1.StackBindingStatus, now time.Time) {
	l.inherited = slices.DeleteFunc(slices.Clone(status.Warnings), func(warning v1alpha1.Warning) bool { return warning.Reason != reasonRepeatedDrift })
	l.inheritedRevision, l.inheritedUntil = status.Revision, now.Add(repairMemory)
}

// record adds a repair, and returns the type and the message of its Event.
func (l *repairLog) record(repair apply.Repair, p *plan.Plan, now time.Time) (eventType, message string) {
	fields := repair.Fields[:min(len(repair.Fields), maxFieldsPerRepair)]
	eventType, message = corev1.EventTypeNormal, describeRepair(repair, fields)
	if len(fields) == 0 {
		fields = []ownership.Drift{{}}
	}
	advised := false
	for _, field := range fields {
		if field.Pointer == "" && field.Path != "" {
			continue
		}
		entry := repairEntry{id: repair.Node.ID, pointer: field.Pointer, at: now}
		i := slices.IndexFunc(l.entries, func(old repairEntry) bool { return old.id == entry.id && old.pointer == entry.pointer })
		if i < 0 {
			l.entries = append(l.entries, entry)
			continue
		}
		if now.Sub(l.entries[i].at) < repairMemory {
			entry.warning = new(repeatedDriftWarning(repair.Node, field, p))
			if !advised {
				eventType, message, advised = corev1.EventTypeWarning, message+". "+entry.warning.Message, true
			}
		}
		l.entries[i] = entry
	}
	return eventType, message
}

// warnings returns the current warnings, and how long it is until the first of them ends, or zero. It forgets the repairs
// that are old, and those of fields that the plan no longer has a say in.
func (l *repairLog) warnings(p *plan.Plan, revision string, now time.Time) (warnings []v1alpha1.Warning, endsAfter time.Duration) {
	l.entries = slices.DeleteFunc(l.entries, func(entry repairEntry) bool {
		return now.Sub(entry.at) >= repairMemory || !p.IsDesired(entry.id) || !ownership.Enforces(p.Node(entry.id), entry.pointer)
	})
	if revision != l.inheritedRevision || !now.Before(l.inheritedUntil) {
		l.inherited = nil
	}
	add := func(warning v1alpha1.Warning, until time.Time) {
		warnings = append(warnings, warning)
		endsAfter = min(cmp.Or(endsAfter, repairMemory), until.Sub(now))
	}
	for _, warning := range l.inherited {
		add(warning, l.inheritedUntil)
	}
	for _, entry := range l.entries {
		if entry.warning != nil {
			add(*entry.warning, entry.at.Add(repairMemory))
		}
	}
	return warnings, endsAfter
}

func describeRepair(repair apply.Repair, fields []ownership.Drift) string {
	if len(fields) == 0 {
		return fmt.Sprintf("Created %s again, which someone had deleted", repair.Node.ID)
	}
	changes := make([]string, len(fields))
	for i, field := range fields {
		// The API server records who sets a field, but not who removes one.
		changes[i] = field.Path + " was removed"
		if field.Manager != "" {
			changes[i] = field.Path + " was set by " + field.Manager
		}
	}
	if more := len(repair.Fields) - len(fields); more > 0 {
		changes = append(changes, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("Repaired %s: %s", repair.Node.ID, strings.Join(changes, ", "))
}

// repeatedDriftWarning has the entry to paste early, because a warning is cut at its end.
func repeatedDriftWarning(node *plan.Node, field ownership.Drift, p *plan.Plan) v1alpha1.Warning {
	warning := v1alpha1.Warning{Reason: reasonRepeatedDrift, Member: node.Member}
	if field.Pointer == "" {
		warning.Message = fmt.Sprintf("%s keeps being deleted, and created again. Stop what deletes it, or remove it from the stack", node.ID)
		return warning
	}
	entry, subject := "path: "+yamlString(field.Pointer), " of "+node.ID.String()
	if slices.ContainsFunc(p.Members, func(member *plan.Member) bool { return member.Name == node.Member && len(member.Nodes) > 1 }) {
		entry, subject = fmt.Sprintf("%s, target: {kind: %s, name: %s}", entry, node.ID.Kind, yamlString(node.ID.Name)), ""
	}
	warning.Message = fmt.Sprintf("To stop reverting %s, add ignoreFields: [{%s}]. It keeps changing that field%s", cmp.Or(field.Manager, "another writer"), entry, subject)
	return warning
}

func yamlString(value string) string {
	isKeyword := slices.Contains([]string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}, value)
	if plainYAML.MatchString(value) && !isKeyword {
		return value
	}
	return strconv.Quote(value)
}

// reportRepairs records an Event on the stack for each repair.
func (s *bindingSync) reportRepairs(repairs []apply.Repair, p *plan.Plan) {
	for _, repair := range repairs {
		eventType, message := s.state.repairs.record(repair, p, s.controller.options.Timers.Clock.Now())
		message = text.Line(s.binding.Spec.Cluster + ": " + message)
		stack := &corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.StackKind, Namespace: s.binding.Namespace, Name: s.binding.Spec.Stack, UID: s.stack.UID,
		}
		// The recorder counts Events that differ only in their message as repeats, and shows just the first.
		related := &corev1.ObjectReference{
			APIVersion: stack.APIVersion, Kind: "StackBinding", Namespace: stack.Namespace, Name: s.binding.Name, FieldPath: text.Hash([]byte(message)),
		}
		s.controller.options.Recorder.Eventf(stack, related, eventType, reasonDriftRepaired, "Repair", "%s", message)
	}
}

// repairWarnings also has the binding synced again when one of them ends.
func (s *bindingSync) repairWarnings(p *plan.Plan) []v1alpha1.Warning {
	var revision string
	if assignment := s.binding.Spec.Assignment; assignment != nil {
		revision = assignment.Revision
	}
	warnings, endsAfter := s.state.repairs.warnings(p, revision, s.controller.options.Timers.Clock.Now())
	s.request.RetryAfter(endsAfter)
	return warnings
}
