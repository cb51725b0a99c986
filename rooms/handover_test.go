package rooms_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/transport"
)

// memoryStore is a store of a game's own, which holds bytes as a database would.
type memoryStore struct {
	mu    sync.Mutex
	saves map[string][]byte
	// beforeSave, if set, may fail or hold up a save.
	beforeSave func(room string) error
}

func newMemoryStore() *memoryStore { return &memoryStore{saves: map[string][]byte{}} }

func (m *memoryStore) Load() (saves map[string]*archenet.Save, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	saves = map[string]*archenet.Save{}
	for room, content := range m.saves {
		saves[room], err = archenet.ReadSave(bytes.NewReader(content))
		if err != nil {
			return nil, err
		}
	}
	return saves, nil
}

func (m *memoryStore) Save(room string, save *archenet.Save) error {
	if m.beforeSave != nil {
		if err := m.beforeSave(room); err != nil {
			return err
		}
	}
	var content bytes.Buffer
	_, err := save.WriteTo(&content)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.saves[room] = content.Bytes()
	return err
}

func (m *memoryStore) Delete(room string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.saves, room)
	return nil
}

func (m *memoryStore) count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.saves)
}

func filesIn(t *testing.T, directory string) (names []string) {
	entries, err := os.ReadDir(directory)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestEveryRoomIsHandedOverWithNobodyDropped(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "state")
	config := rooms.Config{Store: rooms.Directory(directory), Server: archenet.ServerConfig{MaxPlayers: 2, SignIn: signInByToken}}
	s := newSite(t, config)
	var ends []error
	s.after = func(m *match) { m.room.OnEnd(func(err error) { ends = append(ends, err) }) }
	ann, bob, cy := s.tryAs("ann", "red"), s.tryAs("bob", "red"), s.tryAs("cy", "RED")
	s.requireMoves(ann)
	cy.shaper.SetOutage(true)

	require.NoError(t, s.HandOver())
	assert.Equal(t, []error{rooms.ErrHandedOver, rooms.ErrHandedOver}, ends)
	assert.Equal(t, []string{"room-524544.save", "room-726564.save"}, filesIn(t, directory))
	s.play(2 * time.Second)
	s.start(config)
	s.step()
	assert.Equal(t, []rooms.Info{{Name: "RED", Players: 1, MaxPlayers: 2, Free: 1}, {Name: "red", Players: 2, MaxPlayers: 2}}, s.Rooms())
	room, _ := s.RoomOf("bob")
	assert.Equal(t, "red", room)
	cy.shaper.SetOutage(false)
	s.play(15 * time.Second)

	assert.InDelta(t, 10, ann.x(), 1)
	for _, p := range []*player{ann, bob, cy} {
		s.requireMoves(p)
	}
	assert.Equal(t, []string{"RED", "red"}, s.opened)
	require.NoError(t, s.Close())
	assert.Empty(t, filesIn(t, directory), "these matches are over")
}

func TestMessagesSurviveHandOversInEveryRoom(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		config := rooms.Config{Store: newMemoryStore()}
		s := newSite(t, config)
		s.link = rapid.SampledFrom([]transport.Link{nettest.LAN, nettest.Good, nettest.Poor}).Draw(r, "link")
		heard, sent := map[string][]string{}, []string{}
		s.after = func(m *match) {
			archenet.OnPlayerMessage(m.server, func(_ archenet.Player, note Note) { heard[m.room.Name()] = append(heard[m.room.Name()], note.Text) })
		}
		s.join("red")
		s.join("blue")
		chat := func(label string) {
			for range rapid.IntRange(0, 30).Draw(r, label) {
				sent = append(sent, fmt.Sprint(len(sent)))
				for _, p := range s.players {
					require.NoError(r, archenet.Send(p.Client, Note{sent[len(sent)-1]}))
				}
				s.step()
			}
		}
		for range 2 {
			chat("frames before")
			require.NoError(r, s.HandOver())
			chat("frames between")
			s.start(config)
		}
		s.until(time.Minute, func() bool { return len(heard["red"]) >= len(sent) && len(heard["blue"]) >= len(sent) })
		assert.Equal(r, fmt.Sprint(sent, sent), fmt.Sprint(heard["red"], heard["blue"]))
	})
}

func TestAfterACrashRoomsGoBackToTheirLastSave(t *testing.T) {
	before, after := t.TempDir(), t.TempDir()
	s := newSite(t, rooms.Config{Store: rooms.Directory(before), SavePeriod: 3 * time.Second})
	p := s.join("red")
	s.requireMoves(p)
	s.play(1500 * time.Millisecond)
	s.requireMoves(p)
	require.NoError(t, os.CopyFS(after, os.DirFS(before)))
	require.NoError(t, os.WriteFile(filepath.Join(after, "room-726564.save.tmp"), []byte("cut sh"), 0o600))

	s.start(rooms.Config{Store: rooms.Directory(after)})
	s.play(10 * time.Second)
	assert.InDelta(t, 10, p.x(), 1)
	s.requireMoves(p)
}

