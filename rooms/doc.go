// Package rooms runs many matches in one process, behind one set of listeners. Each room has its own world, server
// and goroutine. A client names its room in [archenet.ClientConfig].
//
//   - To make a host, see [New] and [Config]. Your function opens each room, with [NewServer].
//   - To run it, see [Host.Accept] and [Host.Run]. On virtual time, call [Host.Update] in place of Run.
//   - To place players from a lobby, see [Host.Rooms], [Host.Reserve], [Host.Hold] and [Host.RoomOf].
//   - To stop, see [Host.Drain] and [Host.Close].
//   - To restart with nobody dropped, see [Host.HandOver] and [Store].
//   - To watch it, see [Host.Stats], [Host.OnTicks] and [Host.Heartbeats].
//
// docs/rooms.md is the guide.
package rooms
