package transport

import (
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport/internal/arq"
	"github.com/archenet/archenet/transport/internal/handshake"
	"github.com/archenet/archenet/transport/internal/packet"
	"github.com/archenet/archenet/transport/internal/seal"
)

// answered returns the numbers of the hosts that have been sent anything, in order.
func (r *recorder) answered() (hosts []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for path := range maps.Keys(r.bytes) {
		hosts = append(hosts, path.Remote.Addr().As4()[3])
	}
	slices.Sort(hosts)
	return hosts
}

// startStorm has the hosts from 1 to n begin a handshake, in that order and at one instant.
func startStorm(l *KCPListener, n byte) (hosts []byte) {
	for i := range n {
		hosts = append(hosts, i+1)
		returnCookie(l, uint64(i+1), host(i+1), []byte{22})
		synctest.Wait()
	}
	return hosts
}

func TestAStormOfHandshakesTakesTurnsWhileAnOpenConnectionGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, sent := offlineListener(t, Limits{})
		defer l.Close()
		const playerID = 1000
		joined := &pendingHandshake{id: playerID, path: host(255)}
		l.handshakes.add(joined)
		player := l.finishHandshake(playerID, joined, handshake.Secrets{}, true)
		sealer := seal.NewSealer(seal.Secret{}, playerID)

		hosts := startStorm(l, 200)
		time.Sleep(arq.Interval + time.Millisecond) // a handshake first answers one flush after its start
		for started := 8; started <= 200; started += 8 {
			synctest.Wait()
			require.Equal(t, hosts[:started], sent.answered(), "8 at once, and then one in 2 ms")
			input, _ := sealer.Seal(nil, packet.Datagram, []byte{byte(started)})
			l.route(input, host(255))
			_, got, _ := player.Receive()
			require.Equal(t, []byte{byte(started)}, got)
			time.Sleep(16 * time.Millisecond)
		}
		assert.Zero(t, l.Stats().Drops["handshake_limit"])
	})
}

func TestHandshakesThatWaitForTheirTurnStillTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, sent := offlineListener(t, Limits{ConnectTimeout: 21 * time.Millisecond})
		defer l.Close()
		startStorm(l, 200)
		time.Sleep(25 * time.Millisecond)
		synctest.Wait()
		assert.Less(t, len(sent.answered()), 20)
		assert.Zero(t, l.Stats().Handshakes)
		assert.EqualValues(t, 200, l.Stats().Drops["handshake_failed"])
	})
}

func TestAnAddressOverItsShareOfHandshakesWaitsForItsOwnToEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, _ := offlineListener(t, Limits{HandshakesPerAddress: 3})
		defer l.Close()
		for id := range uint64(10) {
			returnCookie(l, id, host(1), []byte{22})
		}
		returnCookie(l, 10, host(2), []byte{22})
		assert.Equal(t, 4, l.Stats().Handshakes)
		assert.EqualValues(t, 7, l.Stats().Drops["address_limit"])

		time.Sleep(11 * time.Second)
		returnCookie(l, 11, host(1), []byte{22})
		assert.Equal(t, 1, l.Stats().Handshakes)
	})
}
