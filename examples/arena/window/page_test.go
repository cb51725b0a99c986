package window

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/host"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// visit is a match on virtual time, in which a page drives the first client.
type visit struct {
	*nettest.Match[rules.Input]
	t        *testing.T
	page     *Page
	controls PageControls
	frame    Frame
	vertices []Vertex
}

func openPage(t *testing.T, stage point) *visit {
	match, err := nettest.New(rules.NewGame(rules.Settings{}), nettest.Config{Seed: 1})
	require.NoError(t, err)
	host.Open(match.Server, match.World, rules.Settings{})
	player, err := match.Join(archenet.ClientConfig{Name: "me"})
	require.NoError(t, err)
	player.Stalled = true
	v := &visit{Match: match, t: t, page: NewPage(Config{Client: player.Client, World: player.World, Shaper: player.Shaper})}
	v.controls = PageControls{Stage: stage, Density: 2, Prediction: true, Smoothing: true, Interpolation: true}
	v.frames(120)
	return v
}

func (v *visit) frames(count int) {
	for range count {
		require.NoError(v.t, v.Step())
		v.frame, v.vertices = v.page.Update(v.Now(), v.controls)
	}
}

func TestOnAnUprightPhoneTheCameraKeepsThePlayerInSightAndLargeEnough(t *testing.T) {
	v := openPage(t, xy(390, 380))
	v.controls.Push = xy(1, -0.5) // along the top wall
	for range 480 {
		v.frames(1)
		require.True(t, box(0, 0, 390, 380).Contains(xy(float32(v.frame.Names[0].X), float32(v.frame.Names[0].Y))))
	}
	assert.InDelta(t, rules.Floor.Max.X, v.page.session.scene.me.at.X, 1, "the player has crossed the floor")
	assert.InDelta(t, 390, v.page.camera.onStage(floorBox.Max).X, unit/2)
	assert.Greater(t, 2*playerSize*v.page.camera.zoom, float32(15))
}

func TestALaptopAndASpectatorSeeTheWholeFloor(t *testing.T) {
	for stage, me := range map[point]*body{xy(1000, 620): {at: rules.Position{Point: rules.Floor.Max}}, xy(390, 380): nil} {
		c := aimCamera(stage, me)
		assert.True(t, rules.Box{Max: stage}.Contains(c.onStage(floorBox.Min)), stage)
		assert.True(t, rules.Box{Max: stage}.Contains(c.onStage(floorBox.Max)), stage)
	}
}

func TestTheAimIsAtThePointerOrElseAtTheNearestPlayer(t *testing.T) {
	v := openPage(t, xy(390, 380))
	for range 2 {
		_, err := v.Join()
		require.NoError(t, err)
	}
	v.frames(120)
	me, far, near := v.page.session.scene.players[0].at, v.page.session.scene.players[1].at, v.page.session.scene.players[2].at
	require.Less(t, near.Minus(me.Point).Length(), far.Minus(me.Point).Length())
	assert.Equal(t, near.Point, v.page.aim)

	pointer := v.page.camera.onStage(onScreen(rules.Point{X: -10, Y: 3}))
	v.controls.Pointer = &pointer
	v.frames(1)
	assert.InDelta(t, 0, v.page.aim.Minus(rules.Point{X: -10, Y: 3}).Length(), 0.001)
}

func TestAHiddenPageDrawsNothingAndKeepsItsPlace(t *testing.T) {
	v := openPage(t, xy(1000, 620))
	require.NotEmpty(t, v.vertices)
	v.Server.OnAway(func(archenet.Player) { t.Error("the player timed out") })
	v.controls.Stage = point{}
	for range 5 * 60 * 10 {
		require.NoError(t, v.Run(time.Second/10-time.Second/60))
		v.frames(1)
	}
	assert.Empty(t, v.vertices)
	assert.Equal(t, archenet.Playing, v.page.Client().State())
}

func TestThePagesSlidersShapeTheLink(t *testing.T) {
	v := openPage(t, xy(1000, 620))
	v.controls.Latency, v.controls.Jitter, v.controls.Loss = 100, 5, 10
	v.frames(1)
	assert.Equal(t, transport.Link{Latency: 100 * time.Millisecond, Jitter: 5 * time.Millisecond, Loss: 0.1}, v.page.session.Shaper.Link())
}

func TestAnEndSaysWhatThePlayerCanDo(t *testing.T) {
	full := explainEnd(fmt.Errorf("joining: %w", archenet.ErrFull), false)
	assert.Equal(t, "Could not join: the match is full. Try again when somebody has left.", full.Advice)
	assert.Equal(t, "joining: "+archenet.ErrFull.Error(), full.Error)
	assert.Contains(t, explainEnd(assert.AnError, true).Advice, "Disconnected: something went wrong. Try again")
}

func TestAServerThatStaysDownIsALostConnection(t *testing.T) {
	v := openPage(t, xy(1000, 620))
	s := v.page.session
	s.Rejoin = func() (*archenet.Client[rules.Input], error) {
		return archenet.NewClient(v.Network.Dialer(s.Shaper), rules.NewGame(rules.Settings{}), s.World)
	}
	require.True(t, v.frame.Connected)
	s.Shaper.SetOutage(true)
	for i := 0; v.frame.End == nil; i++ {
		require.Less(t, i, 120*60)
		v.frames(1)
		require.Empty(t, v.frame.Chat, "nothing says that the player has joined afresh")
	}
	assert.False(t, v.frame.Connected)
	assert.Contains(t, v.frame.End.Advice, "Disconnected: the connection was lost")
}

func TestPlayersShareATintOnlyWhenAllAreInUse(t *testing.T) {
	tints := map[archenet.PlayerID]tint{}
	assignTints(tints, []archenet.PlayerID{14, 1, 2})
	assert.Equal(t, map[archenet.PlayerID]tint{1: playerTints[0], 2: playerTints[1], 14: playerTints[2]}, tints)

	var players []archenet.PlayerID
	for i := range 2 * len(playerTints) {
		players = append(players, archenet.PlayerID(1+i*len(playerTints)))
	}
	assignTints(tints, players)
	for i, player := range players {
		assert.Equal(t, playerTints[i%len(playerTints)], tints[player])
	}
}
