package clusterproxy

import (
	"context"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/authentication/request/union"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"
)

// authenticationConfigMap is where the hub publishes how to recognize the requests that it passes on.
const authenticationConfigMap = "extension-apiserver-authentication"

// delegate has the hub authenticate and authorize callers. It sends the two reviews itself, because the factories of
// k8s.io/apiserver would link gRPC and a tracing exporter into every controller.
type delegate struct {
	authenticator.Request
	hub       kubernetes.Interface
	authority *dynamiccertificates.ConfigMapCAController
	headers   *headerrequest.RequestHeaderAuthRequestController
}

func newDelegate(hub kubernetes.Interface) (*delegate, error) {
	authority, err := dynamiccertificates.NewDynamicCAFromConfigMapController("cluster-proxy", metav1.NamespaceSystem, authenticationConfigMap, "requestheader-client-ca-file", hub)
	if err != nil {
		return nil, err
	}
	headers := headerrequest.NewRequestHeaderAuthRequestController(authenticationConfigMap, metav1.NamespaceSystem, hub,
		"requestheader-username-headers", "requestheader-uid-headers", "requestheader-group-headers", "requestheader-extra-headers-prefix", "requestheader-allowed-names")
	type names = headerrequest.StringSliceProviderFunc
	d := &delegate{hub: hub, authority: authority, headers: headers}
	d.Request = union.New(
		headerrequest.NewDynamicVerifyOptionsSecure(authority.VerifyOptions, names(headers.AllowedClientNames),
			names(headers.UsernameHeaders), names(headers.UIDHeaders), names(headers.GroupHeaders), names(headers.ExtraHeaderPrefixes)),
		bearertoken.New(authenticator.TokenFunc(d.reviewToken)),
	)
	return d, nil
}

// start follows the ConfigMap until ctx ends. Until it has been read, the hub's requests count as unauthenticated.
func (d *delegate) start(ctx context.Context) {
	go d.authority.Run(ctx, 1)
	go d.headers.Run(ctx, 1)
}

func (d *delegate) reviewToken(ctx context.Context, token string) (*authenticator.Response, bool, error) {
	review, err := d.hub.AuthenticationV1().TokenReviews().Create(ctx, &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil || !review.Status.Authenticated {
		return nil, false, err
	}
	found := review.Status.User
	caller := &user.DefaultInfo{Name: found.Username, UID: found.UID, Groups: found.Groups, Extra: map[string][]string{}}
	for key, values := range found.Extra {
		caller.Extra[key] = values
	}
	return &authenticator.Response{User: caller}, true, nil
}

func (d *delegate) authenticate(r *http.Request) user.Info {
	// The error is about the caller's credential, and the caller is told no more than that it is not valid.
	if response, authenticated, _ := d.AuthenticateRequest(r); authenticated {
		return response.User
	}
	return nil
}

func (d *delegate) allows(ctx context.Context, caller user.Info, request authorizationv1.ResourceAttributes) (bool, error) {
	spec := authorizationv1.SubjectAccessReviewSpec{
		User: caller.GetName(), UID: caller.GetUID(), Groups: caller.GetGroups(), Extra: map[string]authorizationv1.ExtraValue{}, ResourceAttributes: &request,
	}
	for key, values := range caller.GetExtra() {
		spec.Extra[key] = values
	}
	review, err := d.hub.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
