package query

import (
	"context"
	"errors"
	"fmt"
	"net"
)

var errBehindAgent = errors.New("only the controller can reach its agent")

// noTunnels is the connection.Tunnels of a process that can reach no agent. It returns why, for each attempt.
type noTunnels func() error

func (fail noTunnels) Dial(context.Context, string) (net.Conn, error) { return nil, fail() }
func (fail noTunnels) Await(context.Context, string) error            { return fail() }

// answerItself hands the whole question over to the controller as soon as it meets a cluster that is behind an agent.
// If the controller does not answer, the other clusters still do.
func (c *Client) answerItself(ctx context.Context, request Request) (Answer, error) {
	attempt, handOver := context.WithCancelCause(ctx)
	defer handOver(nil)
	local := c.local
	local.Tunnels = noTunnels(func() error {
		handOver(errBehindAgent)
		return errBehindAgent
	})
	answer, err := local.Answer(attempt, request)
	if !errors.Is(context.Cause(attempt), errBehindAgent) {
		return answer, err
	}

	namespace, input := c.local.Namespace, request.asAdministrator()
	// Whoever may only read the system namespace gets a tenant's answer.
	if request.Namespace != "" && c.isDeniedQueries(ctx, "patch", namespace) {
		namespace, input = request.Namespace, Input{Proposal: request.Proposal}
	}
	reply, err := c.sendQuery(ctx, namespace, request.Question, input)
	if err == nil {
		return reply.result()
	}
	local.Tunnels = noTunnels(func() error { return fmt.Errorf("%w, and %s", errBehindAgent, err.Error()) })
	return local.Answer(ctx, request)
}
