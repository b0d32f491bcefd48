package renderer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"fedstack.io/fedstack/internal/chart/protocol"
	"fedstack.io/fedstack/internal/util/text"
)

// call is one request. It takes one attempt, and another for each slow lookup.
type call struct {
	tenant  string
	request protocol.Request
	input   []byte
	lookups lookups
	// onTurn may be nil.
	onTurn func()
	// lookupErr is why the last attempt was aborted at a lookup, if it was.
	lookupErr error
	// elapsed counts against timeout, which is the Pool's unless the request has its own.
	elapsed, timeout time.Duration
}

// subject names the work in messages.
func (c *call) subject() string {
	switch c.request.Operation {
	case protocol.RenderChart:
		return "rendering the chart"
	case protocol.LoadChart:
		return "loading the chart"
	case protocol.BuildManifests:
		return "building the manifests"
	default:
		return "reading the index"
	}
}

func (c *call) checkSize() error {
	noun, limit := "archive", int64(protocol.MaxArchiveBytes)
	if c.request.Operation == protocol.ReadIndex {
		noun, limit = "index", protocol.MaxIndexBytes
	}
	if int64(len(c.input)) > limit {
		return limitExceeded("the %s is larger than the limit of %s", noun, protocol.MiB(limit))
	}
	return nil
}

func (c *call) timedOut(limit time.Duration) *Error {
	if count := len(c.lookups.answers); count > 0 {
		return limitExceeded("%s, with its %s, took longer than the limit of %g seconds", c.subject(), text.Count(count, "lookup"), limit.Seconds())
	}
	return limitExceeded("%s took longer than the limit of %g seconds", c.subject(), limit.Seconds())
}

func (p *Pool) do(ctx context.Context, c *call) (*protocol.Result, error) {
	if err := c.checkSize(); err != nil {
		return nil, err
	}
	if c.timeout == 0 {
		c.timeout = p.options.Timeout
	}
	c.request.InputDigest = sha256.Sum256(c.input)
	queue, leave := p.inputs.join(inputKey{c.tenant, c.request.InputDigest})
	defer leave()
	defer c.lookups.close()
	for {
		result, err := p.attempt(ctx, queue, c)
		if err != nil {
			return nil, err
		}
		if result.Failure == nil {
			return result, nil
		}
		failure := (*Error)(result.Failure)
		if errors.Is(c.lookupErr, errSlowLookup) {
			start := time.Now()
			c.lookupErr = c.lookups.await()
			c.elapsed += time.Since(start)
			if c.lookupErr == nil {
				continue
			}
		}
		if c.lookupErr != nil {
			return nil, fmt.Errorf("%s: %w", failure.at("lookup"), c.lookupErr)
		}
		return nil, failure
	}
}

// attempt waits for a turn among the requests for the same input, then for one among the tenants, and runs the request.
func (p *Pool) attempt(ctx context.Context, queue *inputQueue, c *call) (*protocol.Result, error) {
	if c.elapsed >= c.timeout {
		return nil, c.timedOut(c.timeout)
	}
	if err := queue.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer queue.turns.Release(1)
	if failure := queue.knownFatal(c.request); failure != nil {
		return nil, failure
	}
	if err := p.turns.Acquire(ctx, c.tenant); err != nil {
		return nil, err
	}
	defer p.turns.Release(c.tenant)
	if c.onTurn != nil {
		c.onTurn()
	}
	child, err := p.take(ctx, c.tenant)
	if err != nil {
		return nil, err
	}

	start := time.Now()
	limited, cancel := context.WithTimeout(ctx, c.timeout-c.elapsed)
	defer cancel()
	keep := context.AfterFunc(limited, child.stop)
	result, err := c.converse(ctx, child, c.timeout)
	survived := keep()
	c.elapsed += time.Since(start)
	p.giveBack(child, survived && err == nil && !result.Spent)
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case c.lookupErr != nil && !errors.Is(c.lookupErr, errSlowLookup):
		return nil, fmt.Errorf("lookup: %w", c.lookupErr)
	case survived:
		err = child.causeOfDeath(c.subject(), p.options.MemoryLimit)
	default:
		err = c.timedOut(c.timeout)
	}
	if failure, isLimit := errors.AsType[*Error](err); isLimit && !c.lookups.asked() && c.timeout >= p.options.Timeout {
		queue.recordFatal(c.request, failure)
	}
	return nil, err
}

// converse sends the request, and answers the child's questions until it has a result.
func (c *call) converse(ctx context.Context, child *child, lookupTimeout time.Duration) (*protocol.Result, error) {
	if err := child.encoder.Encode(&c.request); err != nil {
		return nil, err
	}
	for {
		var message protocol.Message
		if err := child.decoder.Decode(&message); err != nil {
			return nil, err
		}
		var answer protocol.Answer
		switch {
		case message.Result != nil:
			return message.Result, nil
		case message.Lookup != nil:
			answer.Content, c.lookupErr = c.lookups.answer(ctx, *message.Lookup, lookupTimeout)
			answer.Abort = c.lookupErr != nil
		case message.WantsInput:
			answer.Content = c.input
		}
		if err := child.encoder.Encode(&answer); err != nil {
			return nil, err
		}
	}
}
