package archenet_test

import (
	"slices"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// The examples share these helpers. They play on virtual time, so no example waits for its match.

// check stops an example at an error.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

// newMatch starts a server whose clients will have a round trip of 150 ms.
func newMatch[I any](game *archenet.Game[I]) *nettest.Match[I] {
	match, err := nettest.New(game, nettest.Config{Link: transport.Link{Latency: 75 * time.Millisecond}})
	check(err)
	return match
}

// newMatchOf is newMatch, in which each player who joins is given an entity with a B.
func newMatchOf[B, I any](game *archenet.Game[I]) *nettest.Match[I] {
	match := newMatch(game)
	match.Server.OnJoin(func(p archenet.Player) {
		match.Server.Own(p, match.World.NewEntity(ecs.ComponentID[B](match.World)))
	})
	return match
}

// join adds a player, and waits until their clock has settled.
func join[I any](match *nettest.Match[I], name string) *nettest.Client[I] {
	client, err := match.Join(archenet.ClientConfig{Name: name})
	check(err)
	letPass(match, 3*time.Second)
	return client
}

// playAlone starts a match whose one player owns an entity with a B.
func playAlone[B, I any](game *archenet.Game[I]) (*nettest.Match[I], *nettest.Client[I]) {
	match := newMatchOf[B](game)
	return match, join(match, "red")
}

func letPass[I any](match *nettest.Match[I], d time.Duration) { check(match.Run(d)) }

// playerOf returns a client's player, as the server knows them.
func playerOf[I any](match *nettest.Match[I], client *nettest.Client[I]) archenet.Player {
	players := match.Server.Players()
	return players[slices.IndexFunc(players, func(p archenet.Player) bool { return p.ID == client.Player() })]
}

// ownedBy returns the entity that a client owns, in the server's world and in the client's.
func ownedBy[I any](match *nettest.Match[I], client *nettest.Client[I]) (onServer, onClient ecs.Entity) {
	onServer = match.Server.Owned(playerOf(match, client))[0]
	return onServer, copyOf(match, client, onServer)
}

// copyOf returns a client's copy of one of the server's entities. It is zero if the client has none.
func copyOf[I any](match *nettest.Match[I], client *nettest.Client[I], e ecs.Entity) ecs.Entity {
	return client.Entity(archenet.Get[archenet.Networked](match.World, e).ID)
}

// spawn makes a networked entity with one component in the server's world.
func spawn[T any](world *ecs.World, component T) ecs.Entity {
	e := world.NewEntity(ecs.ComponentID[archenet.Networked](world))
	archenet.Set(world, e, component)
	return e
}

// predicts reports whether a client predicts one of the server's entities.
func predicts[I any](match *nettest.Match[I], client *nettest.Client[I], e ecs.Entity) bool {
	return archenet.Get[archenet.Simulated](client.World, copyOf(match, client, e)) != nil
}
