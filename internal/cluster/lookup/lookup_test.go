package lookup

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/cluster/clustertest"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/internal/util/timing"
)

const tenant = "fedstack:tenant:shop"

var (
	confined = plan.Plan{Access: plan.Access{Confined: true}}
	widget   = kubetest.Kind{GroupVersionKind: schema.FromAPIVersionAndKind("example.com/v1", "Widget"), Scalable: true}
)

type fixture struct {
	t       *testing.T
	server  *kubetest.Server
	cluster *connection.Connection
}

// inCluster runs a test against a cluster that has a Secret named db in the namespaces shop and billing.
func inCluster(t *testing.T, name string, test func(fixture)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			server := kubetest.NewServer(t,
				kubetest.Kind{GroupVersionKind: schema.FromAPIVersionAndKind("rbac.authorization.k8s.io/v1", "RoleBinding")},
				kubetest.Kind{GroupVersionKind: schema.FromAPIVersionAndKind("rbac.authorization.k8s.io/v1", "ClusterRole"), ClusterScoped: true})
			for _, namespace := range []string{"kube-system", "shop", "billing"} {
				server.Put("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", namespace)
				server.Put("{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: %s}, data: {password: b2xk}}", namespace)
			}
			fleet := clustertest.NewFleet(t, timing.Default())
			fleet.Connect("eu", server)
			kubetest.Advance(time.Minute)
			server.TakeRequests()
			test(fixture{t: t, server: server, cluster: fleet.State("eu").Connection})
		})
	})
}

func readerFor(cluster *connection.Connection, rights plan.Plan) *Reader {
	rights.Owner.Namespace = "shop"
	return New(cluster, &rights)
}

// ask takes "apiVersion,kind,namespace,name", and describes the outcome.
func ask(t *testing.T, reader *Reader, question string) string {
	t.Helper()
	parts := strings.Split(question, ",")
	answer, err := reader.Lookup(t.Context(), renderer.LookupRequest{APIVersion: parts[0], Kind: parts[1], Namespace: parts[2], Name: parts[3]})
	_, refused := errors.AsType[*RefusedError](err)
	switch {
	case refused:
		return "refused: " + err.Error()
	case err != nil:
		return "retry: " + err.Error()
	case answer == nil:
		return "not found"
	}
	return "found: " + string(answer)
}

