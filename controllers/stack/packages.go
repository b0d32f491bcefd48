package stack

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/hub/tenancy"
	"fedstack.io/fedstack/scheduler"
)

// packageState is the state of a stack's charts and artifacts. It is the zero value for a stack that has none.
type packageState struct {
	resolver *source.Resolver
	// stackUID tells a stack that was created again from the one that resolver belongs to.
	stackUID types.UID
	warnings []v1alpha1.Warning
	// recheck is when the next lookup, retry or end of a wait is due, or zero.
	recheck time.Time
	// waitingSince is when the stack began to wait for work in progress, or zero.
	waitingSince time.Time
}

func (p *packageState) close() {
	if p.resolver != nil {
		p.resolver.Close()
	}
	*p = packageState{}
}

// resolvePackages adds a stack's charts and artifacts to what was found on the hub. It reports a wait that has only just
// begun as loading, because most end before they are worth a status.
func (r *reconciler) resolvePackages(ctx context.Context, stack *v1alpha1.FederatedStack, state *packageState, found source.Found) (_ source.Found, loading bool, _ error) {
	if !source.UsesPackages(stack) {
		state.close()
		return found, false, nil
	}
	if state.resolver == nil || state.stackUID != stack.UID {
		state.close()
		state.resolver, state.stackUID = r.newResolver(client.ObjectKeyFromObject(stack)), stack.UID
	}
	tenant, err := tenancy.Get(ctx, r.client, stack.Namespace, r.options.Namespace)
	if err != nil {
		return found, false, err
	}
	env := source.Environment{Tenant: tenant, AllowedSources: r.options.AllowedSources, Revisions: r.options.Revisions}
	if found, err = state.resolver.Resolve(ctx, found, env); err != nil {
		return found, false, err
	}
	state.warnings, state.recheck = found.Warnings, found.Recheck

	if !found.IsInProgress() {
		state.waitingSince = time.Time{}
		return found, false, nil
	}
	now := r.options.Timers.Clock.Now()
	if state.waitingSince.IsZero() {
		state.waitingSince = now
	}
	reportAt := state.waitingSince.Add(r.options.Timers.WaitingDebounce)
	if loading = now.Before(reportAt); loading {
		state.recheck = scheduler.Earliest(state.recheck, reportAt)
	}
	return found, loading, nil
}
