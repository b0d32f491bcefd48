package scheduler

import (
	"cmp"
	"container/heap"
	"crypto/sha256"
	"math"
)

// Unlimited is a Party's Max, or Room, when there is none.
const Unlimited = math.MaxInt32

// Party is a cluster's claim on some replicas.
type Party struct {
	Name             string
	Weight, Min, Max int32
	// Has is its share so far, and Keep as much of that as stays whatever the weights say.
	Has, Keep int32
	// Room is the most that it gets while any other has room.
	Room int32
	// LastResort parties get more than their Room only after all others.
	LastResort bool
}

// Each replica that a party could get has a rank, and the total is handed out in that order. The
// order does not depend on the total, so no share falls when the total rises.
type rank int

const (
	minimum rank = iota
	kept
	weighted
	// stranded replicas have no room anywhere, and stay where they are.
	stranded
	crowded
	lastResort
	never
)

// rankOf ranks a party's nth replica, counting from one.
func (p Party) rankOf(n int32) rank {
	wanted := p.Weight > 0 || n <= p.Min
	switch fits := n <= p.Room; {
	case n > p.Max:
		return never
	case fits && n <= p.Min:
		return minimum
	case fits && n <= p.Keep:
		return kept
	case fits && wanted:
		return weighted
	case !wanted && n > p.Keep:
		return never
	case n <= p.Has:
		return stranded
	case p.LastResort:
		return lastResort
	}
	return crowded
}

// Divide gives each party its share of a total, by the Sainte-Laguë method. The shares fall short of
// the total only if maximums, or weights of zero, leave no place. Ties go by the seed, so that the
// remainders of different workloads land in different clusters.
func Divide(total int32, seed string, parties []Party) []int32 {
	shares, queue := make([]int32, len(parties)), make(bids, len(parties))
	for i, party := range parties {
		lot := sha256.Sum256([]byte(seed + "/" + party.Name))
		queue[i] = &bid{party: i, weight: int64(party.Weight), n: 1, rank: party.rankOf(1), lot: string(lot[:])}
	}
	heap.Init(&queue)
	for ; total > 0 && len(queue) > 0 && queue[0].rank != never; total-- {
		best := queue[0]
		shares[best.party] = best.n
		best.n++
		best.rank = parties[best.party].rankOf(best.n)
		heap.Fix(&queue, 0)
	}
	return shares
}

// bid is a party's bid for its nth replica.
type bid struct {
	party  int
	weight int64
	n      int32
	rank   rank
	lot    string
}

type bids []*bid

func (b bids) Less(i, j int) bool {
	x, y := b[i], b[j]
	// The higher of weight/(2n-1) wins. Minimums go round in turn.
	quotient := cmp.Compare(y.weight*(2*int64(x.n)-1), x.weight*(2*int64(y.n)-1))
	if x.rank == minimum {
		quotient = cmp.Or(cmp.Compare(x.n, y.n), quotient)
	}
	return cmp.Or(cmp.Compare(x.rank, y.rank), quotient, cmp.Compare(x.n, y.n), cmp.Compare(x.lot, y.lot)) < 0
}

func (b bids) Len() int      { return len(b) }
func (b bids) Swap(i, j int) { b[i], b[j] = b[j], b[i] }

// The heap never changes size.
func (bids) Push(any) {}
func (bids) Pop() any { return nil }
