package packet

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var samples = []Packet{
	{Type: Hello, ID: 1, Version: 2},
	{Type: Retry, ID: 1, Cookie: Cookie{3}},
	{Type: Refusal, ID: 1, Version: 2},
	{Type: Handshake, ID: 1, Cookie: Cookie{3}, Body: []byte{4}},
	{Type: Datagram, ID: 1, Counter: MaxCounter, Body: make([]byte, MaxPayload+tagSize)},
	{Type: Goodbye, ID: 1, Counter: 5, Body: make([]byte, 1+tagSize)},
	{Type: Challenge, ID: 1, Counter: 5, Body: make([]byte, TokenSize+tagSize)},
}

func TestPacketsReadBack(t *testing.T) {
	for _, want := range samples {
		got, ok := Parse(want.Append(nil))
		require.True(t, ok)
		assert.Equal(t, want, got)
	}
}

// Every version must be able to refuse every other, so these two never change.
func TestHelloAndRefusalKeepTheirLayout(t *testing.T) {
	hello := samples[0].Append(nil)
	assert.Equal(t, "01"+"0100000000000000"+"61726368656e6574"+"0200", hex.EncodeToString(hello[:19]))
	assert.Equal(t, make([]byte, 256-19), hello[19:])
	assert.Equal(t, "03"+"0100000000000000"+"0200", hex.EncodeToString(samples[2].Append(nil)))
}

func TestWrongLengthsAreRefused(t *testing.T) {
	for name, data := range map[string][]byte{
		"empty":             nil,
		"unpadded hello":    samples[0].Append(nil)[:helloSize-1],
		"long retry":        append(samples[1].Append(nil), 0),
		"empty handshake":   samples[3].Append(nil)[:headerSize+len(Cookie{})],
		"oversized":         append(samples[4].Append(nil), 0),
		"goodbye, no code":  samples[5].Append(nil)[:SealedHeaderSize+tagSize],
		"long challenge":    append(samples[6].Append(nil), 0),
		"type from nowhere": (&Packet{Type: Response + 1, Body: make([]byte, tagSize)}).Append(nil),
	} {
		_, ok := Parse(data)
		assert.False(t, ok, name)
	}
}

func FuzzParse(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample.Append(nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, ok := Parse(data); ok {
			written := p.Append(nil)
			require.LessOrEqual(t, len(written), len(data))
			again, _ := Parse(written)
			require.Equal(t, p, again)
		}
	})
}
