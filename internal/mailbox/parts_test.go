package mailbox

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/internal/protocol"
	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

const testMaxBytes = 5000

var oneType = make(Types, 1)

// packetOf returns a packet of the game's one type, with this many bytes of content.
func packetOf(size int) []byte {
	packet := []byte{byte(protocol.KindMessage), 1}
	for i := range size {
		packet = append(packet, byte(i*size))
	}
	return packet
}

func outboxOf(packets ...[]byte) *Outbox {
	return &Outbox{Types: oneType, MaxMessageBytes: testMaxBytes, unconfirmed: packets, sent: uint64(len(packets))}
}

func TestMessagesArriveWholeHoweverTheyAreCutAndResumed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var sent, got [][]byte
		for _, size := range rapid.SliceOfN(rapid.IntRange(0, testMaxBytes-2), 1, 5).Draw(t, "sizes") {
			sent = append(sent, packetOf(size))
		}
		o, j := outboxOf(append([][]byte(nil), sent...)...), Joiner{Types: oneType, MaxMessageBytes: testMaxBytes}
		for resumes := 0; o.HasUnwritten(); {
			switch rapid.IntRange(0, 5).Draw(t, "action") {
			case 0:
				require.NoError(t, o.Confirm(protocol.Receipt{Count: uint64(len(got))}))
			case 1:
				if resumes < 3 {
					resumes++
					o.Reconnect(0)
				}
			}
			if !o.HasUnwritten() {
				break
			}
			number := len(sent) - len(o.unconfirmed) + o.written
			packet := o.takePacket(rapid.IntRange(1, 2*testMaxBytes).Draw(t, "allowance"))
			require.LessOrEqual(t, len(packet), testMaxBytes)
			whole, err := j.Join(packet)
			require.NoError(t, err)
			if whole != nil && number == len(got) {
				got = append(got, whole)
			}
		}
		require.Equal(t, sent, got)
	})
}

func TestAPartThatDoesNotFitIsRefused(t *testing.T) {
	part := func(size, from, to int) []byte {
		return oneType.appendPart(nil, new(wire.Writer), packetOf(size), from, to)
	}
	for name, c := range map[string]struct {
		second []byte
		want   error
	}{
		"after a gap":     {part(1000, 301, 600), errPart},
		"of another size": {part(900, 300, 600), errPart},
		"empty":           {part(1000, 300, 300), errPart},
		"past the end":    {append(part(1000, 300, 1002), 0), errPart},
		"over the limit":  {part(testMaxBytes, 0, 300), transport.ErrLimit},
	} {
		j := Joiner{Types: oneType, MaxMessageBytes: testMaxBytes}
		_, err := j.Join(part(1000, 0, 300))
		require.NoError(t, err)
		_, err = j.Join(c.second)
		assert.ErrorIs(t, err, c.want, name)
	}
}

func FuzzJoiner(f *testing.F) {
	o := outboxOf(packetOf(400))
	f.Add(bytes.Clone(o.takePacket(1)), o.takePacket(1))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		j := Joiner{Types: oneType, MaxMessageBytes: testMaxBytes}
		for _, packet := range [][]byte{first, second} {
			if len(packet) == 0 {
				continue
			}
			whole, err := j.Join(packet)
			require.False(t, err != nil && whole != nil)
			require.LessOrEqual(t, len(j.joined), min(testMaxBytes, len(first)+len(second)))
		}
	})
}
