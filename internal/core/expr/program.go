// Package expr compiles and evaluates the CEL expressions that users write. It does no I/O and reads no clock.
package expr

import (
	"context" //nolint:depguard // It only interrupts an evaluation.
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/internal/util/tree"
)

// Environment is the API server's CEL environment, with its libraries and its cost limit for one evaluation, and with
// base64. It is built on first use, because most hubs have no expressions.
var Environment = sync.OnceValues(func() (*cel.Env, error) {
	base := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())
	// The library encodes only bytes, and the fields of an object are strings.
	encodeString := cel.Overload("base64_encode_string", []*cel.Type{cel.StringType}, cel.StringType, cel.UnaryBinding(func(text ref.Val) ref.Val {
		return types.String(base64.StdEncoding.EncodeToString(fmt.Append(nil, text.Value())))
	}))
	return base.StoredExpressionsEnv().Extend(
		cel.Variable("self", cel.DynType), ext.Encoders(ext.EncodersVersion(0)), cel.Function("base64.encode", encodeString), keyOrderFunction)
})

var (
	// ErrDeferred means that an expression has not been evaluated yet.
	ErrDeferred = errors.New("waits for its turn to be evaluated")
	// ErrMissing means that an expression reads a field or an entry that is not there.
	ErrMissing = errors.New("a field is missing")
	// errRedacted stands for an error that may quote a secret operand.
	errRedacted = errors.New("evaluation failed")
)

// Program is a compiled expression over the variable self.
type Program struct {
	source  string
	result  *cel.Type
	program cel.Program
}

// Compile parses and type-checks an expression in an environment that extends Environment.
func Compile(newEnvironment func() (*cel.Env, error), source string) (*Program, error) {
	return compile(newEnvironment, source, func(*cel.Ast) {})
}

func compile(newEnvironment func() (*cel.Env, error), source string, rewrite func(*cel.Ast)) (*Program, error) {
	env, err := newEnvironment()
	if err != nil {
		return nil, fmt.Errorf("setting up CEL: %w", err)
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("at %d:%d: %s", first.Location.Line(), first.Location.Column()+1, first.Message)
	}
	rewrite(checked)
	program, err := env.Program(checked, cel.InterruptCheckFrequency(celconfig.CheckFrequency), keyOrderCost)
	if err != nil {
		return nil, err
	}
	return &Program{source: source, result: checked.OutputType(), program: program}, nil
}

func (p *Program) String() string { return p.source }

// ResultType is what the type check found. It is cel.DynType if only an evaluation can tell.
func (p *Program) ResultType() *cel.Type { return p.result }

// Run also returns the cost in CEL's units. It returns ErrDeferred if ctx ends first. If self is sensitive, no error
// quotes it.
func (p *Program) Run(ctx context.Context, self tree.Value, sensitive bool) (result ref.Val, cost uint64, err error) {
	result, details, err := p.program.ContextEval(ctx, tree.Map{"self": self})
	cost = ptr.Deref(details.ActualCost(), 0)
	cancelled, wasCancelled := errors.AsType[interpreter.EvalCancelledError](err)
	switch {
	case err == nil:
		return result, cost, nil
	case ctx.Err() != nil:
		return nil, cost, ErrDeferred
	case wasCancelled && cancelled.Cause == interpreter.CostLimitExceeded:
		return nil, max(cost, celconfig.PerCallLimit), err
	case readsMissingField(err) && sensitive:
		return nil, cost, ErrMissing
	case readsMissingField(err):
		return nil, cost, fmt.Errorf("%w (%w)", ErrMissing, err)
	case sensitive:
		return nil, cost, errRedacted
	}
	return nil, cost, err
}

// RunWith is for an expression of FedStack's own, whose environment has further variables.
func (p *Program) RunWith(variables tree.Map) (ref.Val, error) {
	result, _, err := p.program.Eval(variables)
	return result, err
}

// readsMissingField matches on the message, because cel-go does not export these errors.
func readsMissingField(err error) bool {
	message := err.Error()
	return strings.HasPrefix(message, "no such key") || strings.HasPrefix(message, "index out of bounds")
}
