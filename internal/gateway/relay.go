package gateway

import (
	"io"
	"net"
	"time"

	"k8s.io/client-go/util/workqueue"

	"fedstack.io/fedstack/internal/gateway/tunnel"
)

// peerRequest starts each stream from one replica to another. It and announcement pass between releases.
type peerRequest struct {
	// Cluster names the agent to relay the stream to. If it is empty, the stream is for announcements.
	Cluster string `json:"cluster,omitempty"`
}

// announcement describes a replica's newest tunnel from a cluster, and replaces the last one for that cluster.
type announcement struct {
	Cluster   string `json:"cluster"`
	Connected bool   `json:"connected,omitempty"`
	Version   string `json:"version,omitempty"`
	// Age stands in for a time, so that the replicas' clocks need not agree.
	Age time.Duration `json:"age,omitempty"`
}

// servePeer answers a peer's streams until its session ends.
func (g *Gateway) servePeer(session *tunnel.Session) {
	for {
		stream, err := session.Accept()
		if err != nil {
			return
		}
		go func() {
			defer stream.Close()
			switch request, err := tunnel.ReadMessage[peerRequest](stream); {
			case err != nil:
			case request.Cluster == "":
				g.announce(stream)
			default:
				g.relay(stream, request.Cluster)
			}
		}()
	}
}

// newestLocal is nil if no agent of a cluster has dialed this replica. Routes through peers are never passed on.
func (g *Gateway) newestLocal(cluster string) *route {
	if tunnels := g.routes.localRoutes(cluster); len(tunnels) > 0 {
		return tunnels[len(tunnels)-1]
	}
	return nil
}

// announce tells a peer of this replica's agents, until the stream ends.
func (g *Gateway) announce(stream net.Conn) {
	changed := workqueue.NewTyped[string]()
	defer g.routes.subscribe(changed.Add)()
	go func() {
		_, _ = io.Copy(io.Discard, stream)
		changed.ShutDown()
	}()
	announced := map[string]*route{}
	for {
		cluster, ended := changed.Get()
		if ended {
			return
		}
		changed.Done(cluster)
		newest, news := g.newestLocal(cluster), announcement{Cluster: cluster}
		if newest == announced[cluster] {
			continue
		}
		delete(announced, cluster)
		if newest != nil {
			announced[cluster] = newest
			news.Connected, news.Version, news.Age = true, newest.version, g.options.Timers.Clock.Since(newest.since)
		}
		if tunnel.WriteMessage(stream, news) != nil {
			return
		}
	}
}

// relay joins a peer's stream to a new one to a cluster's agent. When either ends, so does the other.
func (g *Gateway) relay(fromPeer net.Conn, cluster string) {
	newest := g.newestLocal(cluster)
	if newest == nil {
		return
	}
	toAgent, err := newest.open()
	if err != nil {
		return
	}
	defer toAgent.Close()
	go func() {
		defer toAgent.Close()
		_, _ = io.Copy(toAgent, fromPeer)
	}()
	_, _ = io.Copy(fromPeer, toAgent)
}
