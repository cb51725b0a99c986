package codec

import (
	"math/bits"

	"github.com/archenet/archenet/replication/internal/store"
)

const (
	// A course has a lane for each field, the last field lowest, in steps with paceBits of fraction.
	LaneBits  = 16
	everyLane = 0x0001_0001_0001_0001
)

// Lanes is a word for each place of a block.
type Lanes [store.BlockSize]uint64

// NoLanes is never written to.
var NoLanes Lanes

// PackedBits is how full a word may be and still take another tabled nudge.
const PackedBits = 56 - 1 - 2*MaxTabled

// PackNudges joins the nudges of the first rows, which are off their guesses by now less then, until one is far off or
// there are over packedBits.
//
//go:noinline
func PackNudges(now, then *Lanes, fields *[store.BlockSize]uint8, rows uint64) (code uint64, length int, nudged, rest uint64) {
	const (
		// This rounds as a guess does, and makes a miss of the whole steps.
		bias     = (asGuessed<<VelocityBits + 1<<(VelocityBits-1) - 1) * everyLane
		missBits = 3 << VelocityBits * everyLane
		beyond   = (1<<LaneBits - 4<<VelocityBits) * everyLane
		// A product with this has each lane's miss in its top byte.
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
