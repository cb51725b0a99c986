package ecs

import (
	"math/rand/v2"

	arche "github.com/mlange-42/arche/ecs"
)

// mixHash folds v into the hash h, with SplitMix64's finaliser.
func mixHash(h, v uint64) uint64 {
	h = (h ^ v) + 0x9e3779b97f4a7c15
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}

// actor is the player whose action the running system is dealing with, or zero.
func (c *Commands) actor() PlayerID {
	if c.actions.Current == nil {
		return 0
	}
	return PlayerID(c.actions.Current.Player)
}

// occasionHash identifies what a system does to source on this tick. If it does that for an action, or source has a press,
// the hash depends on that and not on the tick, so that it is the same when that reaches the server late.
func (c *Commands) occasionHash(system uint64, source arche.Entity) uint64 {
	h := mixHash(0, system)
	current := c.actions.Current
	if current != nil {
		h = mixHash(mixHash(h, 2<<32|uint64(current.Player)), current.Number)
	}
	switch {
	case c.world.Alive(source):
	case current != nil:
		return h
	default:
		return mixHash(h, uint64(c.tick.Number))
	}
	if origin := (*Origin)(c.world.GetUnchecked(source, c.origin)); origin != nil && origin.Cause != 0 {
		h = mixHash(mixHash(h, 1), uint64(origin.Cause))
	} else {
		h = mixHash(mixHash(h, 2), c.directory.Word(source))
	}
	if current != nil {
		return h
	}
	press := (*Press)(c.world.GetUnchecked(source, c.press))
	owner := (*Owner)(c.world.GetUnchecked(source, c.owner))
	if press != nil && press.Number != 0 && owner != nil {
		return mixHash(mixHash(h, 1<<32|uint64(owner.Player)), uint64(press.Number))
	}
	return mixHash(mixHash(h, 0), uint64(c.tick.Number))
}

// nextCause returns a new cause: a nonzero hash by which a predicted spawn or event is matched with the server's. It
// returns zero outside a shared system, or if source is dead and there is no action.
func (c *Commands) nextCause(source arche.Entity, kind uint64) uint32 {
	if c.sharedSystem == 0 || !c.world.Alive(source) && c.actions.Current == nil {
		return 0
	}
	h := mixHash(c.occasionHash(c.sharedSystem, source), kind)
	c.causeCounts[h]++
	return max(1, uint32(mixHash(h, c.causeCounts[h])))
}

// Random returns numbers that are the same on every side and in every resimulation. They depend on the match's
// seed, the running system, source (which may be zero) and the tick, or else the action that the system is dealing
// with, or the press that source has on this tick.
// Call it once per entity and tick, and draw what you need: a second call starts the same numbers again.
// Clients know the seed, so keep secrets in server-only systems with a source of their own.
func (c *Commands) Random(source arche.Entity) Random {
	stream := c.stream
	if c.version1Random {
		stream = c.sharedSystem
	}
	var r Random
	r.source.Seed(c.seed, c.occasionHash(stream, source))
	return r
}

// Random is a stream of repeatable numbers. It is also a source for [rand.New].
type Random struct{ source rand.PCG }

// Uint64 returns 64 random bits.
func (r *Random) Uint64() uint64 { return r.source.Uint64() }

// Float32 returns a number in [0, 1).
func (r *Random) Float32() float32 { return float32(r.Uint64()>>40) / (1 << 24) }

// IntN returns a number in [0, n). It panics if n is not positive.
func (r *Random) IntN(n int) int {
	if n <= 0 {
		panic("archenet: Random.IntN needs a positive bound")
	}
	return int(r.Uint64() % uint64(n))
}

// Each system draws from a stream of its own. A shared system's stream is its number. The others have one of these
// bits set too.
const (
	unsharedStreams = 1 << 32
	// buildStreams are for the functions that a system passes to Spawn.
	buildStreams = 1 << 33
)

// UseVersion1Random gives all unshared systems and build functions one stream of random numbers, as they had when
// recordings of version 1 were made.
//
// Internal: games do not need this. Use archenet.Verify.
func UseVersion1Random(c *Commands) { c.version1Random = true }
