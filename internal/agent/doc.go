// Package agent is fedstack-agent: it keeps a tunnel open to the hub's gateway, and passes the requests that come
// through it to its own API server. It decides nothing about stacks, and listens on no port.
//
// It dials only the gateway, or the proxy in front of it, and its API server. There it reads and patches one Secret.
// It uses none of client-go's typed clients, whose scheme would cost memory for every built-in kind.
package agent