func expectOutcome(t *testing.T, got, want string) {
	t.Helper()
	outcome, detail, _ := strings.Cut(want, ": ")
	if !strings.HasPrefix(got, outcome) || !strings.Contains(got, detail) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLookup(t *testing.T) {
	joined := plan.Plan{Access: plan.Access{Namespaces: "shop"}}
	for _, test := range []struct {
		rights         plan.Plan
		question, want string
		// users has the impersonated user of each read of a Secret or a Namespace.
		users []string
	}{
		{plan.Plan{}, "v1,Secret,billing,db", "found: b2xk", []string{""}},
		{plan.Plan{}, "v1,Secret,shop,other", "not found", []string{""}},
		{plan.Plan{}, "v1,Secret,,", `found: "kind":"SecretList"`, []string{""}},
		{plan.Plan{}, "v1,Secret,empty,", `found: "items":[]`, []string{""}},
		{plan.Plan{}, "v1,Secret,,db", "not found", nil},
		{plan.Plan{}, "v1,Namespace,ignored,billing", "found: billing", []string{""}},
		{plan.Plan{}, "v1,Widget,shop,a", "not found", nil},
		{plan.Plan{}, "example.com/v1,Widget,shop,a", "refused: does not serve example.com/v1", nil},
		{plan.Plan{}, ",Secret,shop,db", "refused: apiVersion", nil},
		{plan.Plan{ServiceAccount: "deployer"}, "v1,Secret,billing,db", "found", []string{"system:serviceaccount:shop:deployer"}},
		{confined, "v1,Secret,shop,db", "found: b2xk", []string{tenant}},
		{confined, "v1,Namespace,,shop", "found", []string{tenant}},
		{confined, "v1,Secret,shop,a/b", "refused: may not contain '/'", nil},
		{confined, "v1,Secret,billing,db", "refused: fedstack.io/access=cluster", nil},
		{confined, "v1,Secret,,", "refused: every Secret", nil},
		{confined, "v1,Namespace,shop,", "refused: beyond the stack's namespace", nil},
		{confined, "v1,Node,shop,a", "refused: beyond the stack's namespace", nil},
		{plan.Plan{Access: confined.Access, ServiceAccount: "deployer"}, "v1,Secret,billing,db", "refused", nil},
		{joined, "v1,Secret,shop,db", "found", []string{""}},
		{joined, "v1,Secret,billing,db", "refused: joined for: shop", nil},
	} {
		inCluster(t, test.question, func(f fixture) {
			expectOutcome(f.t, ask(f.t, readerFor(f.cluster, test.rights), test.question), test.want)
			var users []string
			for _, request := range f.server.TakeRequests() {
				if request.Resource == "secrets" || request.Resource == "namespaces" {
					users = append(users, request.Header.Get("Impersonate-User"))
				}
			}
			if !slices.Equal(users, test.users) {
				f.t.Errorf("read as %q, want %q", users, test.users)
			}
		})
	}
}

func TestAnErrorIsNeverAMissingObject(t *testing.T) {
	for want, err := range map[string]error{
		"retry: 503":                  apierrors.NewServiceUnavailable("db"),
		"retry: 401":                  apierrors.NewUnauthorized("db"),
		"retry: 404":                  apierrors.NewNotFound(schema.GroupResource{}, ""),
		"retry: no route":             errors.New("no route"),
		"refused: 405":                apierrors.NewMethodNotSupported(schema.GroupResource{}, "get"),
		"refused: cluster forbids it": apierrors.NewForbidden(schema.GroupResource{}, "db", errors.New("no")),
	} {
		inCluster(t, want, func(f fixture) {
			f.server.Intercept(func(kubetest.Request) error { return err })
			expectOutcome(f.t, ask(f.t, readerFor(f.cluster, plan.Plan{}), "v1,Secret,shop,db"), want)
		})
	}
	inCluster(t, "a list that is too large", func(f fixture) {
		f.server.Put("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}, data: {a: %s}}", strings.Repeat("x", maxAnswerBytes))
		expectOutcome(f.t, ask(f.t, readerFor(f.cluster, plan.Plan{}), "v1,ConfigMap,shop,"), "refused: larger than 16 MiB")
	})
}

func TestATenantReadsBeforeItsRoleBindingIsInEffect(t *testing.T) {
	for _, test := range []struct{ boundTo, question, want string }{
		{"", "v1,Secret,shop,db", "found: b2xk"},
		{"", "v1,Secret,shop,other", "not found"},
		{"admin", "v1,Secret,shop,db", "found: b2xk"},
		{"view", "v1,Secret,shop,db", "refused: allows it to get secrets"},
		{"", "v1,Secret,shop,", "refused: allows it to list secrets"},
		{"", "v1,ConfigMap,shop,a", "refused: bind a Role to user " + tenant},
	} {
		inCluster(t, test.boundTo+" "+test.question, func(f fixture) {
			f.server.Put(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: admin},
				rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}, {apiGroups: ["*"], resources: ["*"], verbs: ["*"], resourceNames: [b]}]}`)
			if test.boundTo != "" {
				f.server.Put(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: "fedstack:tenant", namespace: shop},
					roleRef: {kind: ClusterRole, name: %s}, subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: %q}]}`, test.boundTo, tenant)
			}
			f.server.Intercept(func(request kubetest.Request) error {
				if request.Header.Get("Impersonate-User") == "" {
					return nil
				}
				return apierrors.NewForbidden(schema.GroupResource{Resource: request.Resource}, request.Name,
					fmt.Errorf(`User %q cannot %s resource %q in API group ""`, tenant, request.Verb, request.Resource))
			})
			expectOutcome(f.t, ask(f.t, readerFor(f.cluster, confined), test.question), test.want)
			if writes := f.server.TakeRequests().Writes(); writes != "" {
				f.t.Errorf("the lookup wrote: %s", writes)
			}
		})
	}
}

