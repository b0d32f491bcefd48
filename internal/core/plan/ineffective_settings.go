package plan

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
)

// These are the reasons of the warnings about settings that apply to none of a stack's objects.
const (
	ReasonOverrideMatchesNoObject     = "OverrideMatchesNoObject"
	ReasonOverrideIsEmpty             = "OverrideIsEmpty"
	ReasonImagesMatchNoContainer      = "ImagesMatchNoContainer"
	ReasonIgnoreFieldsMatchesNoObject = "IgnoreFieldsMatchesNoObject"
	ReasonMergeListsMatchesNoList     = "MergeListsMatchesNoList"
	ReasonSelectorMatchesNoObject     = "SelectorMatchesNoObject"
	ReasonHealthCheckMatchesNoObject  = "HealthCheckMatchesNoObject"
)

// ineffectiveSettingWarnings returns a warning for each setting that certainly does nothing. In doubt it is silent.
func (r *Revision) ineffectiveSettingWarnings() []v1alpha1.Warning {
	warnings := r.healthCheckWarnings()
	warnings = append(warnings, overrideWarnings("", "spec.overrides", nil, r.stored.Overrides, r.members)...)
	for i, member := range r.members {
		warnings = append(warnings, overrideWarnings(member.Name, "overrides", r.stored.Overrides, member.Overrides, r.members[i:i+1])...)
		warnings = append(warnings, member.fieldSettingWarnings()...)
	}
	return append(warnings, r.unreplacedValueWarnings()...)
}

// EmptySelectorWarnings names the selectors that match nothing. They are not among Warnings, because they are true only
// of a revision that was compiled with the hub's objects.
func (r *Revision) EmptySelectorWarnings() (warnings []v1alpha1.Warning) {
	for _, member := range r.members {
		if selector := member.Selector; selector != nil && len(member.storedMember.Objects) == 0 {
			warnings = append(warnings, v1alpha1.Warning{Reason: ReasonSelectorMatchesNoObject, Member: member.Name, Message: fmt.Sprintf(
				"selector matches no object: no %s in the hub's namespace %s has the labels %s",
				selector.Kind, r.stored.Namespace, metav1.FormatLabelSelector(&selector.LabelSelector))})
		}
	}
	return warnings
}

// mayGain reports whether a member's source may have an object that the revision lacks. A selector's objects come
// and go, a chart's differ between clusters, and a command compiles a stack without the sources that it was not given.
func (m *compiledMember) mayGain(target v1alpha1.Target) bool {
	switch {
	case m.Selector != nil:
		return target.Kind == "" || target.Kind == m.Selector.Kind
	case m.Chart != nil:
		return true
	case len(m.contents) > 0:
		return false
	case m.Ref != nil:
		return (target.Kind == "" || target.Kind == m.Ref.Kind) && (target.Name == "" || target.Name == m.Ref.Name)
	}
	return m.Bundle != nil || m.Artifact != nil
}

// objectsMatching returns the objects of some members that a target selects, and whether there may be more.
func objectsMatching(target *v1alpha1.Target, members []*compiledMember) (objects []Content, mayBeMore bool) {
	if target == nil {
		target = &v1alpha1.Target{}
	}
	for _, member := range members {
		mayBeMore = mayBeMore || member.mayGain(*target)
		for _, content := range slices.Concat(member.contents, member.leftOut) {
			if (target.Kind == "" || target.Kind == content.Object.GetKind()) && (target.Name == "" || target.Name == content.Object.GetName()) {
				objects = append(objects, content)
			}
		}
	}
	return objects, mayBeMore
}

func describeTarget(target *v1alpha1.Target) string {
	switch {
	case target.Name == "":
		return "of kind " + target.Kind
	case target.Kind == "":
		return "named " + target.Name
	}
	return "of kind " + target.Kind + " named " + target.Name
}

// overrideWarnings checks the overrides of a member, or of the stack. earlier has those that are applied before them.
func overrideWarnings(member, field string, earlier, overrides []v1alpha1.Override, members []*compiledMember) (warnings []v1alpha1.Warning) {
	for i, override := range overrides {
		warn := func(reason, message string) {
			warnings = append(warnings, v1alpha1.Warning{Reason: reason, Member: member, Message: fmt.Sprintf("%s[%d] %s", field, i, message)})
		}
		if len(override.ClusterOverrides)+len(override.Images) == 0 && override.Values == nil {
			warn(ReasonOverrideIsEmpty, "has no effect, because it has neither clusterOverrides nor images")
			continue
		}
		if override.Target == nil && len(override.Images) == 0 {
			continue
		}
		switch objects, mayBeMore := objectsMatching(override.Target, members); {
		case mayBeMore:
		case len(objects) == 0 && override.Target != nil:
			warn(ReasonOverrideMatchesNoObject, "matches no object: there is none "+describeTarget(override.Target))
		case len(override.Images) > 0 && !mayRewrite(override, objects, slices.Concat(earlier, overrides[:i])):
			var prefixes []string
			for _, rewrite := range override.Images {
				prefixes = append(prefixes, rewrite.From)
			}
			warn(ReasonImagesMatchNoContainer, "rewrites no image: as the manifests spell them, none starts with "+text.List(prefixes))
		}
	}
	return warnings
}

