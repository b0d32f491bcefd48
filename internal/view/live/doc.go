// Package live reads objects, Events and logs from member clusters as the current user, for the CLI and the dashboard.
//
// It connects only through the contexts of the user's kubeconfig that match a cluster which it is asked about, and
// writes nothing. What it returns is a cluster's text, and is not safe to print as it is.
package live
