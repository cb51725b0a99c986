// Package nettest runs a whole match in one process, on virtual time and a seeded bad link.
// An hour of play takes seconds, and the same seed gives the same match.
//
//   - To test your own game in a few lines, see [Check] and [Scenario].
//   - To start a match, see [New] and [Config]. [LAN], [Good], [Poor] and [Awful] are the usual links.
//   - To add players and script them, see [Match.Join] and [Client.Script].
//   - To let time pass, see [Match.Run], [Match.RunUntil] and [Match.Step].
//   - To stall a client or cut its link, see [Client].
//   - To judge every frame that the clients draw, see [Config.Judge] and [Scenario.MaxGlitches].
//   - To check that everyone agrees in the end, see [Match.Converge].
package nettest