// mayRewrite reports whether any of an override's images entries may match. One is enough, because a list of mirrors
// usually has registries that a stack does not use.
func mayRewrite(override v1alpha1.Override, objects []Content, earlier []v1alpha1.Override) bool {
	return slices.ContainsFunc(override.Images, func(rewrite v1alpha1.ImageRewrite) bool {
		hasImage := func(content Content) bool {
			return slices.ContainsFunc(containersOf(podSpecOf(content.Object.Object)), func(container tree.Map) bool {
				return strings.HasPrefix(tree.String(container, "image"), rewrite.From)
			})
		}
		patchesIn := func(patch v1alpha1.Patch) bool {
			return patch.Value != nil && bytes.Contains(patch.Value.Raw, []byte(rewrite.From))
		}
		rewritesTo := func(other v1alpha1.ImageRewrite) bool {
			return strings.HasPrefix(other.To, rewrite.From) || strings.HasPrefix(rewrite.From, other.To)
		}
		setsImage := func(other v1alpha1.Override) bool {
			return slices.ContainsFunc(other.ClusterOverrides, patchesIn) || slices.ContainsFunc(other.Images, rewritesTo)
		}
		return slices.ContainsFunc(objects, hasImage) || slices.ContainsFunc(override.ClusterOverrides, patchesIn) || slices.ContainsFunc(earlier, setsImage)
	})
}

// fieldSettingWarnings does not check the path of an ignored field, which is often one that the manifest leaves out.
func (m *compiledMember) fieldSettingWarnings() (warnings []v1alpha1.Warning) {
	for i, field := range m.IgnoreFields {
		if field.Target == nil {
			continue
		}
		if objects, mayBeMore := objectsMatching(field.Target, []*compiledMember{m}); len(objects) == 0 && !mayBeMore {
			message := fmt.Sprintf("ignoreFields[%d] matches no object: there is none %s", i, describeTarget(field.Target))
			warnings = append(warnings, v1alpha1.Warning{Reason: ReasonIgnoreFieldsMatchesNoObject, Member: m.Name, Message: message})
		}
	}
	isPatched := slices.ContainsFunc(m.overrides, func(override override) bool { return len(override.patches) > 0 })
	if isPatched || m.mayGain(v1alpha1.Target{}) {
		return warnings
	}
	for i, list := range m.MergeLists {
		if !slices.ContainsFunc(m.contents, func(content Content) bool { return tree.ParsePointer(list.Path).In(content.Object.Object, nil) != nil }) {
			message := fmt.Sprintf("mergeLists[%d] matches no list: no object has the field %s", i, list.Path)
			warnings = append(warnings, v1alpha1.Warning{Reason: ReasonMergeListsMatchesNoList, Member: m.Name, Message: message})
		}
	}
	return warnings
}

func (r *Revision) healthCheckWarnings() (warnings []v1alpha1.Warning) {
	for i, check := range r.stored.HealthChecks {
		shadowing := slices.IndexFunc(r.stored.HealthChecks[:i], func(earlier v1alpha1.HealthCheck) bool {
			return earlier.Kind == check.Kind && (earlier.APIVersion == "" || earlier.APIVersion == check.APIVersion)
		})
		objects, mayBeMore := objectsMatching(&v1alpha1.Target{Kind: check.Kind}, r.members)
		hasVersion := func(content Content) bool {
			return check.APIVersion == "" || check.APIVersion == content.Object.GetAPIVersion()
		}
		var cause string
		switch {
		case shadowing >= 0:
			cause = fmt.Sprintf("only the first check for an object is used, and healthChecks[%d] is also for kind %s", shadowing, check.Kind)
		case mayBeMore, slices.ContainsFunc(objects, hasVersion):
			continue
		case len(objects) == 0:
			cause = "there is none of kind " + check.Kind
		default:
			cause = fmt.Sprintf("%s has the apiVersion %s, not %s", IDOf(objects[0].Object), objects[0].Object.GetAPIVersion(), check.APIVersion)
		}
		warnings = append(warnings, v1alpha1.Warning{Reason: ReasonHealthCheckMatchesNoObject, Message: fmt.Sprintf("healthChecks[%d] matches no object: %s", i, cause)})
	}
	return warnings
}
