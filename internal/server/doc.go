// Package server is the parts of an archenet server that deal with players who have been admitted.
//
//   - [Sessions] has each player's [Session], from their join to their leave.
//   - [Clock] says which ticks are due.
//   - [Receive] and [Send] are the stages of those names.
//   - [Post] sends the game's messages, and [EventHooks] hears its events.
//   - [Actions] runs the players' actions, and answers them.
package server