func TestASaveThatCannotBeRestoredIsNamedAndKept(t *testing.T) {
	directory := t.TempDir()
	config := rooms.Config{Store: rooms.Directory(directory)}
	s := newSite(t, config)
	p := s.join("red")
	s.join("blue")
	require.NoError(t, s.HandOver())

	smaller, err := rooms.New(rooms.Config{Store: config.Store, MaxRooms: 1}, s.open)
	require.NoError(t, err)
	assert.Len(t, smaller.Rooms(), 2)
	assert.ErrorIs(t, smaller.Reserve("green", 0), rooms.ErrTooManyRooms)
	damaged := filepath.Join(directory, "room-61.save")
	require.NoError(t, os.WriteFile(damaged, nil, 0o600))
	_, err = rooms.New(config, s.open)
	assert.ErrorIs(t, err, archenet.ErrNotSave)
	assert.ErrorContains(t, err, damaged)
	_, err = rooms.New(rooms.Config{Store: rooms.Directory(damaged)}, s.open)
	assert.ErrorContains(t, err, "not a directory")
	require.NoError(t, os.Remove(damaged))

	s.start(config)
	require.NoError(t, s.Close(), "as when its port is taken")
	s.before = func(*rooms.Room) error { return errors.New("a bad build") }
	s.start(config)
	s.step()
	require.NoError(t, s.Close())

	s.before = nil
	s.start(config)
	s.play(2 * time.Second)
	s.requireMoves(p)
}

func TestIfOneRoomCannotBeSavedNoneIsHandedOver(t *testing.T) {
	store := newMemoryStore()
	store.beforeSave = func(room string) error {
		if room == "blue" {
			return errors.New("the disk is full")
		}
		return nil
	}
	s := newSite(t, rooms.Config{Store: store, SavePeriod: -1})
	red, blue := s.join("red"), s.join("blue")
	assert.EqualError(t, s.HandOver(), "rooms: nothing was handed over: the room blue: the disk is full")
	s.requireMoves(red)
	s.requireMoves(blue)
	s.join("green")
	assert.Zero(t, store.count(), "red has run on from its save")

	assert.ErrorContains(t, newSite(t, rooms.Config{}).HandOver(), "Config.Store is nil")
	require.NoError(t, s.Close())
	assert.ErrorIs(t, s.HandOver(), archenet.ErrShutdown)
}

// lateDialer reaches whichever network it points to at the time.
type lateDialer struct{ network **transport.Memory }

func (d lateDialer) Dial() transport.Conn { return (*d.network).Dialer(nil).Dial() }

func TestRunningRoomsAreHandedOverWithoutOneThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		config := rooms.Config{Store: newMemoryStore(), HangTimeout: 4 * time.Second}
		network := transport.NewMemory(transport.Limits{})
		first := runOn(t, network, lateDialer{&network}, config, onNote(func() { <-release }))
		red, blue, stuck := first.join("red"), first.join("blue"), first.join("stuck")
		red.SetInput(runner.Input{X: 1})
		require.NoError(t, archenet.Send(stuck.Client, Note{}))
		first.play(time.Second)

		result := make(chan error, 1)
		go func() { result <- first.HandOver() }()
		first.play(frame)
		latecomer := first.dial("green")
		first.until(func() bool { return len(result) > 0 })
		require.NoError(t, <-result)
		require.NoError(t, <-first.ran)
		assert.EqualValues(t, 2, first.Stats().Ends["handed_over"])

		network = transport.NewMemory(transport.Limits{})
		second := runOn(t, network, lateDialer{&network}, config, nil)
		second.players = first.players
		second.play(12 * time.Second)
		for _, p := range []*player{red, blue, latecomer} {
			assert.Equal(t, archenet.Playing, p.State())
		}
		assert.Greater(t, red.x(), float32(20))
		requireEnded(t, stuck, archenet.ErrShutdown, "the room stopped responding")
	})
}

func TestAStoreThatHangsHoldsUpNoTickAndFailsTheHandOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, store := make(chan struct{}), newMemoryStore()
		defer close(release)
		store.beforeSave = func(string) error {
			<-release
			return nil
		}
		s := run(t, rooms.Config{Store: store, SavePeriod: time.Second, HangTimeout: 2 * time.Second}, nil)
		p := s.join("red")
		s.play(5 * time.Second)
		assert.Zero(t, s.Stats().LateTicks)

		assert.ErrorContains(t, s.HandOver(), "the room red: the store took more than 2s")
		p.SetInput(runner.Input{X: 1})
		s.until(func() bool { return p.x() > 30 })
		assert.NoError(t, p.Err())
		assert.Zero(t, s.Stats().Hung)
	})
}

func TestARoomThatHungAndReturnsDoesNotReplaceItsNamesakesSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, release := newMemoryStore(), make(chan struct{})
		var opened atomic.Int64
		s := run(t, rooms.Config{Store: store, SavePeriod: time.Millisecond}, func(m *match) {
			isFirst, hangsAt := opened.Add(1) == 1, time.Now().Add(time.Second)
			m.room.OnUpdate(func(now time.Time) {
				if isFirst && now.After(hangsAt) {
					<-release
				}
			})
		})
		s.join("red")
		s.play(15 * time.Second)
		s.join("red")
		require.NoError(t, s.HandOver())
		saves := 0
		store.beforeSave = func(string) error {
			saves++
			return nil
		}
		close(release)
		synctest.Wait()
		assert.EqualValues(t, 2, opened.Load())
		assert.Zero(t, saves)
	})
}
