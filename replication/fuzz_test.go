package replication_test

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/wire"
)

// midMatch returns a client that has baselines of all kinds, and has yet to get the packets that it holds.
func midMatch(t require.TestingT, seed uint8) (*randomWorld, *client) {
	r := newRig(t)
	v := r.joinWithin([]int{unlimited, 1500}[seed%2], 4<<20)
	c := newRandomWorld(r, rand.New(rand.NewPCG(uint64(seed%8), 1)), 6)
	set(r, c.all[0], ecs.Owner{Player: v.id})
	for range 4 {
		for _, e := range c.all {
			c.mutate(e)
		}
		c.step()
		r.run(1)
	}
	c.step()
	set(r, c.all[1], Label{noise(1500 * int(seed%8/6))})
	if seed%2 == 0 && c.Alive(c.all[0]) && v.has(c.all[0]) {
		set(r, c.all[0], wideTraits)
		v.claim(c.all[0], wideTraits)
		v.acknowledge(v.ack())
	}
	// So many events take runs, and packets of their own.
	r.emit([]int{1, 1, 400, 400}[seed%4], "hi")
	r.send()
	return c, v
}

// asStream puts a datagram's content behind the stream's header.
func asStream(datagram []byte, tick int64) []byte {
	return append(binary.LittleEndian.AppendUint64([]byte{0}, uint64(tick)<<2|1), datagram[5:]...)
}

func FuzzReceiver(f *testing.F) {
	for seed := range uint8(8) {
		c, v := midMatch(f, seed)
		first := v.packets[0].data
		c.step()
		c.send()
		f.Add(seed, first, false, v.packets[0].data)
		f.Add(seed, asStream(first, c.tick-1), true, v.packets[len(v.packets)-1].data)
	}
	f.Fuzz(func(t *testing.T, seed uint8, first []byte, onStream bool, second []byte) {
		c, v := midMatch(t, seed)
		for _, p := range append([]packet{{first, onStream}, {second, false}}, v.packets...) {
			if v.decode(p) != nil {
				changed, _ := v.mirror.Apply()
				require.False(t, changed, "a packet that is refused leaves nothing behind")
			}
			v.apply()
			v.mirror.Interpolate(float64(c.tick)-0.5, 3)
			v.mirror.Undo()
			require.LessOrEqual(t, len(v.ack()), 168, "an ack leaves room for the inputs")
		}
		v.mirror.Clear()
		require.Zero(t, v.count())
	})
}

func FuzzParseAck(f *testing.F) {
	// withUnacknowledged leaves several packets unacknowledged, some of which have arrived.
	withUnacknowledged := func(t require.TestingT, seed uint8) (*randomWorld, *client) {
		c, v := midMatch(t, seed)
		for i := range 6 {
			if i%3 != 1 {
				v.receive(v.packets...)
			}
			c.step()
			c.send()
		}
		return c, v
	}
	for seed := range uint8(4) {
		_, v := withUnacknowledged(f, seed)
		f.Add(seed, v.ack(), v.ack())
	}
	f.Fuzz(func(t *testing.T, seed uint8, first, second []byte) {
		c, v := withUnacknowledged(t, seed)
		honest := c.join(unlimited)
		for _, ack := range [][]byte{first, second, first} {
			if v.peer.ParseAck(wire.NewReader(ack)) == nil {
				v.peer.AcceptAck(c.now())
			}
			c.step()
			c.send()
			honest.receive(honest.packets...)
			honest.acknowledge(honest.ack())
		}
		require.NoError(t, honest.difference(), "one client's lies do no harm to another")
		c.sender.Leave(v.id)
	})
}
