package ecs

import (
	"math/rand/v2"

	arche "github.com/mlange-42/arche/ecs"
)

// mix folds v into the hash h, with SplitMix64's finaliser.
func mix(h, v uint64) uint64 {
	h = (h ^ v) + 0x9e3779b97f4a7c15
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}

// moment identifies what the running system does to source now. On a tick with a press it depends on the press
// and not on the tick, so that it is the same when the press reaches the server late.
func (c *Commands) moment(system uint64, source arche.Entity) uint64 {
	h := mix(0, system)
	if !c.world.Alive(source) {
		return mix(h, uint64(c.tick.Number))
	}
	if origin := (*Origin)(c.world.GetUnchecked(source, c.origin)); origin != nil && origin.Cause != 0 {
		h = mix(mix(h, 1), uint64(origin.Cause))
	} else {
		h = mix(mix(h, 2), c.directory.Word(source))
	}
	press := (*Press)(c.world.GetUnchecked(source, c.press))
	owner := (*Owner)(c.world.GetUnchecked(source, c.owner))
	if press != nil && press.Number != 0 && owner != nil {
		return mix(mix(h, 1<<32|uint64(owner.Player)), uint64(press.Number))
	}
	return mix(mix(h, 0), uint64(c.tick.Number))
}

// nextCause returns a new nonzero key for a spawn or an event, or zero outside a shared system.
func (c *Commands) nextCause(source arche.Entity, kind uint64) uint32 {
	if c.system == 0 || !c.world.Alive(source) {
		return 0
	}
	h := mix(c.moment(c.system, source), kind)
	c.uses[h]++
	return max(1, uint32(mix(h, c.uses[h])))
}

// Random returns numbers that are the same on every side and in every resimulation. They depend on the match's
// seed, the running system, source (which may be zero) and the tick, or the press if source has one on this tick.
// Call it once per entity and tick, and draw what you need: a second call starts the same numbers again.
// Clients know the seed, so keep secrets in server-only systems with a source of their own.
func (c *Commands) Random(source arche.Entity) Random {
	stream := c.stream
	if c.oneUnsharedStream {
		stream = c.system
	}
	var r Random
	r.source.Seed(c.seed, c.moment(stream, source))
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

// Each system draws from a stream of its own. A shared system's is its number, and these set the others apart.
const (
	unsharedStreams = 1 << 32
	// buildStreams are for the functions that a system passes to Spawn.
	buildStreams = 1 << 33
)

// UseVersion1Random gives all unshared systems and build functions one stream of random numbers, as they had when
// recordings of version 1 were made. archenet calls it to verify those.
func UseVersion1Random(c *Commands) { c.oneUnsharedStream = true }
