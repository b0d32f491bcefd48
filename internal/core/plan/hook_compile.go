package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
)

// The reasons of the warnings about hooks.
const (
	// ReasonHookLeftOut is for an object whose hook annotation names no event that a stack has.
	ReasonHookLeftOut = "HookLeftOut"
	// ReasonDeleteHookSkipped is for a delete hook whose member does not have deleteHooks: Run.
	ReasonDeleteHookSkipped = "DeleteHookSkipped"
	// ReasonInvalidHookAnnotation is for a value that the annotation's tool does not define.
	ReasonInvalidHookAnnotation = "InvalidHookAnnotation"
	// ReasonDependsOnIgnored is for a dependsOn entry that contradicts the order of hooks.
	ReasonDependsOnIgnored = "DependsOnIgnored"
)

const generatedSuffixLength = 5

// withGeneratedName names a hook that has only metadata.generateName, and returns any other object as it is. The
// inventory needs the name before the object exists, so it is made from the content and a seed.
func withGeneratedName(encoded json.RawMessage, seed func(contentHash string) string) json.RawMessage {
	object := &unstructured.Unstructured{}
	// Most objects are not worth decoding twice.
	if !bytes.Contains(encoded, []byte(`"generateName"`)) || utiljson.Unmarshal(encoded, &object.Object) != nil {
		return encoded
	}
	prefix := object.GetGenerateName()
	if object.GetName() != "" || prefix == "" || !parseHookAnnotations(object).isHook() {
		return encoded
	}
	prefix = prefix[:min(len(prefix), validation.DNS1123LabelMaxLength-generatedSuffixLength)]
	object.SetName(prefix + text.Hash([]byte(seed(text.Hash(encoded))))[:generatedSuffixLength])
	named, _ := json.Marshal(object.Object) //nolint:errchkjson // It was decoded from JSON.
	return named
}

// generatedNameSeeds returns the seeds for one revision. They tell stacks apart, and equal hooks within a stack.
func (r *Revision) generatedNameSeeds() func(contentHash string) string {
	seen := map[string]int{}
	return func(contentHash string) string {
		seen[contentHash]++
		return fmt.Sprint(r.Stack(), contentHash, seen[contentHash])
	}
}

// compileHook sets the Hook of one of a member's objects. It returns false if the object is to be left out.
func (r *Revision) compileHook(member *compiledMember, content *Content) (included bool) {
	parsed := parseHookAnnotations(content.Object)
	if !parsed.isHook() {
		return true
	}
	id := IDOf(content.Object)
	warn := func(reason, problem string) {
		r.warnings = append(r.warnings, v1alpha1.Warning{Reason: reason, Member: member.Name, Message: id.String() + " " + problem})
	}
	for _, key := range parsed.unknown {
		warn(ReasonInvalidHookAnnotation, "has an unknown value in its annotation "+key+", which is ignored")
	}
	hook := parsed.hook
	if hook == nil {
		warn(ReasonHookLeftOut, "is left out: "+neverRunDetail(parsed.ignored))
		return false
	}
	// That is Helm's default, which a chart's hooks may rely on to change an immutable field.
	if member.Chart != nil && !hook.Argo && !parsed.hasDeletePolicy {
		hook.Replace = true
	}
	if !member.runsDeleteHooks() && slices.ContainsFunc(hook.Events, HookEvent.isDelete) {
		warn(ReasonDeleteHookSkipped, skippedDeleteHookDetail)
		hook.Events = slices.DeleteFunc(hook.Events, HookEvent.isDelete)
	}
	// Hooks may need these, and no delete policy applies to them, so they are ordinary objects.
	if len(hook.Events) > 0 && !isFoundation(id) {
		content.Hook = hook
	}
	return len(hook.Events) > 0
}

const skippedDeleteHookDetail = "is a delete hook that will not run: to run it, set deleteHooks: Run on its member"

