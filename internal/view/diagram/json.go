package diagram

import "encoding/json"

type jsonNode struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	// Details has the other lines of the box.
	Details []string `json:"details,omitempty"`
	// Rounded is as in box.
	Rounded bool `json:"rounded,omitempty"`
}

type jsonEdge struct {
	From  int    `json:"from"`
	To    int    `json:"to"`
	Kind  string `json:"kind"`
	Label string `json:"label,omitempty"`
}

var jsonEdgeKinds = map[edgeKind]string{explicitDependency: "Explicit", inferredDependency: "Inferred", containment: "Containment"}

// MarshalJSON writes the diagram as a list of nodes, and a list of the edges between their IDs.
func (d *Diagram) MarshalJSON() ([]byte, error) {
	encoded := struct {
		Nodes []jsonNode `json:"nodes"`
		Edges []jsonEdge `json:"edges"`
	}{Nodes: []jsonNode{}, Edges: []jsonEdge{}}
	for i, b := range d.boxes {
		encoded.Nodes = append(encoded.Nodes, jsonNode{ID: i, Name: b.lines[0], Details: b.lines[1:], Rounded: b.rounded})
	}
	for _, e := range d.edges {
		encoded.Edges = append(encoded.Edges, jsonEdge{From: e.from, To: e.to, Kind: jsonEdgeKinds[e.kind], Label: e.label})
	}
	return json.Marshal(encoded)
}
