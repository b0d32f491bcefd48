package chaos

import (
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/exchange"
	"fedstack.io/fedstack/internal/view/query"
)

var questions = []v1alpha1.QuestionType{v1alpha1.QuestionObjects, v1alpha1.QuestionRender, v1alpha1.QuestionLeftovers}

// ask leaves a query about one of the tenant's bindings, which the controller may be killed over. It must cause no write
// to a cluster, and be gone when the round ends.
func (r *round) ask(turn int) {
	var bindings v1alpha1.StackBindingList
	Expect(fleet.Hub.Client.List(ctx, &bindings, client.InNamespace(r.Tenant))).To(Succeed())
	if len(bindings.Items) == 0 {
		return
	}
	inbox, err := exchange.NewInbox[query.Reply]()
	Expect(err).NotTo(HaveOccurred())
	about := bindings.Items[turn%len(bindings.Items)].Spec
	asked := &v1alpha1.StackQuery{Spec: v1alpha1.StackQuerySpec{
		Question: v1alpha1.Question{Type: questions[turn%len(questions)], Stack: about.Stack, Cluster: about.Cluster}, PublicKey: inbox.PublicKey(),
	}}
	asked.Namespace, asked.GenerateName = r.Tenant, "asked-"
	Expect(fleet.Hub.Client.Create(ctx, asked)).To(Succeed())
}

func (r *round) openQueries() int {
	var list v1alpha1.StackQueryList
	Expect(fleet.Hub.Client.List(ctx, &list, client.InNamespace(r.Tenant))).To(Succeed())
	return len(list.Items)
}