func neverRunDetail(ignored []HookEvent) string {
	if len(ignored) == 0 {
		return "its hook annotation names no known event"
	}
	return string(ignored[0]) + " hooks are never run"
}

func isFoundation(id ID) bool { return id.GroupKind == NamespaceKind || id.GroupKind == CRDKind }

// hookPosition is when an object is applied in one operation.
type hookPosition struct {
	phase int
	// content has no Hook for an object of the main phase, whose order hooks do not change.
	content Content
}

func (a hookPosition) before(b hookPosition) bool {
	if a.phase != b.phase || a.content.Hook == nil || b.content.Hook == nil {
		return a.phase < b.phase
	}
	return compareHooks(a.content, b.content) < 0
}

// hookSpan has the first and the last position of a member's objects.
type hookSpan struct{ first, last hookPosition }

// span returns nil if the operation applies none of the member's objects, or only those that precede all hooks.
func (m *compiledMember) span(operation Operation) (span *hookSpan) {
	for _, content := range m.contents {
		for index, phase := range Phases {
			position := hookPosition{phase: index}
			switch {
			case content.Hook == nil && (phase != PhaseMain || isFoundation(IDOf(content.Object))):
				continue
			case content.Hook != nil && content.Hook.EventIn(operation, phase) == "":
				continue
			case phase != PhaseMain:
				position.content = content
			}
			switch {
			case span == nil:
				span = &hookSpan{first: position, last: position}
			case position.before(span.first):
				span.first = position
			case span.last.before(position):
				span.last = position
			}
		}
	}
	return span
}

// warnOfIgnoredDependsOn adds a warning for each dependsOn entry that the order of hooks overrules. Charts and artifacts
// have an order of their own, so only that of the stack's own group can.
func (r *Revision) warnOfIgnoredDependsOn() {
	if !r.ownGroupHasHooks() {
		return
	}
	var spansByOperation []map[string]*hookSpan
	for _, operation := range []Operation{Install, Upgrade, Rollback} {
		spans := make(map[string]*hookSpan, len(r.members))
		for _, member := range r.members {
			if member.hookGroup() == OwnHookGroup {
				spans[member.Name] = member.span(operation)
			}
		}
		spansByOperation = append(spansByOperation, spans)
	}
	for _, member := range r.members {
		for _, target := range member.DependsOn {
			problem := "is ignored where it contradicts the order of hooks, which puts objects of this member first"
			contradicted := func(spans map[string]*hookSpan) bool {
				return spans[member.Name] != nil && spans[target] != nil && spans[member.Name].first.before(spans[target].last)
			}
			if member.hookGroup() != OwnHookGroup {
				problem = "does not wait for those of its hooks that follow a member which depends on this one"
				contradicted = func(spans map[string]*hookSpan) bool { return r.hooksFollowDependent(spans, member.Name, target) }
			}
			if slices.ContainsFunc(spansByOperation, contradicted) {
				message := fmt.Sprintf("dependsOn %s %s", target, problem)
				r.warnings = append(r.warnings, v1alpha1.Warning{Reason: ReasonDependsOnIgnored, Member: member.Name, Message: message})
			}
		}
	}
}

// hooksFollowDependent reports whether a hook of a target has to wait for something that depends on a member.
func (r *Revision) hooksFollowDependent(spans map[string]*hookSpan, name, target string) bool {
	if spans[target] == nil || spans[target].last.content.Hook == nil {
		return false
	}
	last, seen := spans[target].last, sets.New(name)
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		for _, dependent := range r.members {
			if seen.Has(dependent.Name) || !slices.Contains(dependent.DependsOn, queue[0]) {
				continue
			}
			if span := spans[dependent.Name]; span != nil && (Phases[last.phase] != PhasePre || span.first.before(last)) {
				return true
			}
			seen.Insert(dependent.Name)
			queue = append(queue, dependent.Name)
		}
	}
	return false
}
