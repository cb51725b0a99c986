// Package ecs is archenet's vocabulary on arche. Games reach all of it through the root package,
// which re-exports what they need.
//
//   - To say what an entity is, see [Networked], [Owner], [Mine], [Simulated], [Frozen] and [Key].
//   - To read the time in a system, see [Tick].
//   - To mark a type for the network, see [Registry].
//   - To run systems in order, see [Schedule].
//   - To spawn, remove, emit or draw random numbers in a shared system, see [Commands].
//   - To visit entities in the same order on every side, see [Ordered].
//   - To find an entity by its [NetID], see [Directory].
package ecs
