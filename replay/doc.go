// Package replay is the file that a match is recorded in: a header, then compressed, checksummed blocks of ticks.
//
//   - To record, watch or verify a match, see Server.Record, Watch and Verify in the root package.
//   - To open a recording and read its settings, see [Open] and [File].
//   - To tell why one does not open, see [ErrDamaged] and its neighbours.
//
// docs/replay.md specifies the format.
package replay
