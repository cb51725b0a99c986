// Package client is the parts of an archenet client.
//
//   - [Connection] keeps a link to the server up, and resumes it.
//   - [Level] holds what the client has of the present level, and [Timing] its sense of time.
//   - [Receive], [Ticks], [Uplink] and [Views] are the stages "receive", "ticks", "send" and "update views".
//   - [Inputs] puts logged inputs on entities, and [Mail] carries the game's messages.
//   - [Actions] has the actions that await their answers, and [Locals] the players other than the first.
package client
