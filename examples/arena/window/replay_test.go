package window

import (
	"bytes"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/replay"
)

// record returns four seconds in which a player fires a beam, says hello and runs.
func record(t *testing.T) []byte {
	var file bytes.Buffer
	tb := sitDown(t)
	recording, err := tb.Server.Record(&file, archenet.RecordConfig{Inline: true})
	require.NoError(t, err)
	tb.steer(rules.Input{X: 1, Beam: true})
	require.NoError(t, archenet.Send(tb.Client, rules.Say{Text: "hello"}))
	tb.frames(240)
	require.NoError(t, recording.Close())
	return file.Bytes()
}

// watch returns a viewer that draws nothing, and a function that gives it frames and says whether it stays open.
func watch(t *testing.T, recording []byte) (*viewer, func(count int) bool) {
	file, err := replay.Open(bytes.NewReader(recording))
	require.NoError(t, err)
	world, now := ecs.NewWorld(), time.Unix(0, 0)
	playback, err := archenet.Watch(file, rules.NewGame(rules.Settings{}), &world)
	require.NoError(t, err)
	v := newViewer(ReplayConfig{Playback: playback, File: file, World: &world})
	v.advance(now)
	return v, func(count int) (open bool) {
		for range count {
			now = now.Add(time.Second / 60)
			open = v.advance(now)
		}
		return open
	}
}

func played(v *viewer) float64 { return v.Playback.Tick() - float64(v.File.FirstTick()) }

func TestAReplayShowsBodiesEffectsAndChatAndHoldsThemWhilePaused(t *testing.T) {
	v, frames := watch(t, record(t))
	start := v.scene.players[0].at
	frames(20)
	v.togglePause()
	frames(600)
	assert.InDelta(t, 20, played(v), 0.001)
	assert.Greater(t, v.scene.players[0].at.X, start.X)
	assert.Len(t, v.effects.playing, 1)
	require.Len(t, v.chat.lines, 1)
	assert.Equal(t, "me: hello", v.chat.lines[0].text)

	v.seekShare(-1)
	assert.Equal(t, start, v.scene.players[0].at)
	assert.Empty(t, v.effects.playing)
	assert.Empty(t, v.chat.lines)
}

func TestAStepPausesAndMovesOneTickEitherWay(t *testing.T) {
	v, frames := watch(t, record(t))
	v.speed = 4
	frames(15)
	at := v.scene.players[0].at
	v.step(1)
	frames(10)
	assert.InDelta(t, 61, played(v), 0.001)
	assert.Greater(t, v.scene.players[0].at.X, at.X)
	v.step(-1)
	assert.InDelta(t, at.X, v.scene.players[0].at.X, 0.001)
}

func TestAReplayWaitsAtItsEndAndCanStartAgain(t *testing.T) {
	v, frames := watch(t, record(t))
	assert.True(t, frames(600))
	assert.Equal(t, "The end", v.status())
	assert.LessOrEqual(t, len(v.scene.players[0].trail), 22, "a trail does not grow while time stands still")
	v.togglePause()
	frames(5)
	assert.InDelta(t, 5, played(v), 0.001)
}

func TestDamageClosesAReplay(t *testing.T) {
	recording := record(t)
	recording[len(recording)-60] ^= 1
	v, frames := watch(t, recording)
	assert.True(t, frames(30))
	assert.False(t, frames(240))
	assert.ErrorIs(t, v.err, replay.ErrDamaged)
}
