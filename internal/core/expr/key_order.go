package expr

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// CEL walks a map in no fixed order. A value that is built that way would differ each time, and its consumers would be
// rewritten for ever. So the range of every loop goes through a function that fixes the order.

// inKeyOrder is the name of that function, which no user can write.
const inKeyOrder = "@inKeyOrder"

var (
	keyOrderFunction = cel.Function(inKeyOrder, cel.Overload(inKeyOrder, []*cel.Type{cel.DynType}, cel.DynType, cel.UnaryBinding(sortKeys)))

	keyOrderCost = cel.CostTrackerOptions(interpreter.OverloadCostTracker(inKeyOrder, func(_ []ref.Val, result ref.Val) *uint64 {
		sorted, _ := result.(sortedMap)
		return new(uint64(len(sorted.keys)))
	}))
)

func walkMapsInKeyOrder(checked *cel.Ast) {
	native, factory := checked.NativeRep(), ast.NewExprFactory()
	id := ast.MaxID(native)
	ast.PostOrderVisit(native.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		if node.Kind() != ast.ComprehensionKind {
			return
		}
		id++
		loop := node.AsComprehension()
		native.SetReference(id, ast.NewFunctionReference(inKeyOrder))
		node.SetKindCase(factory.NewComprehensionTwoVar(node.ID(), factory.NewCall(id, inKeyOrder, loop.IterRange()),
			loop.IterVar(), loop.IterVar2(), loop.AccuVar(), loop.AccuInit(), loop.LoopCondition(), loop.LoopStep(), loop.Result()))
	}))
}

type sortedMap struct {
	traits.Mapper
	keys []ref.Val
}

func (m sortedMap) Iterator() traits.Iterator {
	return types.NewRefValList(types.DefaultTypeAdapter, m.keys).Iterator()
}

// sortKeys returns any value but a map as it is.
func sortKeys(value ref.Val) ref.Val {
	mapper, isMap := value.(traits.Mapper)
	if !isMap {
		return value
	}
	keys := itemsOf(mapper)
	slices.SortFunc(keys, func(a, b ref.Val) int {
		if comparer, ordered := a.(traits.Comparer); ordered && a.Type() == b.Type() {
			order, _ := comparer.Compare(b).(types.Int)
			return int(order)
		}
		return cmp.Compare(fmt.Sprint(a.Type(), a), fmt.Sprint(b.Type(), b))
	})
	return sortedMap{Mapper: mapper, keys: keys}
}

// itemsOf returns the entries of a list, or the keys of a map.
func itemsOf(container traits.Iterable) (items []ref.Val) {
	for iterator := container.Iterator(); iterator.HasNext() == types.True; {
		items = append(items, iterator.Next())
	}
	return items
}
