package window

import (
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/host"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// table is a match on virtual time, in which a window that draws nothing drives the first client.
type table struct {
	*nettest.Match[rules.Input]
	*game
	t    *testing.T
	open bool
}

func sit(t *testing.T, server archenet.ServerConfig, client archenet.ClientConfig) *table {
	match, err := nettest.New(rules.NewGame(rules.Settings{}), nettest.Config{
		Link: transport.Link{Latency: 100 * time.Millisecond}, Seed: 1, Server: server,
	})
	require.NoError(t, err)
	host.Open(match.Server, match.World, rules.Settings{})
	player, err := match.Join(client)
	require.NoError(t, err)
	player.Stalled = true
	tb := &table{Match: match, t: t, game: newGame(Config{Client: player.Client, World: player.World, Shaper: player.Shaper})}
	tb.frames(180)
	return tb
}

func sitDown(t *testing.T) *table {
	return sit(t, archenet.ServerConfig{}, archenet.ClientConfig{Name: "me"})
}

func (tb *table) frames(count int) {
	for range count {
		require.NoError(tb.t, tb.Step())
		tb.open = tb.advance(tb.Now())
	}
}

// framesUntil counts the frames that something takes to be true.
func (tb *table) framesUntil(done func() bool) (count int) {
	tb.t.Helper()
	for ; !done(); count++ {
		require.Less(tb.t, count, 60*60, "it never happened")
		tb.frames(1)
	}
	return count
}

// longestStep is the furthest that a body is drawn to move in one frame, over a second.
func (tb *table) longestStep(b *body) (longest float32) {
	for range 60 {
		from := b.at
		tb.frames(1)
		longest = max(longest, b.at.Minus(from.Point).Length())
	}
	return longest
}

func (tb *table) headline() string {
	headline, _ := tb.notice()
	return headline
}

func TestPredictionShowsAPressAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		input rules.Input
		shown func(tb *table, from rules.Position) bool
	}{
		"move": {rules.Input{X: 1}, func(tb *table, from rules.Position) bool { return tb.scene.me.at.X > from.X }},
		"jump": {rules.Input{Jump: true}, func(tb *table, _ rules.Position) bool { return tb.scene.me.at.Z > 0 }},
		"bolt": {rules.Input{Bolt: true}, func(tb *table, _ rules.Position) bool { return len(tb.scene.bolts) == 1 }},
		"beam": {rules.Input{Beam: true}, func(tb *table, _ rules.Position) bool { return len(tb.effects.playing) == 1 }},
	} {
		wait := func(prediction bool) int {
			tb := sitDown(t)
			tb.panel.drawOptions.prediction = prediction
			from := tb.scene.me.at
			tb.steer(c.input)
			return tb.framesUntil(func() bool { return c.shown(tb, from) })
		}
		assert.Equal(t, 1, wait(true), name)
		assert.Greater(t, wait(false), 12, "%s takes a round trip without prediction", name)
	}
}

func TestSmoothingEasesAShoveIn(t *testing.T) {
	step := func(smoothing bool) float32 {
		tb := sitDown(t)
		tb.panel.drawOptions.smoothing = smoothing
		archenet.Get[rules.Velocity](tb.Match.World, tb.Server.Owned(tb.Server.Players()[0])[0]).X = 16
		return tb.longestStep(tb.scene.me)
	}
	assert.Greater(t, step(false), float32(1.5))
	assert.Less(t, step(true), step(false)/3)
}

func TestInterpolationFillsTheFramesBetweenSnapshots(t *testing.T) {
	step := func(interpolation bool) float32 {
		tb := sitDown(t)
		tb.panel.drawOptions.interpolation = interpolation
		other, err := tb.Join()
		require.NoError(t, err)
		tb.frames(120)
		other.SetInput(rules.Input{X: -1})
		tb.frames(60)
		return tb.longestStep(tb.scene.players[1])
	}
	assert.InDelta(t, 8.0/60, step(true), 0.02)
	assert.InDelta(t, 8.0/30, step(false), 0.02)
}

func TestAnEffectPlaysOnceAndStopsIfItIsCancelled(t *testing.T) {
	fx := effects{scene: &scene{}, drawOptions: &everythingOn}
	hear := func(id uint32, status archenet.EventStatus) {
		fx.play(effect{heard: archenet.Heard{ID: id, Status: status}})
	}
	hear(1, archenet.Predicted)
	hear(2, archenet.Predicted)
	hear(1, archenet.Confirmed)
	hear(2, archenet.Cancelled)
	require.Len(t, fx.playing, 1)
	assert.EqualValues(t, 1, fx.playing[0].heard.ID)
}

func TestASliderChangesOneFigureOfTheLinkAndTheGraphFollows(t *testing.T) {
	tb := sitDown(t)
	tb.panel.press(xy(panelLeft, sliderBox(2).Min.Y+20))
	tb.panel.drag(xy(panelLeft+panelWidth/5, 0))
	assert.Equal(t, 0.1, tb.Shaper.Link().Loss)
	assert.Equal(t, 100*time.Millisecond, tb.Shaper.Link().Latency)

	tb.panel.press(xy(panelLeft, sliderBox(0).Min.Y+20))
	tb.panel.drag(xy(2*screenWidth, 0))
	tb.frames(15 * 60)
	assert.InDelta(t, 0.6, tb.graphs.newest().stats.RoundTrip.Seconds(), 0.05)
	assert.Positive(t, tb.graphs.newest().down)
	assert.InDelta(t, graphSpan, tb.graphs.newest().when.Sub(tb.graphs.samples[0].when), float64(2*samplePeriod))
}

