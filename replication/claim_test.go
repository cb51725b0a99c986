package replication_test

import (
	"encoding/binary"
	"hash/crc64"
	"slices"
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

// claim has the client claim, for the next tick, that its entity e will have these traits.
func (v *client) claim(e arche.Entity, traits Traits) {
	ecs.Set(v.World.World, v.copyOf(e), traits)
	v.receiver.Claim(v.rig.tick+1, func(id ecs.NetID) (value state.Value) {
		if id == v.rig.Directory.ID(e) {
			v.Everything.Load(&value, v.copyOf(e))
		}
		return value
	})
}

func newClaimant(t *testing.T) (*rig, *client, arche.Entity) {
	r := newRig(t)
	v, e := r.join(unlimited), r.spawn(Place{})
	set(r, e, Traits{})
	set(r, e, ecs.Owner{Player: v.id})
	r.run(3)
	return r, v, e
}

var wideTraits = Traits{Small: 40_000, Wide: 1<<63 + 12345, Signed: -1 << 30, Raw: 1.2345}

func TestARightClaimSavesItsWordsAndAWrongOneChangesNothing(t *testing.T) {
	sizeAfter := func(claimed Traits) int {
		r, v, e := newClaimant(t)
		v.claim(e, claimed)
		v.acknowledge(v.ack())
		set(r, e, wideTraits)
		set(r, e, Place{X: 3}) // This is not reconciled, so it is sent either way.
		r.run(1)
		v.requireInSync()
		return v.size()
	}
	almost := wideTraits
	almost.Lit = true
	assert.Equal(t, sizeAfter(Traits{}), sizeAfter(almost))
	assert.Less(t, sizeAfter(wideTraits), sizeAfter(almost)-16)
}

func TestATickIsClaimedOnlyOnce(t *testing.T) {
	r, v, e := newClaimant(t)
	v.claim(e, wideTraits)
	v.acknowledge(v.ack())
	// A rollback has changed the prediction, and the ack that would say so is lost.
	v.claim(e, Traits{Small: 1})
	v.ack()
	set(r, e, wideTraits)
	r.run(1)
	v.requireInSync()
}

// ackWithClaims is an ack of no packet, as the page on snapshots describes it.
func ackWithClaims(tick int64, hashes ...uint64) []byte {
	var w wire.Writer
	w.Uvarint(0)
	w.Bool(false)
	for _, hash := range hashes {
		w.Bool(true)
		w.Bits(uint64(tick%32), 5)
		w.Bits(hash%(1<<40), 40)
	}
	w.Bool(false)
	return w.Bytes()
}

func TestASnapshotThatConfirmsAClaimWhichIsNotHeldIsDropped(t *testing.T) {
	r, v, e := newClaimant(t)
	set(r, e, wideTraits)
	var value state.Value
	r.exact.Load(&value, e)
	numbers := slices.Concat([]uint64{uint64(r.tick + 1), uint64(r.Directory.ID(e))}, value.Shape.SentSet[:])
	for piece := range value.Pieces() {
		if piece.Reconciled {
			numbers = append(numbers, piece.Fixed...)
		}
	}
	data, err := binary.Append(nil, binary.LittleEndian, numbers)
	require.NoError(t, err)
	v.acknowledge(ackWithClaims(r.tick+1, crc64.Checksum(data, crc64.MakeTable(crc64.ECMA))))
	r.run(1)
	assert.EqualValues(t, 1, v.receiver.Stats.MissingBaselines)
	r.run(1)
	v.requireInSync()
}

func TestAnAckHasAtMostFourClaims(t *testing.T) {
	_, v, _ := newClaimant(t)
	assert.NoError(t, v.peer.ParseAck(wire.NewReader(ackWithClaims(4, 1, 2, 3, 4))))
	assert.Error(t, v.peer.ParseAck(wire.NewReader(ackWithClaims(4, 1, 2, 3, 4, 5))))
}
