package arq

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport/internal/packet"
)

const push, ack = 81, 82

func segment(command, fragment byte, number uint32, data string) []byte {
	header := make([]byte, 24)
	header[0], header[4], header[5], header[6] = conversation, command, fragment, window
	binary.LittleEndian.PutUint32(header[12:], number)
	binary.LittleEndian.PutUint32(header[20:], uint32(len(data)))
	return append(header, data...)
}

func TestSegmentsThatWouldStallOrCrashTheCoreAreRefusedWhole(t *testing.T) {
	good := segment(push, 0, 0, "x")
	for name, bad := range map[string][]byte{
		"empty segment":   segment(push, 0, 1, ""),
		"fragment":        segment(push, 255, 1, "y"),
		"oversized":       segment(push, 0, 1, string(make([]byte, 1500))),
		"truncated":       segment(push, 0, 1, "yy")[:25],
		"ack with data":   segment(ack, 0, 1, "y"),
		"unknown command": segment(85, 0, 1, ""),
		"trailing byte":   {0},
	} {
		s := New(func([]byte) {})
		assert.False(t, s.Input(slices.Concat(good, bad)), name)
		assert.Nil(t, s.Read(), name)
		require.True(t, s.Input(good))
		assert.Equal(t, "x", string(s.Read()))
	}
}

// The input is packets, each behind one byte of length.
func FuzzInput(f *testing.F) {
	f.Add(slices.Concat([]byte{25}, segment(push, 0, 1, "y"), []byte{49}, segment(push, 0, 0, "x"), segment(ack, 0, 0, "")))
	f.Fuzz(func(t *testing.T, input []byte) {
		s := New(func(segments []byte) { require.True(t, Valid(segments) && len(segments) <= packet.MaxPayload) })
		for range 3 {
			s.Write(make([]byte, MaxSegment))
		}
		s.Flush()
		for len(input) > 0 {
			size := min(int(input[0]), len(input)-1)
			s.Input(input[1 : 1+size])
			for s.Read() != nil {
			}
			require.Negative(t, s.core.PeekSize(), "the stream is wedged")
			require.Equal(t, s.core.WaitSnd()*MaxSegment, s.InFlight())
			input = input[1+size:]
		}
	})
}
