package chaos

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = It("The audit log shows as done exactly the writes that landed, although their sender went away", func() {
	const home, attempts = "abandoned", 300
	r := fleet
	r.kubectl("create namespace " + home)
	r.kubectl("create rolebinding sender --clusterrole cluster-admin --serviceaccount " + home + ":sender -n " + home)
	r.kubectl("create serviceaccount sender -n " + home)
	config := rest.AnonymousClientConfig(r.Hub.Config)
	config.Host, config.QPS, config.BearerToken = r.hubAddress, -1, strings.TrimSpace(r.kubectl("create token sender -n "+home))
	sender, err := kubernetes.NewForConfig(config)
	Expect(err).NotTo(HaveOccurred())
	create := func(ctx context.Context, name string) error {
		_, err := sender.CoreV1().Secrets(home).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		return err
	}
	Eventually(create).WithArguments(ctx, "first").Should(Succeed())

	// Patience follows the server's pace, so that the sender gives up about when the write lands.
	patience, abandoned := time.Millisecond, 0
	for attempt := range attempts {
		brief, cancel := context.WithTimeout(ctx, patience)
		if create(brief, fmt.Sprint("attempt-", attempt)) == nil {
			patience /= 2
		} else {
			patience, abandoned = patience*11/10, abandoned+1
		}
		cancel()
	}
	Expect(abandoned).To(BeNumerically(">", attempts/2))

	Eventually(func(g Gomega) {
		var secrets corev1.SecretList
		g.Expect(r.Hub.Client.List(ctx, &secrets, client.InNamespace(home))).To(Succeed())
		writes, err := r.Hub.Writes()
		g.Expect(err).NotTo(HaveOccurred())
		landed, done := []string{}, []string{}
		for _, secret := range secrets.Items {
			landed = append(landed, secret.Name)
		}
		for _, write := range writes {
			if write.Namespace == home && write.Code < http.StatusMultipleChoices {
				done = append(done, write.Name)
			}
		}
		g.Expect(done).To(ConsistOf(landed))
	}).WithTimeout(10 * time.Second).Should(Succeed())
})
