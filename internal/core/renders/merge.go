package renders

import "fedstack.io/fedstack/internal/core/plan"

const (
	// maxInUse is how many renders of one chart an inventory may have before most of them are merged into one.
	maxInUse = 12
	// keepUnmerged is how many of the newest renders a merge leaves alone, and also how many of those that were ready.
	keepUnmerged = 3
)

// Merge bounds the record of a cluster that is stuck while a chart is edited again and again. It returns a render that
// must be stored before the record is, or nil if there is nothing to merge.
func (o Opened) Merge() (merged *plan.RenderedChart, next Record, err error) {
	byGroup := map[string][]*plan.RenderedChart{}
	for _, render := range o.InUse {
		group := render.HookGroup()
		if byGroup[group] = append(byGroup[group], render); len(byGroup[group]) > maxInUse {
			return o.mergeGroup(group)
		}
	}
	return nil, o.Record, nil
}

func (o Opened) mergeGroup(group string) (merged *plan.RenderedChart, next Record, err error) {
	var parts []*plan.RenderedChart
	newest, ready := 0, 0
	for _, entry := range o.Record {
		render := o.renderInUse(entry.Hash)
		switch {
		case entry.Group != group || render == nil:
		case newest < keepUnmerged:
			newest++
		case entry.Ready && ready < keepUnmerged:
			ready++
		default:
			parts = append(parts, render)
			continue
		}
		next = append(next, entry)
	}
	if merged, err = plan.MergeRenders(parts); err != nil {
		return nil, nil, err
	}
	return merged, append(next, entryFor(merged)), nil
}
