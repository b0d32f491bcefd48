package cluster

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

const tokenRequestTimeout = 10 * time.Second

// renewToken uses a token that is due for renewal to request the next one. It returns the time until a renewal is due.
// That is zero for a token that never expires, and after a renewal, when the change to the Secret requeues the cluster.
func (r *reconciler) renewToken(ctx context.Context, secret *corev1.Secret, conn *connection.Connection) (time.Duration, error) {
	renewal := connection.RenewalOf(secret)
	if dueIn := renewal.At.Sub(r.Timers.Clock.Now()); renewal.TTL == 0 || dueIn > 0 {
		return max(dueIn, 0), nil
	}

	requestCtx, cancel := context.WithTimeout(ctx, tokenRequestTimeout)
	defer cancel()
	accounts := conn.Core.ServiceAccounts(renewal.Account.Namespace)
	issued, err := accounts.CreateToken(requestCtx, renewal.Account.Name, renewal.Request(), metav1.CreateOptions{})
	if err != nil {
		return 0, fmt.Errorf("renewing the token of ServiceAccount %s: %w", renewal.Account, err)
	}
	ctrl.LoggerFrom(ctx).Info("Renewed the cluster's token", "serviceAccount", renewal.Account.String(), "lifetime", connection.Lifetime(issued).String())
	return 0, hubclient.PatchWithLock(ctx, r.client, secret, func() { renewal.Store(secret, issued, r.Timers.Clock.Now()) })
}
