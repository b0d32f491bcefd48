// Package clusterproxy serves each cluster's API as the aggregated resource clusters/proxy of the hub. It runs in
// every replica.
//
// The hub says who the caller is, and whether they may use the proxy for a cluster. The request then runs in the cluster
// by impersonation, under a name that no user of that cluster has, so it has only the rights that were granted to
// that name there. The package reads KubeFedClusters and their Secrets. It writes its own certificate to a Secret,
// and to the APIService.
package clusterproxy
