// Package ecs is a part of archenet that games do not need to import: use the root package,
// [github.com/archenet/archenet], which has the components, resources and calls that they need under its own names.
//
// It defines the components and resources that archenet adds to an arche world, and runs a game's systems.
//
//   - To say what an entity is, see [Networked], [Owner], [Mine], [Simulated], [Frozen] and [Key].
//   - To read the time in a system, see [Tick].
//   - To mark a type for the network, see [Registry].
//   - To run systems in order, see [Schedule].
//   - To spawn, remove, emit or draw random numbers in a shared system, see [Commands].
//   - To visit entities in the same order on every side, see [Ordered].
//   - To find an entity by its [NetID], see [Directory].
package ecs
