package rooms_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/transport"
)

// runningSite is a host under Run, with a goroutine for each room. Inside synctest, the clock that it reads is virtual.
type runningSite struct {
	*rooms.Host
	t       *testing.T
	game    *game
	dialer  transport.Dialer
	players []*player
	cancel  context.CancelFunc
	ran     chan error
}

// run serves on a network in memory. opened, if not nil, is given each new room, on that room's goroutine.
func run(t *testing.T, config rooms.Config, opened func(*match)) *runningSite {
	network := transport.NewMemory(transport.Limits{})
	return runOn(t, network, network.Dialer(nil), config, opened)
}

func runOn(t *testing.T, listener transport.Listener, dialer transport.Dialer, config rooms.Config, opened func(*match)) *runningSite {
	s := &runningSite{t: t, game: newGame(), dialer: dialer, ran: make(chan error, 1)}
	var err error
	s.Host, err = rooms.New(config, func(room *rooms.Room) error {
		m, err := openMatch(room, s.game)
		if err == nil && opened != nil {
			opened(m)
		}
		return err
	})
	require.NoError(t, err)
	s.Accept(listener)
	var ctx context.Context
	ctx, s.cancel = context.WithCancel(context.Background())
	go func() { s.ran <- s.Run(ctx) }()
	t.Cleanup(func() {
		s.cancel()
		<-s.Done()
	})
	return s
}

func (s *runningSite) dial(room string) *player {
	world := ecs.NewWorld()
	client, err := archenet.NewClient(s.dialer, s.game, &world, archenet.ClientConfig{Room: room})
	require.NoError(s.t, err)
	s.players = append(s.players, &player{Client: client, world: &world})
	return s.players[len(s.players)-1]
}

func (s *runningSite) join(room string) *player {
	s.t.Helper()
	p := s.dial(room)
	s.until(func() bool { return p.Err() != nil || p.State() == archenet.Playing })
	require.NoError(s.t, p.Err())
	return p
}

func (s *runningSite) until(done func() bool) {
	s.t.Helper()
	for began := time.Now(); !done(); time.Sleep(frame) {
		require.Less(s.t, time.Since(began), time.Minute)
		for _, p := range s.players {
			_ = p.Update(time.Now()) // a test asks each client's Err
		}
	}
}

func (s *runningSite) play(d time.Duration) {
	end := time.Now().Add(d)
	s.until(func() bool { return !time.Now().Before(end) })
}

// onNote has a room call do when a player sends a note.
func onNote(do func()) func(*match) {
	return func(m *match) { archenet.OnPlayerMessage(m.server, func(archenet.Player, Note) { do() }) }
}

func TestARoomsGoroutineFailsAlone(t *testing.T) {
	for name, fail := range map[string]func(){"panic": func() { panic([]int{1}) }, "exit": runtime.Goexit} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := run(t, rooms.Config{}, onNote(fail))
				other, victim := s.join("other"), s.join("doomed")
				other.SetInput(runner.Input{X: 1})
				require.NoError(t, archenet.Send(victim.Client, Note{}))
				s.play(3 * time.Second)

				requireEnded(t, victim, archenet.ErrShutdown, "the room crashed")
				survivor := s.Stats().Rooms[0]
				assert.InDelta(t, survivor.DueTicks, survivor.Server.Ticks, 1)
				assert.Zero(t, survivor.LateTicks)
				assert.InDelta(t, 30, other.x(), 2)
			})
		})
	}
}

func TestARoomThatHangsIsAbandonedAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, ended := make(chan struct{}), make(chan error, 3)
		s := run(t, rooms.Config{MaxRooms: 3, HangTimeout: 2 * time.Second}, func(m *match) {
			onNote(func() { <-release })(m)
			m.room.OnEnd(func(err error) { ended <- err })
		})
		other, victim := s.join("other"), s.join("stuck")
		other.SetInput(runner.Input{X: 1})
		require.NoError(t, archenet.Send(victim.Client, Note{}))
		beats := s.Heartbeats()
		s.play(1900 * time.Millisecond)
		require.NoError(t, victim.Err())
		latecomer := s.dial("stuck")
		s.play(1100 * time.Millisecond)

		requireEnded(t, victim, archenet.ErrShutdown, "the room stopped responding")
		requireEnded(t, latecomer, archenet.ErrShutdown, "the room stopped responding")
		stats := s.Stats()
		assert.EqualValues(t, 1, stats.Ends["hung"])
		assert.Equal(t, 1, stats.Hung)
		assert.Zero(t, stats.LateTicks)
		assert.GreaterOrEqual(t, s.Heartbeats()-beats, uint64(3*20-1))
		assert.InDelta(t, 30, other.x(), 2)

		again := s.join("stuck")
		assert.ErrorIs(t, s.Reserve("third", 0), rooms.ErrTooManyRooms, "the hung goroutine still counts")
		close(release)
		assert.ErrorContains(t, <-ended, "hung")
		s.play(time.Second)
		assert.Zero(t, s.Stats().Hung)
		assert.EqualValues(t, 1, s.Stats().Ends["hung"])
		assert.Len(t, s.Rooms(), 2)
		assert.NoError(t, again.Err())
	})
}

