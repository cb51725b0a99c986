// Package inputlog is a part of archenet that games do not need to import: use the root package,
// [github.com/archenet/archenet], which has Log and the statistics under its own names.
//
// It carries a player's input to the entities that they steer, on both sides.
//
//   - To read an entity's past inputs, see [Log].
//   - To sample, log and send input on a client, see [Sampler].
//   - To receive it on the server, exactly one input a tick, see [Buffer].
//   - To put a tick's input on entities, see [Steering].
package inputlog
