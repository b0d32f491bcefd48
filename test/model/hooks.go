package model

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// Hooks are Jobs, and are not among a stack's Members. Their names are a prefix and the spec's Hooks, or a chart's Release.
const (
	hookPrefix = "hook-"
	// installHook runs only on install, and never changes.
	installHook = hookPrefix + "install-"
	// preHook runs before every operation. It has the highest version of its group's members.
	preHook = hookPrefix + "pre-"
	// postHook runs after an install or an upgrade, and has the same version.
	postHook = hookPrefix + "post-"
	// deleteHook runs before the removal, and never changes.
	deleteHook = hookPrefix + "delete-"
)

type hookEvent struct{ prefix, events string }

var hookEvents = []hookEvent{
	{installHook, "pre-install"}, {preHook, "pre-install,pre-upgrade,pre-rollback"}, {postHook, "post-install,post-upgrade"}, {deleteHook, "pre-delete"},
}

func (h hookEvent) manifest(namespace, suffix, groupVersion string) *unstructured.Unstructured {
	version := "1"
	if h.prefix == preHook || h.prefix == postHook {
		version = groupVersion
	}
	manifest := Member{Object: Object{Kind: Job, Namespace: namespace, Name: h.prefix + suffix}}.manifestAt(version)
	manifest.SetAnnotations(map[string]string{"helm.sh/hook": h.events})
	return manifest
}

func isHook(name string) bool { return strings.HasPrefix(name, hookPrefix) }

func isHookOf(suffix, name string) bool {
	return suffix != "" && isHook(name) && strings.HasSuffix(name, "-"+suffix)
}

// hookGroup is a chart's objects, or all of a stack's other members.
type hookGroup struct {
	// hooks ends the names of the group's hooks. It is empty if there are none.
	hooks   string
	isChart bool
	// members starts with the chart's own member.
	members []Member
}

// group returns the group of a chart, or the stack's own for the zero Chart.
func (s Spec) group(chart Chart) hookGroup {
	group := hookGroup{isChart: chart.Release != ""}
	if chart.Hooks {
		group.hooks = chart.Release
	} else if !group.isChart {
		group.hooks = s.Hooks.Name
	}
	group.members = slices.DeleteFunc(slices.Clone(s.Members), func(m Member) bool { return m.Chart.Release != chart.Release })
	return group
}

func (s Spec) groupOfObject(name string) hookGroup {
	member, _ := s.member(name)
	return s.group(member.Chart)
}

func (s Spec) groupOfHook(name string) hookGroup { return s.group(s.chartWithHook(name)) }

// chartWithHook returns the zero Chart if no chart has the hook.
func (s Spec) chartWithHook(name string) Chart {
	for _, member := range s.Members {
		if member.Chart.Hooks && isHookOf(member.Chart.Release, name) {
			return member.Chart
		}
	}
	return Chart{}
}

func (s Spec) hasHook(name string) bool {
	return isHookOf(s.Hooks.Name, name) || s.chartWithHook(name).Hooks
}

func (g hookGroup) highestVersion() (highest int) {
	for _, member := range g.members {
		highest = max(highest, member.Version)
	}
	return highest
}

// hookMembers returns the stack's own hooks as they are written on the hub.
func (s Spec) hookMembers() (members []v1alpha1.Member) {
	if s.Hooks.Name == "" {
		return nil
	}
	for _, hook := range hookEvents {
		manifest := hook.manifest(s.Hooks.Namespace, s.Hooks.Name, strconv.Itoa(s.group(Chart{}).highestVersion()))
		members = append(members, v1alpha1.Member{Name: manifest.GetName(), Template: &runtime.RawExtension{Raw: encode(manifest)}, DeleteHooks: v1alpha1.DeleteHooksRun})
	}
	return members
}
