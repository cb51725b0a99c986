//go:build !js

package webtransport

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/peer"
)

func offlineConn() *conn {
	return newConn(peer.New(peer.Limits{MaxMessage: 100}, peer.Client, new(peer.Counters), ""), "")
}

func TestTheQueueDropsOnlyWhatQUICHasHeldUpAndANewerFrameReplaces(t *testing.T) {
	start := time.Unix(100, 0)
	late := start.Add(maxQueueDelay + 1)
	for name, c := range map[string]struct {
		isBlocked, isNewFrame bool
		at                    time.Time
		size, dropped         int
	}{
		"held up":             {true, true, late, 1000, 1},
		"held up briefly":     {true, true, start.Add(maxQueueDelay), 1000, 0},
		"held up, but slight": {true, true, late, 100, 0},
		"one slow frame":      {true, false, late, 1000, 0},
		"the process stalled": {false, true, late, 1000, 0},
	} {
		var q sendQueue
		q.push(start, datagram, make([]byte, c.size))
		q.isBlocked, q.isNewFrame = c.isBlocked, c.isNewFrame
		assert.Equal(t, c.dropped, q.push(c.at, datagram, nil), name)
	}
}

func TestAFullQueueKeepsTheNewestAndAllocatesNothing(t *testing.T) {
	var q sendQueue
	for i := range maxQueued + 7 {
		q.push(time.Time{}, datagram, []byte{byte(i)})
	}
	packet := q.pop(nil)
	assert.Equal(t, []byte{byte(datagram), 7}, packet)
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		q.push(time.Time{}, datagram, []byte{1})
		packet = q.pop(packet)
	}))
}

// narrowSession is a browser's whose datagrams are small. It keeps what is written.
type narrowSession struct {
	session
	stream    bytes.Buffer
	datagrams [][]byte
}

func (s *narrowSession) maxDatagram() int               { return 4 }
func (s *narrowSession) Write(data []byte) (int, error) { return s.stream.Write(data) }

func (s *narrowSession) writeDatagram(packet []byte) bool {
	s.datagrams = append(s.datagrams, packet)
	return true
}

func TestADatagramTooLargeForTheBrowserArrivesByTheStream(t *testing.T) {
	var s narrowSession
	sender, receiver := offlineConn(), offlineConn()
	sender.writeDatagram(&s, []byte("\x02abc"))
	sender.writeDatagram(&s, []byte("\x02abcd"))
	assert.Equal(t, [][]byte{[]byte("\x02abc")}, s.datagrams)

	packet, err := readPacket(&s.stream, nil)
	require.NoError(t, err)
	receiver.state.Open()
	receiver.handlePacket(time.Now(), transport.Stream, packet)
	lane, data, _ := receiver.Receive()
	assert.Equal(t, "datagram abcd", lane.String()+" "+string(data))
}

func TestAnAddressLastsARotationAndItsCertificateSuitsABrowser(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, now := certificates{rotation: maxRotation}, time.Unix(1e9, 0)
		for _, hours := range rapid.SliceOfN(rapid.IntRange(-100, 400), 1, 6).Draw(t, "steps") {
			hashes, step := c.hashes(now), time.Duration(hours)*time.Hour
			isAhead := !now.Before(c.since)
			now = now.Add(step)
			current, _ := c.at(now)
			if isAhead && step >= 0 && step <= maxRotation {
				require.Contains(t, hashes, sha256.Sum256(current.Certificate[0]))
			}
			leaf, err := x509.ParseCertificate(current.Certificate[0])
			require.NoError(t, err)
			require.LessOrEqual(t, leaf.NotAfter.Sub(leaf.NotBefore), 10*24*time.Hour)
			require.WithinRange(t, now, leaf.NotBefore.Add(24*time.Hour), leaf.NotAfter.Add(-24*time.Hour))
		}
	})
}

// The input is the stream. Each of its packets also comes as a datagram, if the bit for it is set.
func FuzzPackets(f *testing.F) {
	opening := appendPacket(nil, hello, helloPayload)
	f.Add(appendPacket(appendPacket(opening, stream, []byte{1, 'x'}), goodbye, []byte{3}), uint64(0))
	f.Add(appendPacket(appendPacket(opening, datagram, []byte("y")), credit, []byte{2, 0, 0, 0}), uint64(3))
	f.Fuzz(func(t *testing.T, input []byte, asDatagrams uint64) {
		c, now := offlineConn(), time.Unix(0, 0)
		defer c.finish(errBroken)
		require.NoError(t, c.Send(transport.Stream, []byte("hello")))
		from := bytes.NewReader(input)
		for packet, err := readPacket(from, nil); err == nil; packet, err = readPacket(from, packet) {
			c.handlePacket(now, transport.Stream, packet)
			if asDatagrams&1 == 1 {
				c.handlePacket(now, transport.Datagram, packet)
			}
			batch, _ := c.appendDue(now, nil)
			for sent := bytes.NewReader(batch); sent.Len() > 0; {
				packet, err := readPacket(sent, nil)
				_, _, ok := parsePacket(transport.Stream, packet)
				require.True(t, ok && err == nil)
			}
			for lane, data, ok := c.Receive(); ok; lane, data, ok = c.Receive() {
				require.True(t, lane == transport.Datagram || len(data) <= 100)
			}
			require.GreaterOrEqual(t, c.Stats().StreamBacklog, 0)
			now, asDatagrams = now.Add(creditInterval), asDatagrams>>1
		}
	})
}

func FuzzAddress(f *testing.F) {
	f.Add("[::1]:443/abc#" + strings.Repeat("0a", sha256.Size))
	f.Add(" wss://user:secret@example.com/play?x=1#y\n")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parseTarget(text)
		if err != nil || parsed.url != nil {
			return
		}
		again, err := parseAddress(parsed.address.String())
		require.NoError(t, err)
		require.Equal(t, parsed.address, again)
	})
}