func TestSlidersDoNothingWithoutAShaper(t *testing.T) {
	var pn panel
	pn.press(xy(panelLeft, sliderBox(0).Min.Y+20))
	assert.Nil(t, pn.dragged)
}

func TestALongLineOfChatIsCutAtALetterAndComesBackAsText(t *testing.T) {
	tb := sitDown(t)
	tb.chat.enter(tb.Client)
	tb.chat.append([]rune("\x1b" + strings.Repeat("é", 200)))
	assert.True(t, utf8.ValidString(tb.chat.draft))
	tb.chat.enter(tb.Client)
	tb.frames(60)
	assert.Equal(t, "me: \uFFFD"+strings.Repeat("é", 119), tb.chat.lines[len(tb.chat.lines)-1].text)
	assert.False(t, tb.chat.typing)
}

func TestAHeldTriggerFiresAfterEveryReload(t *testing.T) {
	tb := sitDown(t)
	var bolt trigger
	shots, presses := map[int64]bool{}, 0
	for range 240 {
		pressed := bolt.pull(true, tb.Now(), rules.BoltReload)
		tb.Client.SetInput(rules.Input{Bolt: pressed})
		tb.frames(1)
		shots[read[rules.Weapons](&tb.scene, tb.scene.me).LastBolt] = true
		if pressed {
			presses++
		}
	}
	assert.Equal(t, 10, presses)
	assert.Len(t, shots, presses)
}

func TestASpectatorSeesTheOthers(t *testing.T) {
	tb := sit(t, archenet.ServerConfig{}, archenet.ClientConfig{Spectator: true})
	_, err := tb.Join(archenet.ClientConfig{Name: "other"})
	require.NoError(t, err)
	tb.frames(120)
	assert.Nil(t, tb.scene.me)
	assert.Equal(t, "other", tb.scene.ranking()[0].name)
}

func TestAnOutageShowsANoticeUntilItEnds(t *testing.T) {
	tb := sitDown(t)
	assert.Empty(t, tb.headline())
	tb.Shaper.SetOutage(true)
	tb.framesUntil(func() bool { return tb.headline() == "Reconnecting" })
	tb.Shaper.SetOutage(false)
	tb.framesUntil(func() bool { return tb.headline() == "" })
	assert.True(t, tb.open)
}

func TestAKickIsExplainedBeforeTheWindowClosesAndIsFinal(t *testing.T) {
	tb := sitDown(t)
	tb.Rejoin = func() (*archenet.Client[rules.Input], error) {
		t.Error("a kicked player tried to join again")
		return nil, assert.AnError
	}
	tb.Server.Kick(tb.Server.Players()[0], "enough")
	tb.framesUntil(func() bool { return tb.headline() == "Disconnected" })
	_, detail := tb.notice()
	assert.Contains(t, detail, "enough")
	assert.InDelta(t, 60*endNoticeTime.Seconds(), tb.framesUntil(func() bool { return !tb.open }), 1)
}

func TestAWindowThatSleptTooLongJoinsAgain(t *testing.T) {
	tb := sitDown(t)
	first := tb.Client.Player()
	tb.Rejoin = func() (*archenet.Client[rules.Input], error) {
		return archenet.NewClient(tb.Network.Dialer(tb.Shaper), rules.NewGame(rules.Settings{}), tb.game.World)
	}
	require.NoError(t, tb.Run(time.Minute))
	tb.framesUntil(func() bool { return tb.Client.Player() > first && tb.scene.me != nil })
	assert.Len(t, tb.scene.players, 1)
	assert.Empty(t, tb.headline())
}

func TestTheWindowClosesAfterItsDuration(t *testing.T) {
	tb := sitDown(t)
	tb.Duration = 4 * time.Second
	assert.InDelta(t, 60, tb.framesUntil(func() bool { return !tb.open }), 2)
}

func TestTheWindowClosesWhenItIsDone(t *testing.T) {
	tb, done := sitDown(t), make(chan struct{})
	tb.Done = done
	assert.True(t, tb.advance(tb.Now()))
	close(done)
	assert.False(t, tb.advance(tb.Now()))
}

func TestABeamLeavesThePlayerAsDrawn(t *testing.T) {
	tb := sitDown(t)
	tb.steer(rules.Input{X: 1})
	tb.frames(30)
	drawn := lifted(tb.scene.me.at)
	tb.steer(rules.Input{X: 1, Beam: true})
	tb.frames(1)
	require.Len(t, tb.effects.playing, 1)
	assert.Less(t, tb.effects.playing[0].at.Minus(drawn).Length(), float32(0.01*unit))
}

func TestWithNoDisplayPlaySaysSoAndClosesTheClient(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only X11 can be missing")
	}
	t.Setenv("DISPLAY", "")
	tb := sitDown(t)
	assert.ErrorContains(t, Play(tb.Config), "no display")
	assert.Equal(t, archenet.Closed, tb.Client.State())
}
