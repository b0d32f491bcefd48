package live

import (
	"errors"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"fedstack.io/fedstack/internal/view/query"
)

func TestWhichContextReachesACluster(t *testing.T) {
	type servers = map[string]string
	joined := []query.Cluster{
		{Name: "eu", Server: "EU.example.com"},
		{Name: "us", Server: "https://gateway.example.com/clusters/us"},
		{Name: "left", Server: "shared.example.com:6443"},
		{Name: "right", Server: "shared.example.com:6443"},
	}
	for name, test := range map[string]struct {
		cluster        string
		contexts       servers
		want, pointsAt string
		byNameOnly     bool
	}{
		"name and server":               {cluster: "eu", contexts: servers{"admin": "https://eu.example.com", "eu": "https://eu.example.com"}, want: "eu"},
		"server, in another spelling":   {cluster: "eu", contexts: servers{"admin@eu": "https://eu.example.com.:443/"}, want: "admin@eu"},
		"server before name":            {cluster: "eu", contexts: servers{"eu": "https://old.example.com", "new": "https://eu.example.com"}, want: "new"},
		"the hub's among several":       {cluster: "eu", contexts: servers{"admin": "https://eu.example.com", "hub": "https://eu.example.com"}, want: "hub"},
		"name alone":                    {cluster: "eu", contexts: servers{"eu": "https://bastion.example.com"}, want: "eu", byNameOnly: true},
		"name, with another's server":   {cluster: "eu", contexts: servers{"eu": "https://gateway.example.com/clusters/us"}, pointsAt: "us"},
		"another port":                  {cluster: "eu", contexts: servers{"other": "https://eu.example.com:6443"}},
		"another path":                  {cluster: "us", contexts: servers{"other": "https://gateway.example.com/clusters/ap"}},
		"a shared server alone":         {cluster: "left", contexts: servers{"right": "https://shared.example.com:6443"}},
		"a shared server, and the name": {cluster: "right", contexts: servers{"left": "https://shared.example.com:6443", "right": "https://shared.example.com:6443"}, want: "right"},
		"an unknown server, by name":    {cluster: "ap", contexts: servers{"ap": "https://ap.example.com"}, want: "ap"},
		"a context without a server":    {cluster: "ap", contexts: servers{"ap": "", "other": ""}},
	} {
		kubeconfig := clientcmdapi.NewConfig()
		kubeconfig.CurrentContext = "hub"
		for context, server := range test.contexts {
			kubeconfig.Contexts[context], kubeconfig.Clusters[context] = &clientcmdapi.Context{Cluster: context}, &clientcmdapi.Cluster{Server: server}
		}
		fleet := NewFleet(*kubeconfig, joined, Options{})
		got, err := fleet.contextFor(test.cluster)
		missing, isMissing := errors.AsType[*NoContextError](err)
		if got != test.want || isMissing != (test.want == "") || isMissing && missing.PointsAt != test.pointsAt || fleet.MatchedByNameOnly(test.cluster) != test.byNameOnly {
			t.Errorf("%s: got %q (%v), by name only %t", name, got, err, fleet.MatchedByNameOnly(test.cluster))
		}
	}
}
