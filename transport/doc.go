// Package transport carries bytes between a server and its clients. It knows nothing of worlds or ticks.
//
//   - To send and receive, see [Conn] and [Lane].
//   - To serve over UDP, see [ListenKCP]; to join, see [KCPDialer]. Package transport/ws serves browsers.
//   - To keep a server's address the same over restarts, see [LoadOrCreateIdentity].
//   - To run both ends in one process on virtual time, see [NewMemory].
//   - To make a link bad, see [Link] and [Shaper]; to do so for packets of your own, see [Conditioner].
//   - To learn why a connection ended, match [Conn.Err] with [Goodbye] or [ErrTimeout] and its neighbours.
//   - To bound what a peer may cost, see [Limits]; to watch it, see [Stats] and [ListenerStats].
//
// Every UDP packet after the handshake is sealed, which means encrypted and authenticated. kcpConn.sealAndSend in
// kcp_conn.go sends each one, and package transport/internal/seal does the cryptography.
// The bytes on the wire are specified in docs/transport-protocol.md.
package transport
