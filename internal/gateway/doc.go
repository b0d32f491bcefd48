// Package gateway accepts the agents' tunnels, and opens streams to any cluster's agent from any replica. It touches
// only its listener and the other replicas. What it needs from the hub, it asks a Directory.
//
// An agent dials whichever replica its Service picks. Each replica keeps a tunnel to every other, its peers, which
// announce their agents over it and relay streams to them. So nothing is written to the hub when an agent connects.
//
// A cluster can have several routes: an agent runs twice in a rolling update, and a half-open tunnel lingers. The
// newest route gets all streams, and those on the others are closed. The others stay open, so that two agents do not
// keep displacing each other, and so that one can take over at once.
//
// # Locking
//
// routeTable.mu guards all routes, and Gateway.mu the peers. Neither is held during I/O, nor while a listener runs.
package gateway
