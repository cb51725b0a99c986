package codec

import (
	"math/bits"

	"github.com/archenet/archenet/replication/internal/store"
)

const (
	// LaneBits is the width of a lane. A word of [Lanes] has one lane for each guessed field of a row, with the last field
	// lowest. A lane counts steps, with VelocityBits of fraction.
	LaneBits  = 16
	everyLane = 0x0001_0001_0001_0001
)

// Lanes has a word of lanes for each place of a block.
type Lanes [store.BlockSize]uint64

// NoLanes is all zeros. It is never written to.
var NoLanes Lanes

// PackedBits is the most bits that a code may have and still take another nudge from the tables.
const PackedBits = 56 - 1 - 2*MaxTabled

// PackNudges joins the nudges of rows into one code, lowest place first. A row's misses are now[place] - then[place], and
// fields[place] is how many it has. It stops at a row that misses by more than a step, or once the code is longer than
// [PackedBits]. It returns the rows that got a nudge, and those that it did not reach.
//
//go:noinline
func PackNudges(now, then *Lanes, fields *[store.BlockSize]uint8, rows uint64) (code uint64, length int, nudged, rest uint64) {
	const (
		// Adding bias rounds each lane as a guess is rounded, and leaves a two-bit miss above its fraction.
		bias     = (asGuessed<<VelocityBits + 1<<(VelocityBits-1) - 1) * everyLane
		missBits = 3 << VelocityBits * everyLane
		beyond   = (1<<LaneBits - 4<<VelocityBits) * everyLane
		// Multiplying by gather collects the misses of the four lanes in the top byte.
		gather = 1<<48 | 1<<34 | 1<<20 | 1<<6
	)
	for rows != 0 {
		place := bits.TrailingZeros64(rows)
		off := now[place] - then[place] + bias
		nudge := nudgeCodes[fields[place]%8][off&missBits*gather>>56]
		if off&beyond != 0 || nudge == 0 {
			break
		}
		rest = rows & (rows - 1)
		code, length = code|nudge.value()<<(length&63), length+int(nudge.length())
		nudged, rows = nudged|(rows^rest)&nudge.mask(), rest
		if length > PackedBits {
			break
		}
	}
	return code, length, nudged, rows
}
