package replay_test

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
)

type (
	Hand struct{ Cards string }
	Deck struct{ Cards string }
)

// recordWithSecrets plays the same match whatever the secret is, as far as a spectator can tell.
func recordWithSecrets(t *testing.T, secret string, config archenet.RecordConfig) []byte {
	g := newGame(0)
	archenet.Replicate[Hand](g, archenet.OwnerOnly())
	archenet.Recorded[Deck](g)
	inner, err := nettest.New(g, nettest.Config{Seed: 3})
	require.NoError(t, err)
	m := &match{Match: inner, t: t}
	var file bytes.Buffer
	config.Inline = true
	recording, err := m.Server.Record(&file, config)
	require.NoError(t, err)
	m.Server.OnJoin(func(p archenet.Player) {
		e := m.World.NewEntity()
		archenet.Set(m.World, e, Place{})
		archenet.Set(m.World, e, Hand{secret})
		archenet.Set(m.World, e, Deck{secret})
		m.Server.Own(p, e)
	})
	ann := m.join("ann")
	require.NoError(t, m.Run(11*time.Second))
	require.NoError(t, archenet.Send(ann.Client, Chat{secret}))
	require.NoError(t, m.Run(time.Second))
	m.Server.Kick(m.Server.Players()[0], secret)
	require.NoError(t, m.Run(time.Second))
	require.NoError(t, recording.Close())
	return file.Bytes()
}

func TestNoByteOfAPublicRecordingDependsOnASecret(t *testing.T) {
	public := archenet.RecordConfig{Public: true}
	content := recordWithSecrets(t, "aces", public)
	assert.Equal(t, content, recordWithSecrets(t, "a pair of twos", public))
	assert.NotEqual(t, recordWithSecrets(t, "aces", archenet.RecordConfig{}), recordWithSecrets(t, "twos", archenet.RecordConfig{}))

	w := newWorld()
	p, err := archenet.Watch(open(t, content), newGame(0), w)
	require.NoError(t, err)
	events := 0
	archenet.OnPlayedEvent(p, func(Dropped, archenet.Heard) { events++ })
	require.NoError(t, p.Advance(11*time.Second))
	assert.Greater(t, events, 5)
	assert.Equal(t, "ann", p.Players()[0].Name)

	_, err = archenet.Verify(open(t, content), newGame(0), newWorld())
	assert.ErrorContains(t, err, "can only be watched")
}

func TestAClipShowsTheLastSecondsAsTheRecordingBesideItDoes(t *testing.T) {
	var whole bytes.Buffer
	m := startMatch(t, &whole, true)
	clips, err := m.Server.KeepClips(5 * time.Second)
	require.NoError(t, err)
	var files [][]byte
	for _, c := range []struct{ play, last, least time.Duration }{
		{0, time.Second, 0}, {1300 * time.Millisecond, time.Minute, 1300 * time.Millisecond}, {9100 * time.Millisecond, 2 * time.Second, 2 * time.Second},
		{0, 2 * time.Second, 2 * time.Second}, {700 * time.Millisecond, time.Minute, 5 * time.Second},
	} {
		m.play(c.play)
		var clip bytes.Buffer
		require.NoError(t, clips.Write(&clip, c.last))
		file := open(t, clip.Bytes())
		assert.Equal(t, m.Server.Tick(), file.LastTick())
		assert.InDelta(t, (c.least.Seconds()+0.5)*60, file.LastTick()-file.FirstTick(), 31, c)
		files = append(files, clip.Bytes())
	}
	require.NoError(t, m.recording.Close())
	_, err = verify(whole.Bytes())
	require.NoError(t, err)

	for _, content := range files[2:] {
		w := newWorld()
		p, err := archenet.Watch(open(t, content), newGame(0), w)
		require.NoError(t, err)
		require.NoError(t, p.Advance(0))
		first := p.Entity(archenet.Get[archenet.Networked](m.World, m.first).ID)
		places := map[float32]bool{}
		for ; !p.Done(); require.NoError(t, p.Advance(time.Second)) {
			places[placeOf(w, first)] = true
			assert.InDelta(t, m.places[int64(p.Tick())], placeOf(w, first), 0.01, p.Tick())
		}
		assert.Equal(t, m.places[int64(p.Tick())], placeOf(w, first))
		assert.Greater(t, len(places), 1)
	}

	_, err = m.Server.KeepClips(time.Second)
	assert.ErrorContains(t, err, "one stretch at a time")
	require.NoError(t, m.Server.Close())
	assert.ErrorContains(t, clips.Write(io.Discard, time.Second), "closed")
}

func placeOf(w *ecs.World, e ecs.Entity) float32 {
	return archenet.Get[archenet.View[Place]](w, e).Value.X
}
