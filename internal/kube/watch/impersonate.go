package watch

import (
	"context"
	"net/http"

	"k8s.io/client-go/transport"
)

type userKey struct{}

// asUser has the requests that are made with a context impersonate a user, unless that is empty.
func asUser(ctx context.Context, user string) context.Context {
	return context.WithValue(ctx, userKey{}, user)
}

// impersonator lets one client serve the streams of all users.
type impersonator struct{ next http.RoundTripper }

func (i impersonator) RoundTrip(request *http.Request) (*http.Response, error) {
	if user, _ := request.Context().Value(userKey{}).(string); user != "" {
		request = request.Clone(request.Context())
		request.Header.Set(transport.ImpersonateUserHeader, user)
	}
	return i.next.RoundTrip(request)
}
