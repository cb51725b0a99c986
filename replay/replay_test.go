package replay_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/replay"
)

func TestVerifyingEndsOnTheServersState(t *testing.T) {
	r := record(t)
	require.Greater(t, r.drops, 20)
	file := open(t, r.bytes)
	assert.False(t, file.Cut())
	assert.Equal(t, "the settings", string(file.Settings()))

	verified, err := archenet.Verify(file, newGame(0), newWorld())
	require.NoError(t, err)
	assert.Equal(t, archenet.Verified{Ticks: r.ticks, StateHash: r.hash}, verified)
}

func TestVerifyingNamesTheFirstTickAndFieldThatDiffer(t *testing.T) {
	file := open(t, record(t).bytes)
	for tick := int64(100); tick < 1400; tick += 61 {
		_, err := archenet.Verify(file, newGame(tick), newWorld())
		var divergence *archenet.Divergence
		require.ErrorAs(t, err, &divergence)
		assert.Equal(t, &archenet.Divergence{Tick: tick, Fields: []string{"Place.X"}}, divergence)
	}
}

// describePlayback describes all that a playback shows.
func describePlayback(p *archenet.Playback[Input], w *ecs.World) string {
	lines := []string{fmt.Sprint(p.Players(), *ecs.GetResource[Total](w))}
	for query := generic.NewFilter1[archenet.Networked]().Query(w); query.Next(); {
		e := query.Entity()
		line := fmt.Sprint(query.Get().ID, archenet.Get[Place](w, e), archenet.Get[archenet.View[Place]](w, e), archenet.Get[Label](w, e))
		if crumb := archenet.Get[Crumb](w, e); crumb != nil {
			line += fmt.Sprint(crumb.Life, archenet.Get[Label](w, crumb.By))
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return fmt.Sprint(lines)
}

func TestSeekingGivesWhatPlayingDoes(t *testing.T) {
	r := record(t)
	// Watching runs no system, so a game that no longer resimulates can still be watched.
	played, sought := newWorld(), newWorld()
	player, err := archenet.Watch(open(t, r.bytes), newGame(1), played)
	require.NoError(t, err)
	seeker, err := archenet.Watch(open(t, r.bytes), newGame(1), sought)
	require.NoError(t, err)

	type moment struct {
		tick        float64
		description string
	}
	var moments []moment
	for !player.Done() {
		require.NoError(t, player.Advance(25*time.Millisecond))
		moments = append(moments, moment{player.Tick(), describePlayback(player, played)})
	}
	random := rand.New(rand.NewPCG(1, 2))
	random.Shuffle(len(moments), func(i, j int) { moments[i], moments[j] = moments[j], moments[i] })
	for _, m := range moments[:300] {
		require.NoError(t, seeker.Seek(m.tick))
		require.Equal(t, m.description, describePlayback(seeker, sought), "tick %v", m.tick)
	}
}

func TestWatchingShowsTheMatch(t *testing.T) {
	r, w := record(t), newWorld()
	var levels, chat []string
	p, err := archenet.Watch(open(t, r.bytes), newGame(0), w, archenet.ReplayConfig{OnLevel: func(name string) { levels = append(levels, name) }})
	require.NoError(t, err)
	var first ecs.Entity
	drops, living, most := 0, 0, 0
	p.OnAppear(func(e ecs.Entity) {
		living++
		if archenet.Get[Label](w, e) != nil && first.IsZero() {
			first = e
		}
	})
	p.OnDisappear(func(ecs.Entity) { living-- })
	archenet.OnPlayedEvent(p, func(Dropped, archenet.Heard) { drops++ })
	archenet.OnPlayedMessage(p, func(from archenet.Player, m Chat) { chat = append(chat, from.Name+": "+m.Text) })

	for tick := int64(6); tick < r.ticks; tick += 6 {
		require.NoError(t, p.Advance(100*time.Millisecond))
		most = max(most, len(p.Players()))
		if !first.IsZero() {
			require.Equal(t, r.places[tick], archenet.Get[Place](w, first).X, "tick %d", tick)
		}
	}
	require.NoError(t, p.Advance(time.Hour))
	assert.True(t, p.Done())
	assert.Equal(t, r.drops, drops)
	assert.Equal(t, []string{"second: hello"}, chat)
	assert.Equal(t, []string{"meadow"}, levels)
	assert.Equal(t, 2, most)
	assert.Len(t, p.Players(), 1)
	assert.Equal(t, "renamed", archenet.Get[Label](w, first).Text)
	assert.Nil(t, archenet.Get[Luck](w, first))
	query := generic.NewFilter0().With(generic.T[archenet.Networked]()).Query(w)
	assert.Equal(t, query.Count()-1, living, "all but the entity that carries resources")
	query.Close()
}

type countingReader struct {
	io.ReadSeeker
	read int
}

func (c *countingReader) Read(b []byte) (int, error) {
	n, err := c.ReadSeeker.Read(b)
	c.read += n
	return n, err
}

func TestSeekingDoesNotReadFromTheStart(t *testing.T) {
	r := record(t)
	source := &countingReader{ReadSeeker: bytes.NewReader(r.bytes)}
	file, err := replay.Open(source)
	require.NoError(t, err)
	p, err := archenet.Watch(file, newGame(0), newWorld())
	require.NoError(t, err)
	require.NoError(t, p.Seek(1230))
	assert.Less(t, source.read, len(r.bytes)/4)
}

func TestARecordingCanStartInTheMiddleOfAMatch(t *testing.T) {
	m := startMatch(t, io.Discard, true)
	m.play(3 * time.Second)
	_, err := m.Server.Record(io.Discard)
	require.ErrorContains(t, err, "one recording at a time")
	require.NoError(t, m.recording.Close())
	m.Clients[0].Script = nil
	m.Clients[0].SetInput(Input{})
	m.play(time.Second)

	var out bytes.Buffer
	recording, err := m.Server.Record(&out)
	require.NoError(t, err)
	m.join("late")
	m.play(2 * time.Second)
	require.NoError(t, m.Server.ChangeLevel("cave"))
	m.join("later")
	m.play(3 * time.Second)
	require.NoError(t, recording.Close())

	var levels []string
	verified, err := archenet.Verify(open(t, out.Bytes()), newGame(0), newWorld(), archenet.ReplayConfig{OnLevel: func(name string) { levels = append(levels, name) }})
	require.NoError(t, err)
	assert.Equal(t, m.Server.StateHash(), verified.StateHash)
	assert.Equal(t, []string{"meadow", "cave"}, levels)
}

func TestVersionOneStillOpensWhole(t *testing.T) {
	const sample = "testdata/version1.replay"
	content, err := os.ReadFile(sample)
	require.NoError(t, err)
	verified, err := verify(content)
	require.NoError(t, err)
	assert.Equal(t, archenet.Verified{Ticks: 1507, StateHash: "0d05b5b4caef38a9"}, verified)

	w := newWorld()
	p, err := archenet.Watch(open(t, content), newGame(0), w)
	require.NoError(t, err)
	require.NoError(t, p.Seek(903))
	assert.Equal(t, "[1 <nil> <nil> <nil> 2 &{187} &{{190}} &{renamed} 30 <nil> <nil> <nil>8 &{second} 31 <nil> <nil> <nil>24 &{renamed} 9 &{144} &{{147}} &{second} [{1 first false} {2 second false}] {49}]", describePlayback(p, w))
}