func TestSecretReadsAndHelmRevision(t *testing.T) {
	inCluster(t, "confined", func(f fixture) {
		for i, labels := range []string{
			"name: db, status: superseded, version: '9'", "name: db, status: deployed, version: '10'",
			"name: db, status: failed, version: '11'", "name: web, status: deployed, version: '12'",
		} {
			for _, namespace := range []string{"shop", "billing"} {
				f.server.Put("{apiVersion: v1, kind: Secret, metadata: {name: record-%d, namespace: %s, labels: {owner: helm, %s}}}", i, namespace, labels)
			}
		}
		reader := readerFor(f.cluster, confined)
		for namespace, want := range map[string]int{"shop": 10, "billing": 0} {
			if got, err := reader.HelmRevision(f.t.Context(), namespace, "db"); got != want || err != nil {
				f.t.Errorf("the revision in %s is %d, %v, want %d", namespace, got, err, want)
			}
		}
		ask(f.t, reader, "v1,ConfigMap,shop,")
		if reader.Secrets().Any() {
			f.t.Errorf("got %v, want no Secret", reader.Secrets())
		}
		for _, name := range []string{"db", "absent", "db", ""} {
			ask(f.t, reader, "v1,Secret,shop,"+name)
		}
		if got, want := fmt.Sprint(reader.Secrets()), "{[shop/absent shop/db] true}"; got != want {
			f.t.Errorf("got %s, want %s", got, want)
		}
		f.server.Intercept(func(kubetest.Request) error { return apierrors.NewServiceUnavailable("") })
		if _, err := reader.HelmRevision(f.t.Context(), "shop", "db"); err == nil {
			f.t.Error("a failed list reads as no release")
		}
	})
}

func TestCapabilities(t *testing.T) {
	inCluster(t, "a CRD that discovery lists late", func(f fixture) {
		time.AfterFunc(time.Second, func() { f.server.Serve(widget) })
		apis, err := Capabilities(f.t.Context(), f.cluster, "widgets.example.com")
		if err != nil || apis.KubeVersion != kubetest.Version || len(apis.Undiscovered) > 0 {
			f.t.Fatalf("got %v, %v", apis, err)
		}
		for _, api := range []string{"v1", "v1/Secret", "example.com/v1", "example.com/v1/Widget", "example.com/v1/Scale"} {
			if !slices.Contains(apis.APIVersions, api) {
				f.t.Errorf("%v lacks %s", apis.APIVersions, api)
			}
		}
		expectOutcome(f.t, ask(f.t, readerFor(f.cluster, confined), "example.com/v1,Widget,shop,"), "found: WidgetList")
	})
	inCluster(t, "a group that does not answer", func(f fixture) {
		f.server.Serve(widget)
		f.server.Intercept(func(request kubetest.Request) error {
			if request.Resource == "/apis/example.com/v1" {
				return apierrors.NewServiceUnavailable("")
			}
			return nil
		})
		if apis, err := Capabilities(f.t.Context(), f.cluster, "widgets.example.com"); err != nil || !slices.Equal(apis.Undiscovered, []string{"example.com/v1"}) {
			f.t.Errorf("got %v, %v", apis, err)
		}
		expectOutcome(f.t, ask(f.t, readerFor(f.cluster, confined), "example.com/v1,Widget,shop,a"), "retry: cannot be discovered")
		f.server.Intercept(func(kubetest.Request) error { return errors.New("no route") })
		if _, err := Capabilities(f.t.Context(), f.cluster); err == nil {
			f.t.Error("an unreachable cluster has capabilities")
		}
	})
}
