// Package replication is a part of archenet that games do not need to import: use the root package,
// [github.com/archenet/archenet], which has AlwaysVisible, the errors and the statistics under its own names.
//
// It gets the server's world into each client's, as deltas against what that client has acknowledged.
//
//   - To capture the world once a tick, and rewind it for lag compensation, see [Capture] and [Rewind].
//   - To send snapshots, see [Sender] and [Peer].
//   - To choose who sees and who predicts what, see [Interest], [AlwaysVisible] and [Predictors].
//   - To decode snapshots and acknowledge them, see [Receiver].
//   - To apply them to a world and interpolate views, see [Mirror].
//
// Entities are grouped by NetID into blocks of 64, so that any set of them is one word. A packet, which the statistics
// call a chunk, has some blocks and perhaps the private section: the exact state of what the client predicts. It names its
// baselines, is decoded alone and is acknowledged alone. docs/snapshot-protocol.md specifies the bits.
//
// The code is in the packages under internal. A snapshot passes through capture, send, receive, mirror and view, in that
// order. The sender asks interest what each client sees. Both sides keep state
// in the pages of store, and code it with codec.
package replication