func TestAHangAnywhereDoesNotHoldUpClosing(t *testing.T) {
	for where, arm := range map[string]func(m *match, hang func()){
		"opening": func(_ *match, hang func()) { hang() },
		"leaving": func(m *match, hang func()) { m.OnLeave(func(archenet.Player, error) { hang() }) },
		"ending":  func(m *match, hang func()) { m.room.OnEnd(func(error) { hang() }) },
	} {
		t.Run(where, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				release := make(chan struct{})
				defer close(release)
				s := run(t, rooms.Config{}, func(m *match) { arm(m, func() { <-release }) })
				p := s.dial("red")
				s.play(time.Second)
				began := time.Now()
				require.NoError(t, s.Close())
				assert.Less(t, time.Since(began), 11*time.Second)
				assert.Equal(t, 1, s.Stats().Hung)
				assert.ErrorIs(t, p.Update(time.Now()), archenet.ErrShutdown)
			})
		})
	}
}

func TestASlowUpdateMakesOnlyItsOwnTicksLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := run(t, rooms.Config{}, onNote(func() { time.Sleep(5*frame + time.Millisecond) }))
		s.join("quick")
		require.NoError(t, archenet.Send(s.join("slow").Client, Note{}))
		s.play(2 * time.Second)
		stats := s.Stats()
		assert.Zero(t, stats.Rooms[0].LateTicks)
		assert.EqualValues(t, 5, stats.Rooms[1].LateTicks)
		assert.Equal(t, 5*frame+time.Millisecond, stats.Busy)
	})
}

func TestHooksThatNeverAnswerAreBoundedAndHoldUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		var calls atomic.Int64
		s := run(t, rooms.Config{Server: archenet.ServerConfig{
			MaxApplicants: 2, AdmitTimeout: time.Second,
			Admit: func(_ context.Context, who archenet.Applicant) error {
				if who.Room == "slow" {
					calls.Add(1)
					<-release
				}
				return nil
			},
		}}, nil)
		s.join("red")
		first, second := s.dial("slow"), s.dial("slow")
		s.play(2 * time.Second)
		third := s.dial("slow")
		s.join("red")
		requireEnded(t, first, archenet.ErrRefused, "admission took more than 1s")
		requireEnded(t, second, archenet.ErrRefused, "admission took more than 1s")
		requireEnded(t, third, archenet.ErrFull, "MaxApplicants")
		assert.EqualValues(t, 2, calls.Load())
	})
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc)
}

func TestAThousandRoomsLeaveNothing(t *testing.T) {
	// The runtime keeps spare goroutines and timers for each processor, which would look like growth.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		const atOnce, total = 50, 1000
		var mu sync.Mutex
		worlds := make([]weak.Pointer[ecs.World], 0, total+atOnce)
		s := run(t, rooms.Config{MaxRooms: atOnce, EmptyTimeout: frame}, func(m *match) {
			mu.Lock()
			defer mu.Unlock()
			worlds = append(worlds, weak.Make(m.world))
		})
		playRound := func(round int) {
			for i := range atOnce {
				s.dial(fmt.Sprint("room-", round, "-", i)).SetInput(runner.Input{X: 1})
			}
			for _, p := range s.players {
				s.until(func() bool { return p.x() > 0 })
			}
			for _, p := range s.players {
				p.Close()
			}
			s.players = nil
			s.until(func() bool { return s.FreeRooms() == atOnce })
			synctest.Wait()
		}
		playRound(-1)
		goroutines, heap := goleak.IgnoreCurrent(), liveHeap()
		for round := range total / atOnce {
			playRound(round)
		}

		grown := liveHeap() - heap
		t.Logf("the heap grew by %d bytes", grown)
		assert.Less(t, grown, int64(64*total), "less than 64 bytes a room, with the test's own weak pointers")
		goleak.VerifyNone(t, goroutines)
		assert.EqualValues(t, total+atOnce, s.Stats().Ends["empty"])
		for _, world := range worlds {
			require.Nil(t, world.Value())
		}
	})
}

func TestRoomsShareOneRealPortAndDrain(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	listener, err := transport.ListenKCP("127.0.0.1:0", transport.KCPConfig{})
	require.NoError(t, err)
	dialer, err := transport.KCPDialer(listener.Address(), transport.KCPConfig{})
	require.NoError(t, err)
	s := runOn(t, listener, dialer, rooms.Config{}, nil)
	assert.Equal(t, listener.Address(), s.Address())
	red, blue := s.join("red"), s.join("blue")
	red.SetInput(runner.Input{X: 1})
	blue.SetInput(runner.Input{X: -1})
	s.until(func() bool { return red.x() > 2 && blue.x() < -2 })

	s.Drain(time.Hour)
	red.Close()
	s.until(func() bool { return len(s.Rooms()) == 1 })
	require.NoError(t, blue.Err())
	s.cancel()
	s.until(func() bool { return blue.Err() != nil })
	assert.ErrorIs(t, blue.Err(), archenet.ErrShutdown)
	assert.NoError(t, <-s.ran)
}
