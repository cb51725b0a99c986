// Package examples holds programs to run and to copy from.
//
//   - For the smallest predicted game, see quickstart.
//   - For a single-player arche-model game made multiplayer, see model.
//   - For a whole game, with a window, bots and a browser client, see arena.
//   - For a co-op game of actions on a large map, see builder.
//   - For rigid bodies, see carball.
//   - For the commands and the match loop that whole games share, see internal/cli and internal/match.
//   - For the code of two pages of the manual, see tutorial and existing-game.
//
// It is a module of its own, so that a game that imports archenet does not inherit its dependencies.
package examples
