package create

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

const maxNameLength = validation.DNS1123LabelMaxLength

var (
	nonAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)
	// generatedBundleName matches what follows the stack's name.
	generatedBundleName = regexp.MustCompile(`^[-a-z0-9]+\.bundle-\d+(-[0-9a-f]+)?$`)
)

// namingSchemes are the ways to name an object's member, from the shortest to the one that is always unique.
var namingSchemes = []func(plan.ID) string{
	func(id plan.ID) string { return MemberName(id.Kind, id.Name) },
	func(id plan.ID) string { return dnsLabel(id.Kind, id.Namespace, id.Name) },
	func(id plan.ID) string { return dnsLabel(id.Kind, id.Name, text.Hash([]byte(id.Key()))) },
}

// MemberName returns the name that an object's member gets unless another object would get it too.
func MemberName(kind, name string) string { return dnsLabel(kind, name) }

// dnsLabel joins words into a valid DNS label.
func dnsLabel(words ...string) string {
	label := nonAlphanumeric.ReplaceAllString(strings.ToLower(strings.Join(words, "-")), "-")
	return text.Fit(strings.Trim(label, "-"), maxNameLength)
}

// memberNames returns, by ID, the shortest member name for each object that is unique and not reserved.
func memberNames(objects []*inputObject, reserved sets.Set[string]) map[plan.ID]string {
	unnamed := map[plan.ID]plan.ID{}
	for _, object := range objects {
		if _, listed := unnamed[object.id]; !listed {
			unnamed[object.id] = object.writtenID
		}
	}
	names, taken := map[plan.ID]string{}, reserved.Clone()
	for _, nameOf := range namingSchemes {
		candidates := map[string][]plan.ID{}
		for id, writtenID := range unnamed {
			candidates[nameOf(writtenID)] = append(candidates[nameOf(writtenID)], id)
		}
		for name, ids := range candidates {
			if len(ids) == 1 && !taken.Has(name) {
				names[ids[0]] = name
				taken.Insert(name)
				delete(unnamed, ids[0])
			}
		}
	}
	return names
}

// sharedMemberName contains a dot, so it cannot collide with the name of a member that has one object.
func sharedMemberName(class objectClass) string {
	name := class.phase.String() + ".manifests"
	if class.isSecret {
		name = class.phase.String() + ".secrets"
	}
	if class.keep {
		name += ".kept"
	}
	return name
}

func isSharedMemberName(name string) bool {
	name = strings.TrimSuffix(name, ".kept")
	return strings.HasSuffix(name, ".manifests") || strings.HasSuffix(name, ".secrets")
}

// hasGeneratedBundle reports whether a member has a bundle that Wrap has named, perhaps while the member had another name.
func hasGeneratedBundle(stack string, member *v1alpha1.Member) bool {
	return isGenerated(stack, member.Bundle)
}

// generatedBundleOf returns a member's bundle, or its chart's archive, if this package has named it. Otherwise it returns nil.
func generatedBundleOf(stack string, member *v1alpha1.Member) *v1alpha1.Bundle {
	bundle := member.Bundle
	if member.Chart != nil {
		bundle = member.Chart.Archive
	}
	if !isGenerated(stack, bundle) {
		return nil
	}
	return bundle
}

func isGenerated(stack string, bundle *v1alpha1.Bundle) bool {
	if bundle == nil || len(bundle.Names) == 0 {
		return false
	}
	rest, isOfStack := strings.CutPrefix(bundle.Names[0], text.Fit(stack, maxNameLength)+".")
	return isOfStack && generatedBundleName.MatchString(rest)
}

// bundleNamePrefix is how the names of a member's bundles start. A number follows.
func bundleNamePrefix(stack, member string) string {
	return text.Fit(stack, maxNameLength) + "." + dnsLabel(member) + ".bundle-"
}

// bundleLabels returns the labels by which a stack's bundles are found again.
func bundleLabels(stack string) map[string]string {
	return map[string]string{v1alpha1.BundleLabel: text.Fit(stack, maxNameLength)}
}
