//go:build !js

package webtransport

import "time"

const (
	// After the send queue has dropped a datagram, the send rate is firstShare of what QUIC's window carries. The share
	// grows by shareGrowth a second, past the whole, since QUIC widens only a window that is full.
	firstShare, shareGrowth = 0.6, 0.05
	// rateMemory is how long after a drop there is a send rate.
	rateMemory = 20 * time.Second
)

// serverConn is a listener's end of a connection.
type serverConn struct {
	*conn
	session *quicSession
}

// RemoteAddress follows a client that moves.
func (c serverConn) RemoteAddress() string { return c.session.conn.RemoteAddr().String() }

// SendRate returns the bytes a second that would not have to wait for QUIC, or zero if QUIC has been keeping up.
// QUIC takes random loss for congestion and a player's budget does not, so the budget cannot find this rate by itself.
func (c serverConn) SendRate() int {
	c.mu.Lock()
	sinceDrop := time.Since(c.datagrams.lastDrop)
	c.mu.Unlock()
	if sinceDrop > rateMemory {
		return 0
	}
	roundTrip := max(time.Millisecond, c.session.conn.ConnectionStats().SmoothedRTT)
	carried := float64(c.session.monitor.window.Load()) / roundTrip.Seconds()
	return int(min(1<<30, carried*(firstShare+shareGrowth*sinceDrop.Seconds())))
}
