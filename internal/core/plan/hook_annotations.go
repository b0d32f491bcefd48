package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/util/tree"
)

const (
	helmHookAnnotation         = "helm.sh/hook"
	helmWeightAnnotation       = "helm.sh/hook-weight"
	helmDeletePolicyAnnotation = "helm.sh/hook-delete-policy"
	argoHookAnnotation         = "argocd.argoproj.io/hook"
	argoDeletePolicyAnnotation = "argocd.argoproj.io/hook-delete-policy"
)

var (
	helmEvents = []HookEvent{PreInstall, PostInstall, PreUpgrade, PostUpgrade, PreRollback, PostRollback, HelmPreDelete, HelmPostDelete}
	argoEvents = []HookEvent{PreSync, Sync, PostSync, ArgoPreDelete, ArgoPostDelete}
	// neverRun has the values that the tools define, but for which a stack has no event.
	neverRun = []HookEvent{"test", "test-success", "test-failure", "Skip", "SyncFail"}
)

// hookAnnotations is the parsed form of an object's hook annotations.
type hookAnnotations struct {
	// hook is nil if the object has no event at which it could run.
	hook *Hook
	// ignored has the entries of neverRun that the object lists.
	ignored []HookEvent
	// unknown names the annotations that have a value that their tool does not define.
	unknown []string
	// hasDeletePolicy is true if the hook names any.
	hasDeletePolicy bool
}

// isHook reports whether the object's tool would keep it apart from the ordinary objects.
func (a hookAnnotations) isHook() bool { return a.hook != nil || len(a.ignored)+len(a.unknown) > 0 }

// parseHookAnnotations reads the annotations of both tools. Where an object has both, Argo CD's wins.
func parseHookAnnotations(object *unstructured.Unstructured) (parsed hookAnnotations) {
	annotations := tree.Object(object.Object, "metadata", "annotations")
	either := func(argo, helm string) (key, value string) {
		if value := strings.TrimSpace(tree.String(annotations, argo)); value != "" {
			return argo, value
		}
		return helm, strings.TrimSpace(tree.String(annotations, helm))
	}
	key, value := either(argoHookAnnotation, helmHookAnnotation)
	// Helm 2 installed these before all else, which the inferred order does too.
	if value == "" || strings.Contains(value, "crd-install") {
		return parsed
	}
	hook, events := &Hook{Argo: key == argoHookAnnotation}, helmEvents
	if hook.Argo {
		events = argoEvents
	}
	for _, entry := range splitList(value) {
		isEntry := func(event HookEvent) bool { return strings.EqualFold(string(event), entry) }
		if i := slices.IndexFunc(events, isEntry); i >= 0 {
			hook.Events = appendUnique(hook.Events, events[i])
		} else if i := slices.IndexFunc(neverRun, isEntry); i >= 0 {
			parsed.ignored = appendUnique(parsed.ignored, neverRun[i])
		} else {
			parsed.unknown = appendUnique(parsed.unknown, key)
		}
	}
	if len(hook.Events) == 0 {
		return parsed
	}
	parsed.hook = hook

	var err error
	key, value = either(waveAnnotation, helmWeightAnnotation)
	if hook.Weight, err = strconv.Atoi(cmp.Or(value, "0")); err != nil {
		hook.Weight, parsed.unknown = 0, append(parsed.unknown, key)
	}
	key, value = either(argoDeletePolicyAnnotation, helmDeletePolicyAnnotation)
	parsed.hasDeletePolicy = value != ""
	if !hook.setDeletePolicies(value) {
		parsed.unknown = append(parsed.unknown, key)
	}
	hook.Replace = hook.Replace || RunsToCompletion(IDOf(object).GroupKind) || object.GetName() == ""
	return parsed
}

// setDeletePolicies reports whether all entries of the list are known. The tools' values differ only in spelling.
func (h *Hook) setDeletePolicies(list string) (known bool) {
	policies := map[string]*bool{"beforehookcreation": &h.Replace, "hooksucceeded": &h.DeleteOnSuccess, "hookfailed": &h.DeleteOnFailure}
	known = true
	for _, entry := range splitList(list) {
		if policy := policies[strings.ToLower(strings.ReplaceAll(entry, "-", ""))]; policy != nil {
			*policy = true
		} else {
			known = false
		}
	}
	return known
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
