package seal

import (
	"bytes"
	"encoding/hex"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/transport/internal/packet"
)

func sealAt(counter uint64, payload string) []byte {
	sealer := NewSealer(Secret{1}, 2)
	sealer.counter = counter
	sealed, _ := sealer.Seal(nil, packet.Datagram, []byte(payload))
	return sealed
}

func open(opener *Opener, sealed []byte) ([]byte, error) {
	p, ok := packet.Parse(sealed)
	if !ok || !p.Type.Sealed() {
		return nil, ErrForged
	}
	payload, _, err := opener.Open(sealed, &p)
	return payload, err
}

// The protocol's specification gives this example. Node's crypto module computed it from that text.
func TestSealedPacketMatchesTheSpecification(t *testing.T) {
	assert.Equal(t, "050200000000000000030000000034e6a31b6afdd38232d14f1e8e9b904cb62e64c796", hex.EncodeToString(sealAt(3, "hello")))
}

func TestEveryFlippedBitIsNoticedAndSpoilsNothing(t *testing.T) {
	opener := NewOpener(Secret{1})
	for bit := range 8 * len(sealAt(0, "hello")) {
		sealed := sealAt(0, "hello")
		sealed[bit/8] ^= 1 << (bit % 8)
		_, err := open(opener, sealed)
		require.ErrorIs(t, err, ErrForged, "bit %d", bit)
	}
	payload, err := open(opener, sealAt(0, "hello"))
	require.NoError(t, err)
	assert.Equal(t, "hello", string(payload))

	_, err = open(NewOpener(Secret{2}), sealAt(0, "hello"))
	assert.ErrorIs(t, err, ErrForged)
}

func TestKeysChangeWithoutLosingReorderedPackets(t *testing.T) {
	opener := NewOpener(Secret{1})
	for epoch := uint64(1); epoch < 6; epoch++ {
		first := epoch << epochBits
		for _, counter := range []uint64{first - 2, first, first - 1, first + 1} {
			_, err := open(opener, sealAt(counter, ""))
			require.NoError(t, err, "counter %d", counter)
		}
	}
	assert.NotEqual(t, opener.keys[0].iv, opener.keys[1].iv)
}

func TestCountersAreNeverReused(t *testing.T) {
	assert.NotEmpty(t, sealAt(packet.MaxCounter, ""))
	assert.Empty(t, sealAt(packet.MaxCounter+1, ""))
}

func TestEachOfTheLatest2048CountersOpensOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const window = 2048
		opener := NewOpener(Secret{1})
		var highest int
		seen := map[int]bool{}
		edges := rapid.SampledFrom([]int{-window - 1, -window, 1 - window, window - 1, window, window + 1})
		steps := rapid.OneOf(rapid.IntRange(-3, 3), rapid.IntRange(-5000, 5000), edges)
		for _, step := range rapid.SliceOfN(steps, 20, 50).Draw(t, "steps") {
			counter := max(highest+step, 0)
			sealed := sealAt(uint64(counter), "")
			p, _ := packet.Parse(sealed)
			_, newest, err := opener.Open(sealed, &p)
			if seen[counter] || highest-counter >= window {
				require.ErrorIs(t, err, ErrReplayed)
				continue
			}
			require.NoError(t, err)
			require.Equal(t, counter > highest || len(seen) == 0, newest)
			seen[counter], highest = true, max(highest, counter)
		}
	})
}

func TestCookieIsGoodForOneAddressAndConnectionForAWhile(t *testing.T) {
	now, from := time.Unix(100, 0), netip.MustParseAddrPort("192.0.2.1:5")
	cookies := NewCookies(now)
	cookie := cookies.Make(now, 1, from)
	assert.True(t, cookies.Valid(now.Add(19*time.Second), 1, from, cookie))
	assert.False(t, cookies.Valid(now.Add(20*time.Second), 1, from, cookie))
	assert.False(t, cookies.Valid(now, 2, from, cookie))
	assert.False(t, cookies.Valid(now, 1, netip.MustParseAddrPort("192.0.2.1:6"), cookie))
	assert.False(t, cookies.Valid(now, 1, netip.MustParseAddrPort("192.0.2.2:5"), cookie))
	assert.False(t, NewCookies(now).Valid(now, 1, from, cookie))
	assert.Zero(t, testing.AllocsPerRun(10, func() { cookies.Valid(now, 1, from, cookie) }))
}

func sealAndOpen(tb testing.TB) func() {
	sealer, opener := NewSealer(Secret{1}, 2), NewOpener(Secret{1})
	buffer, payload := make([]byte, packet.MaxSize), make([]byte, packet.MaxPayload)
	return func() {
		sealed, _ := sealer.Seal(buffer, packet.Datagram, payload)
		if _, err := open(opener, sealed); err != nil {
			tb.Fatal(err)
		}
	}
}

func TestSealingAndOpeningAllocateNothing(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(100, sealAndOpen(t)))
}

func BenchmarkSealAndOpen(b *testing.B) {
	b.SetBytes(packet.MaxPayload)
	b.ReportAllocs()
	for once := sealAndOpen(b); b.Loop(); {
		once()
	}
}

func FuzzOpen(f *testing.F) {
	genuine := sealAt(0, "hello")
	f.Add(genuine)
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := open(NewOpener(Secret{1}), bytes.Clone(data))
		require.Equal(t, bytes.Equal(data, genuine), err == nil)
	})
}
