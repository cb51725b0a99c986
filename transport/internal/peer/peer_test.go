package peer

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/archenet/archenet/internal/seeded"
)

func opened(limits Limits) *State {
	s := New(limits, Server, new(Counters), "peer")
	s.Open()
	return s
}

func TestMessagesSurviveAnyCutOfTheStream(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from, to := opened(Limits{}), opened(Limits{})
		var sent, got []string
		receive := func() bool {
			_, data, ok := to.Receive()
			if ok {
				// What arrives meanwhile must not disturb the message that Receive has just returned.
				to.HandleStream(from.Outbox.Take(5000))
				got = append(got, string(data))
			}
			return ok
		}
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				sent = append(sent, strings.Repeat(string(rune('a'+len(sent)%26)), rapid.IntRange(0, 100_000).Draw(t, "size")))
				_, err := from.Send(Stream, []byte(sent[len(sent)-1]))
				require.NoError(t, err)
			},
			"carry":   func(t *rapid.T) { to.HandleStream(from.Outbox.Take(rapid.IntRange(1, 200_000).Draw(t, "bytes"))) },
			"receive": func(*rapid.T) { receive() },
		})
		to.HandleStream(from.Outbox.Take(from.Outbox.Len()))
		for receive() {
		}
		require.True(t, slices.Equal(sent, got))
	})
}

func TestClaimedLengthAllocatesNothingAndOneOverTheLimitEnds(t *testing.T) {
	s := opened(Limits{})
	s.HandleStream(binary.AppendUvarint(nil, mebibyte))
	require.NoError(t, s.Err())
	assert.Less(t, cap(s.inbox.stream), 100)

	s = opened(Limits{})
	s.HandleStream(binary.AppendUvarint([]byte{1, 'x'}, mebibyte+1))
	assert.EqualError(t, s.Err(), "limit broken: a message of 1048577 bytes is over MaxMessage, 1048576")
	assert.EqualValues(t, 1, s.counters.Stats(0).Drops["message_size"])
	_, data, _ := s.Receive()
	assert.Equal(t, "x", string(data))
}

func TestOwnPauseIsNotThePeersSilence(t *testing.T) {
	s, now := opened(Limits{}), time.Unix(0, 0)
	s.Update(now)
	s.Update(now.Add(time.Hour))
	require.NoError(t, s.Err())
	s.Update(now) // nor does a clock that steps back do harm
	for i := range 10 {
		require.NoError(t, s.Err())
		s.Update(now.Add(time.Duration(i+1) * time.Second))
	}
	assert.ErrorIs(t, s.Err(), ErrTimeout)
}

func FuzzStream(f *testing.F) {
	f.Add([]byte{0, 2, 'h', 'i', 0x80, 1}, uint8(2))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, cut uint8) {
		read := func(chunk int) (messages []string, failed bool) {
			s := opened(Limits{MaxMessage: 200})
			for piece := range slices.Chunk(stream, chunk) {
				s.HandleStream(piece)
				for _, data, ok := s.Receive(); ok; _, data, ok = s.Receive() {
					require.LessOrEqual(t, len(data), 200)
					messages = append(messages, string(data))
				}
			}
			return messages, s.Err() != nil
		}
		whole, wholeFailed := read(len(stream) + 1)
		pieces, piecesFailed := read(int(cut) + 1)
		require.Equal(t, whole, pieces)
		require.Equal(t, wholeFailed, piecesFailed)
	})
}

func FuzzGoodbye(f *testing.F) {
	f.Add(uint8(1), "\x1b[2J\u202e\u009b\xff")
	f.Add(uint8(codeLimit), strings.Repeat("\x00é", 400))
	f.Fuzz(func(t *testing.T, code uint8, reason string) {
		s := opened(Limits{})
		s.HandleGoodbye(append([]byte{code}, reason...))
		text := s.Err().Error()
		require.True(t, utf8.ValidString(text))
		require.False(t, strings.ContainsFunc(text, unicode.IsControl) || strings.ContainsRune(text, '\u202e'))
		require.LessOrEqual(t, len(text), len("the peer said goodbye: ")+maxReason)
	})
}
