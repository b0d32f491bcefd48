package live

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// readAll reports what some listings have, and with follow also each change. convert turns rows into items, and is
// told whether they are changes. A listing that is forbidden does not keep the others from being read.
func readAll[T any](ctx context.Context, listings []scopedListing, follow bool, report Reporter[T], convert func(rows []Row, changes bool) ([]T, error)) error {
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer cancel()
	deliver := func(rows []Row, changes bool) error {
		items, err := convert(rows, changes)
		report.items(items)
		return err
	}
	for _, l := range listings {
		rows, err := l.first(ctx)
		if apierrors.IsForbidden(err) {
			if !l.optional {
				report.fail(err)
			}
			continue
		}
		if err == nil {
			err = deliver(rows, false)
		}
		if err != nil {
			return err
		}
		if follow {
			following.Go(func() {
				if err := l.follow(ctx, rows, func(rows []Row) error { return deliver(rows, true) }, report.lost); ctx.Err() == nil {
					report.fail(err)
				}
			})
		}
	}
	following.Wait()
	return nil
}

// scopedListing is one of the listings that a question takes.
type scopedListing struct {
	*listing
	// name is set to get one object, which takes no right to list.
	name string
	// optional is true for a namespace that is searched just in case, and that the user need not have rights in.
	optional bool
}

func (l scopedListing) first(ctx context.Context) ([]Row, error) {
	if l.name != "" {
		return l.get(ctx, l.name)
	}
	return l.list(ctx)
}
