package clusterproxy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/apiproxy"
)

// scriptedHub takes the Authorization header for the caller's name, and lets everyone get the cluster eu.
type scriptedHub struct{}

func (scriptedHub) authenticate(r *http.Request) user.Info {
	if name := r.Header.Get("Authorization"); name != "" {
		return &user.DefaultInfo{Name: name, Groups: []string{"system:masters"}, Extra: map[string][]string{"scopes": {"all"}}}
	}
	return nil
}

func (scriptedHub) allows(_ context.Context, _ user.Info, request authorizationv1.ResourceAttributes) (bool, error) {
	if request.Name == "trouble" {
		return false, errors.New("timeout")
	}
	return request.Verb == "get" && request.Name == "eu" && request.Subresource == "proxy", nil
}

// describingCluster responds with the request that it got.
type describingCluster struct{}

func (describingCluster) RoundTrip(r *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	r.Header.Del("User-Agent")
	fmt.Fprint(response, r.URL, " ", r.Header)
	return response.Result(), nil
}

func TestWhatReachesACluster(t *testing.T) {
	const impersonated = "map[Impersonate-Group:[fedstack:hub:system:masters] Impersonate-User:[fedstack:hub:ann]]"
	server := newHandler(scriptedHub{}, func(_ context.Context, name string) (http.Handler, error) {
		return apiproxy.New(&url.URL{Scheme: "https", Host: name}, describingCluster{}, nil), nil
	})
	eu := hubclient.ProxyPath("eu")
	for name, test := range map[string]struct {
		method, path, headers string
		code                  int
		want                  string
	}{
		"a read":                    {"GET", eu + "/api/v1/pods?watch=1", "Authorization=ann", 200, "https://eu/api/v1/pods?watch=1 " + impersonated},
		"the hub's own headers":     {"GET", eu + "/api", "Authorization=ann X-Remote-User=root Cookie=session", 200, "https://eu/api " + impersonated},
		"headers named hop-by-hop":  {"GET", eu + "/api", "Authorization=ann Connection=Impersonate-User,Impersonate-Group", 200, impersonated},
		"the same with an upgrade":  {"GET", eu + "/api", "Authorization=ann Upgrade=websocket Connection=Upgrade,Impersonate-User", 200, "Impersonate-User:[fedstack:hub:ann] Upgrade:[websocket]"},
		"impersonation":             {"GET", eu + "/api", "Authorization=ann Impersonate-User=root", 403, "Impersonate-User is not allowed"},
		"any kind of it":            {"GET", eu + "/api", "Authorization=ann impersonate-extra-scopes=all", 403, "is not allowed"},
		"no credential":             {"GET", eu + "/api", "X-Remote-User=root", 401, "does not know the caller"},
		"anonymous":                 {"GET", eu + "/api", "Authorization=" + user.Anonymous, 401, "does not know the caller"},
		"another verb":              {"DELETE", eu + "/api/v1/namespaces/shop", "Authorization=ann", 403, "may not delete it"},
		"a method that has no verb": {"TRACE", eu + "/api", "Authorization=ann", 405, "TRACE"},
		"another cluster":           {"GET", hubclient.ProxyPath("us") + "/api", "Authorization=ann", 403, "may not get it"},
		"a way round to it":         {"GET", eu + "/%2e%2e/%2e%2e/us/proxy/api", "Authorization=ann", 400, "only requests for this cluster"},
		"a hub that does not say":   {"GET", hubclient.ProxyPath("trouble") + "/api", "Authorization=ann", 503, "timeout"},
		"discovery":                 {"GET", hubclient.ProxyAPIPath, "", 200, `"name":"clusters/proxy"`},
	} {
		request, response := httptest.NewRequestWithContext(t.Context(), test.method, test.path, nil), httptest.NewRecorder()
		for header := range strings.FieldsSeq(test.headers) {
			key, value, _ := strings.Cut(header, "=")
			request.Header.Set(key, value)
		}
		server.ServeHTTP(response, request)
		if response.Code != test.code || !strings.Contains(response.Body.String(), test.want) {
			t.Errorf("%s: got %d %s, want %d %s", name, response.Code, response.Body, test.code, test.want)
		}
	}
}
