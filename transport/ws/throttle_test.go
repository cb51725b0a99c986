//go:build !js

package ws

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/peer"
)

// The first byte of a WebSocket frame: the final bit, and the opcode.
const (
	firstFragment, middleFragment = 0x02, 0x00
	wholeText, wholeBinary        = 0x81, 0x82
	pingFrame, pongFrame          = 0x89, 0x8a
)

// rawFrame returns a WebSocket frame. Its masking key, if it has one, is zero.
func rawFrame(first byte, masked bool, payload []byte) []byte {
	frame := []byte{first, byte(len(payload))}
	if len(payload) > 0xffff {
		frame = binary.BigEndian.AppendUint64([]byte{first, 127}, uint64(len(payload)))
	} else if len(payload) > 125 {
		frame = binary.BigEndian.AppendUint16([]byte{first, 126}, uint16(len(payload)))
	}
	if masked {
		frame[1] |= 0x80
		frame = append(frame, 0, 0, 0, 0)
	}
	return append(frame, payload...)
}

func TestEveryKindOfFrameIsReadAtItsRate(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		first byte
		want  time.Duration
	}{
		"ping":           {pingFrame, 9 * time.Second},
		"pong":           {pongFrame, 9 * time.Second},
		"empty fragment": {middleFragment, 9 * time.Second},
		"empty message":  {wholeBinary, 1500 * time.Millisecond},
		"empty text":     {wholeText, 1500 * time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			source := io.NopCloser(bytes.NewReader(bytes.Repeat(rawFrame(test.first, true, nil), 2000)))
			start := time.Now()
			_, err := io.ReadAll(newThrottle(source, source, peer.Limits{PacketsPerSecond: 200}, new(peer.Counters)))
			require.NoError(t, err)
			assert.InDelta(t, test.want, time.Since(start), 1000, name)
		})
	}
}

func TestListenerSlowsFramesThatCarryNoMessageAndStillClosesAtOnce(t *testing.T) {
	t.Parallel()
	const upgrade = "GET / HTTP/1.1\r\nHost: game\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
	many := func(first byte) []byte { return bytes.Repeat(rawFrame(first, true, nil), 500) }
	for name, frames := range map[string][]byte{
		"pings":     many(pingFrame),
		"pongs":     many(pongFrame),
		"fragments": append(rawFrame(firstFragment, true, nil), many(middleFragment)...),
	} {
		t.Run(name, func(t *testing.T) {
			m := match(t, Config{Limits: transport.Limits{PacketsPerSecond: 1}})
			conn, err := net.Dial("tcp", strings.TrimPrefix(m.Listener.Address(), "ws://"))
			require.NoError(t, err)
			defer conn.Close()
			_, err = conn.Write(append([]byte(upgrade), frames...)) // with the request, so before any hello
			require.NoError(t, err)
			m.Until("it is slowed", func() bool { return m.Drops("packet_rate") > 0 })

			require.NoError(t, m.Listener.Close())
			answer, _ := io.ReadAll(conn) // the listener may reset the connection
			_, pongs, _ := strings.Cut(string(answer), "\r\n\r\n")
			assert.Empty(t, pongs)
		})
	}
}

// sendPings pings a peer as fast as it answers, until the socket closes.
func sendPings(t *testing.T, conn *websocket.Conn, answered *atomic.Int64) {
	go func() {
		for conn.Ping(t.Context()) == nil {
			answered.Add(1)
		}
	}()
	for {
		if _, _, err := conn.Read(t.Context()); err != nil {
			return
		}
	}
}

func TestBothSidesAnswerPingsOnlyAtThePacketRate(t *testing.T) {
	t.Parallel()
	const rate = 50
	config := Config{Limits: transport.Limits{PacketsPerSecond: rate}}
	var byServer, byClient atomic.Int64
	pinger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); assert.NoError(t, err) {
			defer conn.CloseNow()
			sendPings(t, conn, &byClient)
		}
	}))
	t.Cleanup(pinger.Close)
	m, start := match(t, config), time.Now()
	m.Dial(Dialer(pinger.URL, config))
	conn, _ := rawJoin(t, m)
	go sendPings(t, conn, &byServer)

	m.Until("both are past their burst", func() bool { return min(byServer.Load(), byClient.Load()) > rate+10 })
	assert.LessOrEqual(t, float64(max(byServer.Load(), byClient.Load())), rate*(1+time.Since(start).Seconds()))
}

func TestScannerCountsFramesHoweverTheBytesAreSplit(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		var data []byte
		var want, got [2]int
		for range rapid.IntRange(0, 8).Draw(t, "frames") {
			firsts := []byte{firstFragment, wholeText, wholeBinary, middleFragment, pingFrame, pongFrame}
			kind := rapid.IntRange(0, len(firsts)-1).Draw(t, "kind")
			payload := bytes.Repeat([]byte{pingFrame}, rapid.SampledFrom([]int{0, 1, 125, 126, 0xffff, 0x10000}).Draw(t, "size"))
			data = append(data, rawFrame(firsts[kind], rapid.Bool().Draw(t, "masked"), payload)...)
			want[kind/3]++
		}
		var scanner frameScanner
		for piece := range slices.Chunk(data, rapid.IntRange(1, 5000).Draw(t, "piece")) {
			messages, otherFrames := scanner.scan(piece)
			got = [2]int{got[0] + messages, got[1] + otherFrames}
		}
		require.Equal(t, want, got)
	})
}

func FuzzFrameScanner(f *testing.F) {
	f.Add(slices.Concat(rawFrame(pingFrame, true, nil), rawFrame(wholeBinary, false, make([]byte, 200))))
	f.Fuzz(func(t *testing.T, data []byte) {
		var whole, halves frameScanner
		messages, otherFrames := whole.scan(data)
		require.LessOrEqual(t, messages+otherFrames, len(data)/2)
		halves.scan(data[:len(data)/2])
		halves.scan(data[len(data)/2:])
		require.Equal(t, whole, halves)
	})
}
