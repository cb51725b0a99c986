// Package replication gets the server's world into each client's, as deltas against what that client has acknowledged.
//
//   - To capture the world once a tick, and rewind it for lag compensation, see [Capture].
//   - To send snapshots, see [Sender] and its [Peer]s.
//   - To choose who sees and who predicts what, see [Interest], [AlwaysVisible] and [Predictors].
//   - To decode snapshots and acknowledge them, see [Receiver].
//   - To apply them to a world and interpolate views, see [Mirror].
//
// Entities are grouped by NetID into blocks of 64, so that any set of them is one word. A datagram is a chunk:
// some blocks, and perhaps the private section. It names its baselines, stands alone and is acknowledged alone.
// docs/snapshot-protocol.md specifies the bits.
//
// The plain way to those bits is one row at a time, for one client, as with a [Sender.Meter]. Courses, runs, leads
// and crews are each a faster way to the same bits, and a property test holds them to it.
package replication
