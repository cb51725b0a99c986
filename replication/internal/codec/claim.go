package codec

import (
	"cmp"
	"encoding/binary"
	"hash/crc64"
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

const (
	// ClaimHashBits is how much of a claim's hash is sent. A false match would leave the client with a wrong baseline, so
	// this is more than 32: a server that checks 1,500 wrong claims a second meets one in about twenty years.
	ClaimHashBits = 40
	// ClaimTickBits is how much of a claim's tick is sent. The hash covers all of it.
	ClaimTickBits = 5
	// MaxClaimsInAck allows for a frame that is four snapshots long.
	MaxClaimsInAck = 4
)

var claimTable = crc64.MakeTable(crc64.ECMA)

// Claim is the state that a client predicts for its own entities at the tick of a snapshot. The client sends its hash ahead of
// that tick. If the server's state has the same hash, both sides put the claim over the baseline, and so nothing of it is sent.
//
// It has the fixed words of reconciled components. Tails and the other components are always coded against the baseline.
type Claim struct {
	Tick int64
	// entities is in order of ID.
	entities []claimed
	words    []uint64
}

type claimed struct {
	id ecs.NetID
	// components are those that the entity has in the baseline. from is where its words start.
	components state.Set
	from       int
}

// Reset empties the claim for a tick, and keeps its memory.
func (c *Claim) Reset(tick int64) { c.Tick, c.entities, c.words = tick, c.entities[:0], c.words[:0] }

// Add claims the value now for an entity whose baseline is base, unless it is blended, has since lost a reconciled component, does
// not exist, or only one of the two is packed. Add entities in order of ID. It reports whether the claimed words differ from the baseline's.
func (c *Claim) Add(id ecs.NetID, now, base state.Value) (changed bool) {
	if now.Shape == nil || now.Shape.IsPacked != base.Shape.IsPacked {
		return false
	}
	from, nowParts := len(c.words), now.Shape.Parts
	for i := range base.Shape.Parts {
		part := &base.Shape.Parts[i]
		if !part.Reconciled {
			continue
		}
		if part.Blended || !now.Shape.Set.Has(part.Index) {
			c.words = c.words[:from]
			return false
		}
		for nowParts[0].Component != part.Component {
			nowParts = nowParts[1:]
		}
		words := now.Words[nowParts[0].From:nowParts[0].To]
		c.words = append(c.words, words...)
		changed = changed || !slices.Equal(words, base.Words[part.From:part.To])
	}
	c.entities = append(c.entities, claimed{id, base.Shape.SentSet, from})
	return changed
}

// Hash returns the bits that stand for the claim on the wire. scratch is memory that it may reuse.
func (c *Claim) Hash(scratch *[]byte) uint64 {
	data := binary.LittleEndian.AppendUint64((*scratch)[:0], uint64(c.Tick))
	for _, e := range c.entities {
		data = binary.LittleEndian.AppendUint64(data, uint64(e.id))
		for _, word := range e.components {
			data = binary.LittleEndian.AppendUint64(data, word)
		}
	}
	for _, word := range c.words {
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	*scratch = data
	return crc64.Checksum(data, claimTable) & (1<<ClaimHashBits - 1)
}

// layOver puts an entity's claimed words in place of its fixed words in a baseline. It does nothing if the claim is nil, lacks the
// entity, or was made for other components.
func (c *Claim) layOver(id ecs.NetID, shape *state.Shape, fixed []uint64) {
	if c == nil {
		return
	}
	at, found := slices.BinarySearchFunc(c.entities, id, func(e claimed, id ecs.NetID) int { return cmp.Compare(e.id, id) })
	if !found || c.entities[at].components != shape.SentSet {
		return
	}
	words := c.words[c.entities[at].from:]
	for i := range shape.Parts {
		if part := &shape.Parts[i]; part.Reconciled {
			words = words[copy(fixed[part.From:part.To], words):]
		}
	}
}
