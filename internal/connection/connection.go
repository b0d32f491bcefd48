package connection

import (
	"context"
	"errors"
	"net/http"

	"golang.org/x/sync/semaphore"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/internal/watch"
)

// maxWrites bounds the requests that one cluster has in flight, watches aside.
const maxWrites = 32

// Connection is a cluster that answers. It is closed, and replaced, when the cluster stops
// answering or its credential changes.
type Connection struct {
	// Hub and Namespaces are the target's. User is the cluster's name for the credential, if it tells.
	Hub, Namespaces, User string
	Client                dynamic.Interface
	Typed                 kubernetes.Interface
	Watches               *watch.Pool
	// Slots has one unit for each request that may be in flight.
	Slots *semaphore.Weighted
	// Lifetime ends when the connection is closed. Requests outlive the reconcile that starts them.
	Lifetime context.Context //nolint:containedctx // See above.

	config  *rest.Config
	close   context.CancelFunc
	suspect func()
}

func connect(ctx context.Context, target Target, config *rest.Config, httpClient *http.Client, suspect func()) (*Connection, error) {
	client, err := dynamic.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	typed, err := kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	var user string
	if target.Namespaces == "" {
		if user, err = userOf(ctx, typed); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	connection := &Connection{
		Hub: target.Hub, Namespaces: target.Namespaces, User: user, Client: client, Typed: typed, Slots: semaphore.NewWeighted(maxWrites),
		Lifetime: ctx, config: config, close: cancel, suspect: suspect,
	}
	if connection.Watches, err = watch.NewPool(ctx, config, httpClient, watch.Options{OnFailure: connection.Failed, Namespaced: target.Namespaces != ""}); err != nil {
		cancel()
		return nil, err
	}
	return connection, nil
}

func userOf(ctx context.Context, typed kubernetes.Interface) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	review, err := typed.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	// A cluster too old to tell is too old for protection, which is all that needs the name.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return review.Status.UserInfo.Username, nil
}

// As returns a client that has only the rights of a user. It shares the connection's transport.
func (c *Connection) As(user string) (dynamic.Interface, error) {
	config := rest.CopyConfig(c.config)
	config.Impersonate.UserName = user
	return dynamic.NewForConfig(config)
}

// Failed has the cluster probed at once if an error may mean that it is out of reach.
func (c *Connection) Failed(err error) {
	var answered apierrors.APIStatus
	if !errors.As(err, &answered) || apierrors.IsUnauthorized(err) {
		c.suspect()
	}
}
