//go:build !linux

package sandbox

import (
	"context"
	"errors"
)

// StartIsolatedController needs Linux's network namespaces.
func (*Fleet) StartIsolatedController(context.Context, ...string) (gateway *Link, stop func(), err error) {
	return nil, nil, errors.ErrUnsupported
}
