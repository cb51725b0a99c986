// Package audit finds the mistakes in a game that make predictions go wrong, such as state that a shared system writes
// and a rollback does not restore. It is what archenet.Audit turns on.
//
// The game's own world is called the live world, and is only read. Before each tick an [Auditor] copies it into a
// shadow, which is a second world with its own instances of the shared systems. It runs the tick there several times
// under different conditions, and compares the results. The first of those runs changes no condition, and is called
// the base run.
//
// The checks:
//   - writes.go: a system writes state that is not reconciled, or an entity that is only watched.
//   - determinism.go: a system gives another result the second time, or with the entities in another order.
//   - rebuilders.go: a system's Rebuild changes the result.
//   - dependencies.go: a prediction depends on state that the client is not sent.
//   - clamps.go: a field keeps leaving its range.
//
// What they are built on:
//   - types.go and tables.go list the live world's types and entities.
//   - shadow.go sets a shadow up, and run.go runs ticks in it and compares the results.
//   - placement.go gives a shadow the live world's entities, and blocks.go their values, skipping what it already has.
//   - walker.go copies, compares and hashes a value of any Go type.
//   - finding.go words the findings.
package audit
