package query

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/exchange"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/test/testkit"
)

func TestClusterOf(t *testing.T) {
	const ready, suspended = `status: {conditions: [{type: Ready, status: "True"}]}`, `metadata: {annotations: {fedstack.io/suspended: "true"}}`
	for record, want := range map[string]ClusterState{
		"":                       ClusterUnknown,
		ready:                    ClusterReady,
		ready + ", " + suspended: ClusterSuspended,
		ready + `, metadata: {annotations: {fedstack.io/drain: "true"}}`:                      ClusterUnjoining,
		ready + `, metadata: {annotations: {fedstack.io/maintenance: drain}}`:                 ClusterCordoned,
		ready + `, metadata: {annotations: {fedstack.io/maintenance: "true"}}`:                ClusterCordoned,
		suspended + `, status: {conditions: [{type: Ready, status: "False", message: away}]}`: ClusterUnreachable,
		`status: {conditions: [{type: Offline, status: "True", message: away}]}`:              ClusterUnreachable,
	} {
		cluster := &kubefedv1.KubeFedCluster{}
		if err := yaml.Unmarshal([]byte("{"+record+"}"), cluster); err != nil {
			t.Fatal(err)
		}
		if got := ClusterOf(cluster); got.State != want || (got.Message == "") != (want == ClusterReady) {
			t.Errorf("%s: got %+v", record, got)
		}
	}
}

func TestAProposalIsAdmittedAsTheHubWould(t *testing.T) {
	const members = "members: [{name: m, artifact: {sourceRef: {kind: Bucket, name: x}}}]"
	bucket := testkit.Object(t, "{apiVersion: source.toolkit.fluxcd.io/v1, kind: Bucket, metadata: {name: x}, status: {artifact: {url: anywhere}}}")
	values := testkit.Object(t, "{apiVersion: v1, kind: Secret, metadata: {name: x}}")
	proposal := Proposal{Stack: testkit.Stack(t, "app", members), Sources: []*unstructured.Unstructured{bucket, nil, values}}
	namespace := proposal.Stack.Namespace
	if got, err := proposal.asAdmitted(namespace); err != nil || len(got.Sources) != 1 || got.Sources[0] != values {
		t.Errorf("got %v, %v", got.Sources, err)
	}
	if _, err := proposal.asAdmitted("other"); err == nil {
		t.Error("a stack of another namespace was admitted")
	}
	proposal.Stack.Spec.Members[0].Artifact.SourceRef.Kind = "Secret"
	if _, err := proposal.asAdmitted(namespace); err == nil || !strings.Contains(err.Error(), "sourceRef") {
		t.Errorf("a stack that the CRD forbids gave %v", err)
	}
}

func newClient(t *testing.T, kinds ...string) (*Client, *kubetest.Server) {
	t.Helper()
	hub := kubetest.NewServer(t)
	for _, kind := range kinds {
		hub.Serve(kubetest.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind(kind)})
	}
	asker, err := client.NewWithWatch(hub.Config(), client.Options{Scheme: hubclient.NewScheme()})
	if err != nil {
		t.Fatal(err)
	}
	return NewClient(asker, "system", nil), hub
}

var clustersOfShop = Request{Namespace: "shop", Question: v1alpha1.Question{Type: v1alpha1.QuestionClusters}}

func TestAHubWithoutQueriesIsExplained(t *testing.T) {
	for want, kinds := range map[string][]string{"not installed": nil, "too old": {v1alpha1.StackKind}} {
		c, _ := newClient(t, kinds...)
		if _, err := c.askController(t.Context(), clustersOfShop); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v", kinds, err)
		}
	}
}

// controllerScript plays the controller for one query.
type controllerScript struct {
	t     *testing.T
	hub   *kubetest.Server
	query *v1alpha1.StackQuery
}

func (s controllerScript) stored() *unstructured.Unstructured {
	return s.hub.Get(v1alpha1.QueryKind, s.query.Namespace, s.query.Name)
}

func (s controllerScript) write(status v1alpha1.StackQueryStatus) {
	status.LastHeartbeatTime.Time = time.Now()
	encoded, err := json.Marshal(status)
	if err != nil {
		s.t.Fatal(err)
	}
	s.hub.Patch(s.stored(), "status: %s", encoded)
	synctest.Wait()
}

func (s controllerScript) reply(reply Reply) {
	parts, err := exchange.Seal(s.query.Spec.PublicKey, reply)
	if err != nil {
		s.t.Fatal(err)
	}
	s.write(v1alpha1.StackQueryStatus{Phase: v1alpha1.QueryAnswered, Answer: &parts[0]})
}

func TestTheAskerFollowsItsQueryAndDeletesIt(t *testing.T) {
	queued := v1alpha1.StackQueryStatus{Phase: v1alpha1.QueryQueued}
	for want, script := range map[string]func(controllerScript){
		"it is down, or too old": func(controllerScript) {},
		"has been silent":        func(s controllerScript) { s.write(queued) },
		"was deleted before":     func(s controllerScript) { s.hub.Delete(s.stored()) },
		"refuses the query: no": func(s controllerScript) {
			s.write(v1alpha1.StackQueryStatus{Phase: v1alpha1.QueryRefused, Message: "no"})
		},
		"the reply": func(s controllerScript) {
			for range 20 {
				s.hub.BreakWatches()
				kubetest.Advance(10 * time.Second)
				s.write(queued)
			}
			s.reply(Reply{Error: "the reply"})
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			c, hub := newClient(t, v1alpha1.QueryKind)
			result := make(chan error)
			go func() {
				_, err := c.askController(t.Context(), clustersOfShop)
				result <- err
			}()
			synctest.Wait()
			var list v1alpha1.StackQueryList
			if err := c.hub.List(t.Context(), &list); err != nil || len(list.Items) != 1 {
				t.Fatalf("got %v, %v", list.Items, err)
			}
			controller := controllerScript{t: t, hub: hub, query: &list.Items[0]}
			script(controller)
			if err := <-result; err == nil || !strings.Contains(err.Error(), want) || controller.stored() != nil {
				t.Errorf("want %q: got %v, and the hub has %v", want, err, controller.stored())
			}
		})
	}
}
