package access_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/access"
	"github.com/archenet/archenet/internal/runner"
	_ "github.com/archenet/archenet/internal/seeded"
)

const overLimit = "too many players have joined from your address"

func TestANetworkHasSoManyPlacesOverAllRooms(t *testing.T) {
	p := newProcess(t, access.Config{PlayersPerAddress: 2})
	red, blue := p.open(), p.open()
	first := p.join(red, "[2001:db8::1]:1", "")
	p.requirePlaying(first, p.join(blue, "[2001:db8::2]:1", ""), p.join(red, "[2001:db8:0:1::1]:1", ""))

	p.requireEnded(p.join(blue, "[2001:db8::3]:1", ""), archenet.ErrRefused, overLimit+": the limit is 2")
	assert.Equal(t, 3, p.confirmed, "a refusal must spend no ticket")
	assert.Equal(t, access.Stats{OverLimit: 1}, p.guard.Stats())

	first.Close()
	p.run(time.Second)
	p.requirePlaying(p.join(blue, "[2001:db8::3]:1", ""))
}

func TestASchoolDoesNotHitTheDefault(t *testing.T) {
	p := newProcess(t, access.Config{})
	r := p.open()
	for i := range 257 {
		p.dial(r, fmt.Sprint("192.0.2.1:", i), archenet.ClientConfig{Spectator: true})
		p.dial(r, fmt.Sprint("127.0.0.1:", i), archenet.ClientConfig{Spectator: true})
	}
	p.run(3 * time.Second)
	assert.Len(t, r.Players(), 256+257)
	assert.Equal(t, access.Stats{OverLimit: 1}, p.guard.Stats())
}

func TestAPlayerTakesTheirOwnPlaceOverAtTheLimit(t *testing.T) {
	p := newProcess(t, access.Config{PlayersPerAddress: 1})
	red, blue := p.open(), p.open()
	crashed := p.join(red, "192.0.2.1:1", "ann")
	crashed.link.SetOutage(true)

	back := p.join(red, "192.0.2.1:2", "ann")
	p.requirePlaying(back)
	assert.Equal(t, crashed.Player(), back.Player())
	p.requireEnded(p.join(blue, "192.0.2.1:3", "ann"), archenet.ErrKicked, overLimit)
}

func TestMovingToAnotherAddressFreesNoPlace(t *testing.T) {
	p := newProcess(t, access.Config{PlayersPerAddress: 1})
	r := p.open()
	mover := p.join(r, "192.0.2.1:1", "")
	p.move(mover, "192.0.2.2:1")
	p.requirePlaying(mover)
	require.Equal(t, "192.0.2.2:1", r.AddressOf(r.Players()[0]))
	p.requireEnded(p.join(r, "192.0.2.1:2", ""), archenet.ErrRefused, overLimit)
}

func TestARoomThatClosesOrHangsGivesItsPlacesBack(t *testing.T) {
	p := newProcess(t, access.Config{PlayersPerAddress: 1})
	closing, hanging, last := p.open(), p.open(), p.open()
	p.requirePlaying(p.join(closing, "192.0.2.1:1", ""))
	require.NoError(t, closing.Close())
	p.requirePlaying(p.join(hanging, "192.0.2.1:2", ""))

	hanging.isHung = true
	p.requireEnded(p.join(last, "192.0.2.1:3", ""), archenet.ErrRefused, overLimit)
	p.run(time.Minute)
	p.requirePlaying(p.join(last, "192.0.2.1:4", ""))
}

func TestAServerWithoutTheGuardsSignInKicksInstead(t *testing.T) {
	p := newProcess(t, access.Config{PlayersPerAddress: 1})
	r := p.openWith(archenet.ServerConfig{})
	require.NoError(t, p.guard.Ban(access.Ban{Address: "192.0.2.2"}))
	p.requirePlaying(p.join(r, "192.0.2.1:1", ""))
	p.requireEnded(p.join(r, "192.0.2.1:2", ""), archenet.ErrKicked, overLimit)
	p.requireEnded(p.join(r, "192.0.2.2:1", ""), archenet.ErrKicked, "your address is banned")
}

func TestTheGamesOwnRefusalPassesThrough(t *testing.T) {
	p := newProcess(t, access.Config{})
	p.requireEnded(p.join(p.open(), "192.0.2.1:1", "wrong"), archenet.ErrRefused, "wrong password")
	p.requirePlaying(p.join(p.openWith(archenet.ServerConfig{SignIn: p.guard.SignIn(nil)}), "192.0.2.1:1", "wrong"))
}

func TestSomebodyJoinsExactlyWhenTheirAddressHasAPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 2
		p := newProcess(t, access.Config{PlayersPerAddress: limit})
		rooms := []*room{p.open(), p.open()}
		seated := map[string][]*player{}
		for range rapid.IntRange(1, 10).Draw(t, "steps") {
			address := rapid.SampledFrom([]string{"192.0.2.1:1", "[2001:db8::1]:1"}).Draw(t, "address")
			if len(seated[address]) > 0 && rapid.IntRange(0, 3).Draw(t, "step") == 0 {
				seated[address][0].Close()
				seated[address] = seated[address][1:]
				p.run(time.Second / 4)
				continue
			}
			joiner := p.join(rooms[rapid.IntRange(0, 1).Draw(t, "room")], address, "")
			require.Equal(t, len(seated[address]) < limit, joiner.Err() == nil, joiner.Err())
			if joiner.Err() == nil {
				seated[address] = append(seated[address], joiner)
			}
		}
	})
}

func TestRestoredPlayersCountAndCanBeBanned(t *testing.T) {
	before := newProcess(t, access.Config{})
	old := before.open()
	before.requirePlaying(before.join(old, "192.0.2.1:1", "ann"), before.join(old, "192.0.2.2:1", "bob"))
	saved, err := old.Save()
	require.NoError(t, err)

	p := newProcess(t, access.Config{PlayersPerAddress: 1})
	require.NoError(t, p.guard.Ban(access.Ban{Address: "192.0.2.2"}))
	r := p.openWith(archenet.ServerConfig{Restore: saved, SignIn: p.guard.SignIn(p.signIn)})
	p.requireEnded(p.join(r, "192.0.2.1:2", ""), archenet.ErrRefused, overLimit)
	p.requirePlaying(p.join(r, "192.0.2.1:3", "ann"))
	assert.Len(t, r.Players(), 1)
}

func TestEachLocalPlayerTakesAPlace(t *testing.T) {
	p := newProcess(t, access.Config{PlayersPerAddress: 2})
	r := p.openWith(archenet.ServerConfig{MaxLocalPlayers: 4, SignIn: p.guard.SignIn(nil)})
	couch := p.join(r, "192.0.2.1:1", "")
	for range 3 {
		_, err := couch.AddLocalPlayer("", nil)
		require.NoError(t, err)
	}
	p.run(time.Second)
	assert.Len(t, r.Players(), 2)
	assert.Equal(t, access.Stats{OverLimit: 2}, p.guard.Stats())
}

func TestAGuardThatIsNotEnforcedSaysSoToTheFirstPlayer(t *testing.T) {
	p, world := newProcess(t, access.Config{}), ecs.NewWorld()
	server, err := archenet.NewServer(runner.NewGame(), &world, archenet.ServerConfig{SignIn: p.guard.SignIn(p.signIn), AdmitInline: true})
	require.NoError(t, err)
	p.rooms = append(p.rooms, &room{Server: server})
	p.requireEnded(p.join(p.rooms[0], "192.0.2.1:1", "ann"), archenet.ErrRefused, "must call access.Enforce")
	assert.Zero(t, p.confirmed)
}
