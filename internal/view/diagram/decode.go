package diagram

import (
	"encoding/json"
	"fmt"
)

// UnmarshalJSON reads what MarshalJSON writes. The diagram can be written again, but not added to.
func (d *Diagram) UnmarshalJSON(encoded []byte) error {
	var decoded struct {
		Nodes []jsonNode `json:"nodes"`
		Edges []jsonEdge `json:"edges"`
	}
	if err := json.Unmarshal(encoded, &decoded); err != nil {
		return err
	}
	*d = Diagram{}
	for _, node := range decoded.Nodes {
		d.boxes = append(d.boxes, box{lines: append([]string{node.Name}, node.Details...), rounded: node.Rounded})
	}
	kinds := map[string]edgeKind{}
	for kind, name := range jsonEdgeKinds {
		kinds[name] = kind
	}
	for _, e := range decoded.Edges {
		if min(e.From, e.To) < 0 || max(e.From, e.To) >= len(d.boxes) {
			return fmt.Errorf("the edge from %d to %d names no node", e.From, e.To)
		}
		d.edges = append(d.edges, edge{from: e.From, to: e.To, kind: kinds[e.Kind], label: e.Label})
	}
	return nil
}
