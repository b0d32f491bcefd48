package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// MergeRenders returns one render that can replace several of a release in a cluster's inventory, which keeps the
// inventory bounded. It has the newest version of each object, and matches no input. The renders are newest first.
func MergeRenders(renders []*RenderedChart) (*RenderedChart, error) {
	merged := renders[0].own.stored
	merged.Input, merged.Common, merged.Objects, merged.CRDs = "", "", nil, nil
	listed, secrets := sets.New[ID](), sets.New[string]()
	for _, render := range renders {
		for _, object := range render.objects() {
			switch {
			case listed.Has(render.assumedID(object.content)):
			case object.content.chartCRD:
				merged.CRDs = append(merged.CRDs, object.encoded)
			default:
				merged.Objects = append(merged.Objects, object.encoded)
			}
		}
		listed = listed.Union(render.Objects())
		secrets.Insert(render.Facts().Secrets...)
	}
	merged.Sensitive, merged.Facts.Secrets = slices.ContainsFunc(renders, (*RenderedChart).Sensitive), sets.List(secrets)
	own, err := newRenderPart(merged)
	if err != nil {
		return nil, err
	}
	return &RenderedChart{own: own}, nil
}
