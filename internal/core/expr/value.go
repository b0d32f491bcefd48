package expr

import (
	"context" //nolint:depguard // It only interrupts an evaluation.
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"fedstack.io/fedstack/internal/util/tree"
)

// maxDepth is far below the nesting that an API server accepts, since a value is put into other objects.
const maxDepth = 100

// ValueProgram is an expression whose result is JSON. The same operand always gives the same bytes.
type ValueProgram struct {
	*Program
	maxBytes int
	fields   []string
}

// CompileValue compiles an expression whose result may take up to maxBytes as JSON.
func CompileValue(source string, maxBytes int) (*ValueProgram, error) {
	var fields []string
	program, err := compile(Environment, source, func(checked *cel.Ast) {
		fields = fieldsRead(checked)
		walkMapsInKeyOrder(checked)
	})
	if err != nil {
		return nil, err
	}
	return &ValueProgram{Program: program, maxBytes: maxBytes, fields: fields}, nil
}

// ReadsOnly reports whether all that the expression reads is within some fields, such as "self.status".
func (p *ValueProgram) ReadsOnly(allowed ...string) bool {
	return !slices.ContainsFunc(p.fields, func(field string) bool {
		return !slices.ContainsFunc(allowed, func(within string) bool { return strings.HasPrefix(field+".", within+".") })
	})
}

// Evaluate is Run, with the result as JSON. A result that is null counts as ErrMissing.
func (p *ValueProgram) Evaluate(ctx context.Context, self tree.Value, sensitive bool) (encoded json.RawMessage, cost uint64, err error) {
	result, cost, err := p.Run(ctx, self, sensitive)
	if err != nil {
		return nil, cost, err
	}
	decoded, err := (&converter{limit: p.maxBytes}).convert(result, 0)
	switch {
	case err != nil:
		return nil, cost, err
	case decoded == nil:
		return nil, cost, ErrMissing
	}
	if encoded, err = json.Marshal(decoded); len(encoded) > p.maxBytes {
		return nil, cost, TooLarge(p.maxBytes)
	}
	return encoded, cost, err
}

// TooLarge returns the error for a value that is over a limit. It leaves out the size, which may be secret.
func TooLarge(maxBytes int) error {
	return fmt.Errorf("the value is too large: the limit is %d KiB", maxBytes>>10)
}

// converter turns a CEL value into decoded JSON. It counts as it goes, because a cheap expression can repeat a large
// operand any number of times. Its errors quote no value.
type converter struct{ size, limit int }

func (c *converter) convert(value ref.Val, depth int) (tree.Value, error) {
	if c.size++; c.size > c.limit {
		return nil, TooLarge(c.limit)
	}
	if depth > maxDepth {
		return nil, fmt.Errorf("the value is nested more than %d levels deep", maxDepth)
	}
	switch typed := value.(type) {
	case types.Null:
		return nil, nil //nolint:nilnil // That is JSON's null.
	case types.Bool, types.Int:
		return typed.Value(), nil
	case types.Uint:
		if typed > math.MaxInt64 {
			return nil, errors.New("the value is too large for an integer")
		}
		return int64(typed), nil
	case types.Double:
		return convertNumber(float64(typed))
	case types.String:
		return c.convertText(string(typed))
	case types.Bytes:
		return c.convertText(string(typed))
	case types.Timestamp, types.Duration:
		return typed.ConvertToType(types.StringType).Value(), nil
	case *types.Optional:
		if !typed.HasValue() {
			return nil, nil //nolint:nilnil // That is JSON's null.
		}
		return c.convert(typed.GetValue(), depth)
	case traits.Mapper:
		return c.convertMap(typed, depth)
	case traits.Lister:
		return c.convertList(typed, depth)
	}
	return nil, fmt.Errorf("the value is a %s, which JSON does not have: convert it to a string or a number", value.Type().TypeName())
}

func convertNumber(number float64) (tree.Value, error) {
	switch {
	case math.IsNaN(number) || math.IsInf(number, 0):
		return nil, errors.New("the value is not a finite number")
	case number == math.Trunc(number) && math.Abs(number) < math.MaxInt64:
		// That is how it would be read back.
		return int64(number), nil
	}
	return number, nil
}

func (c *converter) convertText(text string) (string, error) {
	if c.size += len(text); c.size > c.limit {
		return "", TooLarge(c.limit)
	}
	if !utf8.ValidString(text) {
		return "", errors.New("the value is not text: use base64.encode")
	}
	return text, nil
}

func (c *converter) convertList(list traits.Lister, depth int) (tree.Value, error) {
	items := []tree.Value{}
	for iterator := list.Iterator(); iterator.HasNext() == types.True; {
		item, err := c.convert(iterator.Next(), depth+1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func (c *converter) convertMap(mapper traits.Mapper, depth int) (tree.Value, error) {
	fields := tree.Map{}
	// In any other order, the same value could give different errors.
	sorted, _ := sortKeys(mapper).(sortedMap)
	for _, key := range sorted.keys {
		text, isString := key.(types.String)
		if !isString {
			return nil, errors.New("the value has a map whose keys are not strings")
		}
		name, err := c.convertText(string(text))
		if err != nil {
			return nil, err
		}
		if fields[name], err = c.convert(mapper.Get(key), depth+1); err != nil {
			return nil, err
		}
	}
	return fields, nil
}
