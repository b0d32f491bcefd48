package query

import (
	"context"
	"errors"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/leftovers"
	"fedstack.io/fedstack/internal/hub/tenancy"
	"fedstack.io/fedstack/internal/view/diff"
)

// Removal is what has become of one leftover. It has either an Outcome, to print after the leftover, or an Error.
type Removal struct {
	Outcome string `json:"outcome,omitempty"`
	Error   string `json:"error,omitempty"`
}

// RemoveLeftovers removes some of what Leftovers has returned to an administrator, and says what became of each.
func (c *Client) RemoveLeftovers(ctx context.Context, found []leftovers.Leftover) ([]Removal, error) {
	if len(found) == 0 || found[0].IsRemovable() {
		removals := make([]Removal, len(found))
		for i, leftover := range found {
			removals[i] = remove(ctx, leftover)
		}
		return removals, nil
	}
	request := Request{Question: v1alpha1.Question{Type: v1alpha1.QuestionRemoveLeftovers}, Leftovers: found}
	reply, err := c.sendQuery(ctx, c.local.Namespace, request.Question, request.asAdministrator())
	if err != nil {
		return nil, err
	}
	answer, err := reply.result()
	return answer.Removals, err
}

func (a Answerer) leftovers(ctx context.Context, request Request) (answer Answer, err error) {
	scope := leftovers.Scope{Cluster: request.Cluster, Tunnels: a.Tunnels}
	if a.Audience != diff.Administrator {
		scope.Namespace = request.Namespace
		if scope.Tenant, err = tenancy.Get(ctx, a, request.Namespace, a.Namespace); err != nil {
			return answer, err
		}
	}
	answer.Leftovers, err = leftovers.Find(ctx, a.Client, a.Namespace, scope)
	return answer, err
}

// removeLeftovers searches again, and removes only what is still found. So the request cannot name just any object.
func (a Answerer) removeLeftovers(ctx context.Context, request Request) (answer Answer, err error) {
	if a.Audience != diff.Administrator {
		return answer, errors.New("only an administrator of the hub may remove leftovers")
	}
	type search struct {
		found []leftovers.Leftover
		err   error
	}
	searches := map[string]search{}
	for _, named := range request.Leftovers {
		result, searched := searches[named.Cluster]
		if !searched {
			result.found, result.err = leftovers.Find(ctx, a.Client, a.Namespace, leftovers.Scope{Cluster: named.Cluster, Tunnels: a.Tunnels})
			searches[named.Cluster] = result
		}
		removal := Removal{Outcome: "skipped: it is no longer left over"}
		if index := slices.IndexFunc(result.found, named.Matches); index >= 0 {
			removal = remove(ctx, result.found[index])
		} else if result.err != nil {
			removal = Removal{Error: result.err.Error()}
		}
		answer.Removals = append(answer.Removals, removal)
	}
	return answer, nil
}

func remove(ctx context.Context, leftover leftovers.Leftover) Removal {
	outcome, err := leftover.Remove(ctx)
	if err != nil {
		return Removal{Error: err.Error()}
	}
	return Removal{Outcome: outcome}
}
