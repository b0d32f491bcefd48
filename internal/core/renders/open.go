package renders

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// rerenderPrefix marks the requests to render again among a binding's spec.retries. No member's name has a colon.
const rerenderPrefix = "render:"

// RequestKey returns the key of spec.retries that asks to render a member again. The member may be v1alpha1.RetryAll.
func RequestKey(member string) string { return rerenderPrefix + member }

// IsRequestKey reports whether RequestKey has made a key.
func IsRequestKey(key string) bool { return strings.HasPrefix(key, rerenderPrefix) }

func requestFor(retries map[string]int64, member string) int64 {
	return max(retries[RequestKey(member)], retries[RequestKey(v1alpha1.RetryAll)])
}

// ErrLost means that a render is missing or damaged, and not just unavailable for now.
var ErrLost = errors.New("the render is lost")

// Opener reads a render of one stack by its hash.
type Opener func(hash string) (*plan.RenderedChart, error)

// Opened is a binding's record, with the renders that are part of its inventory.
type Opened struct {
	Record Record
	plan.ChartRenders
	// Lost has the entries whose renders are lost.
	Lost []Entry
}

// Open reads a binding's renders. current is its current revision, or nil.
func Open(binding *v1alpha1.StackBinding, current *plan.AssignedRevision, open Opener) (Opened, error) {
	record, err := RecordOf(binding)
	opened := Opened{Record: record}
	if err != nil || len(record) == 0 {
		return opened, err
	}
	opened.Outdated, opened.Installed = sets.New[string](), sets.New[string]()
	for _, entry := range record {
		if entry.RetiredAt != 0 {
			continue
		}
		render, err := open(entry.Hash)
		switch {
		case err == nil:
			opened.InUse = append(opened.InUse, render)
		case errors.Is(err, ErrLost):
			opened.Lost = append(opened.Lost, entry)
		default:
			return Opened{}, fmt.Errorf("reading a chart's render: %w", err)
		}
		latest, _ := record.latest(entry.Group)
		if latest.Installed {
			opened.Installed.Insert(entry.Group)
		}
		// An older render must not pass for the latest.
		if latest.Hash == "" || err != nil && entry == latest {
			opened.Outdated.Insert(entry.Group)
		}
	}
	if current != nil {
		for member, group := range current.Content.ChartGroups(current.Omit) {
			latest, found := record.latest(group)
			if found && (latest.Request < requestFor(binding.Spec.Retries, member) || latest.predatesAdoption(current.Content.Adopts(member))) {
				opened.Outdated.Insert(group)
			}
		}
	}
	return opened, nil
}

// renderInUse returns nil unless the render with a hash is in use.
func (o Opened) renderInUse(hash string) *plan.RenderedChart {
	if i := slices.IndexFunc(o.InUse, func(render *plan.RenderedChart) bool { return render.Hash() == hash }); i >= 0 {
		return o.InUse[i]
	}
	return nil
}
