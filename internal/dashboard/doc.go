// Package dashboard serves the web page of fedstackctl dashboard, and the JSON that it shows.
//
// The functions that build each page are pure, and do all filtering and folding, so a response stays small however large
// the fleet is. The scripts in static/ only draw it, and ask again when the server announces a change. Every request to
// the hub or a cluster is made as the user who runs the program.
package dashboard
