package agones

import (
	"crypto/ed25519"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/internal/agonestest"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/ticket"
)

var faults = map[string]http.HandlerFunc{
	"slow": agonestest.Hang, "absent": agonestest.HangUp, "refusing": agonestest.Refuse(http.StatusInternalServerError, "no"),
	"garbled": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
}

func TestAServerSaysWhereItIsBeforeItIsReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checker, err := ticket.NewChecker(ticket.Config{Keys: []ed25519.PublicKey{make([]byte, ed25519.PublicKeySize)}})
		require.NoError(t, err)
		addresses := make(chan string, 2)
		p := readyPod(t, agonestest.New(realTiming), 7042, Config{
			Tickets: checker, OnReady: func(address string) { addresses <- address },
			WebAddress: func(host string, ports map[string]int) string {
				return fmt.Sprint("wss://", host, ":", ports["default"])
			},
		})

		assert.Equal(t, "127.0.0.1:7042#"+fingerprint, <-addresses)
		status := p.Status()
		assert.Equal(t, map[string]string{"agones.dev/fleet": "arena", "agones.dev/sdk-id": checker.Server(), "agones.dev/sdk-draining": "false"}, status.Labels)
		assert.Equal(t, fingerprint, status.Annotations["agones.dev/sdk-fingerprint"])
		assert.JSONEq(t, `{"id":"`+checker.Server()+`","address":"127.0.0.1:7042#`+fingerprint+`","webAddress":"wss://127.0.0.1:7042","roomSize":4}`,
			status.Annotations["agones.dev/sdk-rooms"])

		time.Sleep(time.Minute)
		calls := p.Calls()
		after := calls[slices.Index(calls, "POST /ready")+1:]
		for _, call := range after {
			assert.Contains(t, []string{"POST /health", "GET /gameserver", "GET /v1beta1/counters/rooms"}, call, "an idle server writes nothing")
		}
		assert.Equal(t, "Ready", p.Status().State)
	})
}

func TestAServerWaitsForItsSidecarButNotForEver(t *testing.T) {
	for name, fault := range faults {
		synctest.Test(t, func(t *testing.T) {
			cluster := agonestest.New(realTiming)
			late, never := cluster.Add("arena", "late", 7001, capacity), cluster.Add("arena", "never", 7002, capacity)
			late.Fail(fault)
			never.Fail(fault)
			startPod(t, late, Config{})
			failed := startPod(t, never, Config{})

			time.Sleep(20 * time.Second)
			late.Fail(nil)
			time.Sleep(45 * time.Second)
			assert.Equal(t, "Ready", late.Status().State, name)
			require.True(t, failed.isDone(), name)
			assert.ErrorContains(t, failed.err, "not ready after 1m0s: the sidecar at", name)
		})
	}
}

func TestAHostWhoseLoopHangsIsFoundUnhealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := readyPod(t, agonestest.New(realTiming), 7001, Config{})
		time.Sleep(5 * time.Second)
		p.listener.stuck <- struct{}{}
		time.Sleep(18 * time.Second)
		assert.Equal(t, "Unhealthy", p.Status().State)
		<-p.listener.stuck
	})
}

func TestAHostIsComparedWithItsCounterBeforeItIsReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := agonestest.New(realTiming)
		start := func(counter int) *pod {
			return startPod(t, cluster.Add("arena", "pod", 7000+counter, counter), Config{})
		}
		small, same, large := start(50), start(capacity), start(2)
		time.Sleep(time.Second)

		require.True(t, small.isDone())
		assert.ErrorContains(t, small.err, `MaxRooms is 3 and the capacity of the fleet's counter "rooms" is 50`)
		assert.NotContains(t, small.Calls(), "POST /ready")
		assert.Zero(t, same.log.count("WARN"))
		assert.Equal(t, 1, large.log.count("capacity=2 MaxRooms=3"))
		assert.Equal(t, "Ready", large.Status().State)
	})
}

func TestAServerWhoseRoomStaysHungDrainsAndIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := readyPod(t, agonestest.New(realTiming), 7001, Config{})
		p.play("den", 4*time.Minute)
		p.play(hangsFor+"50s", time.Second)
		time.Sleep(2 * time.Minute)
		require.EqualValues(t, 1, p.host.Stats().Ends["hung"])
		assert.False(t, p.host.Draining(), "that room returned")

		p.play(hangsFor+"1h", time.Second)
		time.Sleep(75 * time.Second)
		assert.Equal(t, "true", p.Status().Labels["agones.dev/sdk-draining"])
		assert.Len(t, p.host.Rooms(), 1, "the other match goes on")

		time.Sleep(50 * time.Second)
		assert.True(t, p.isDone())
		assert.Equal(t, "Shutdown", p.Status().State)
		time.Sleep(time.Hour) // for the room's goroutine
	})
}

func TestADrainIsLabelledEvenIfAnnotationsAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := agonestest.New(realTiming).Add("arena", "pod", 7001, capacity)
		var refuses atomic.Bool
		sidecar := server.Sidecar
		server.Sidecar = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if refuses.Load() && r.URL.Path == "/metadata/annotation" {
				http.Error(w, "too large", http.StatusInternalServerError)
				return
			}
			sidecar.ServeHTTP(w, r)
		})
		p := startPod(t, server, Config{})
		p.play("den", time.Hour)
		time.Sleep(750 * time.Millisecond)

		refuses.Store(true)
		p.terminate()
		time.Sleep(2 * time.Second)
		assert.Equal(t, "true", p.Status().Labels["agones.dev/sdk-draining"])
		assert.Equal(t, 1, p.log.count("the sidecar is failing"))
	})
}

func TestAFailingSidecarCostsNoTickAndCatchesUp(t *testing.T) {
	for name, fault := range faults {
		synctest.Test(t, func(t *testing.T) {
			cluster := agonestest.New(agonestest.Timing{})
			p := readyPod(t, cluster, 7001, Config{})
			allocate(t, cluster)
			allocate(t, cluster)
			p.play("short", 10*time.Second)
			p.play("long", time.Hour)
			time.Sleep(3 * time.Second)

			p.Fail(fault)
			ticks, calls := p.host.Stats().Rooms[1].Server.Ticks, len(p.Calls())
			time.Sleep(time.Minute)
			assert.InDelta(t, 600, p.host.Stats().Rooms[0].Server.Ticks-ticks, 10, name)
			assert.Zero(t, p.host.Stats().LateTicks, name)
			assert.LessOrEqual(t, len(p.Calls())-calls, 3*60+2, name)
			assert.Equal(t, 1, p.log.count("the sidecar is failing"), name)

			p.Fail(nil)
			time.Sleep(3 * time.Second)
			assert.Equal(t, 1, p.Status().Rooms, name)
			assert.NotContains(t, p.Status().Annotations["agones.dev/sdk-rooms"], "short", name)
			assert.Equal(t, 1, p.log.count("the sidecar works again"), name)
		})
	}
}

func TestTheCounterFallsWhenARoomEndsOrNobodyComesAndTheServerIsReadyAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := agonestest.New(realTiming)
		p := readyPod(t, cluster, 7001, Config{})
		allocate(t, cluster)
		allocate(t, cluster)
		p.play("den", 10*time.Second)
		for _, step := range []struct {
			after time.Duration
			rooms int
			state string
		}{{9, 2, "Allocated"}, {2, 1, "Allocated"}, {27, 1, "Allocated"}, {4, 0, "Allocated"}, {36, 0, "Allocated"}, {5, 0, "Ready"}} {
			time.Sleep(step.after * time.Second)
			assert.Equal(t, step.rooms, p.Status().Rooms, step)
			assert.Equal(t, step.state, p.Status().State, step)
		}
		assert.Equal(t, p.id, allocate(t, cluster))
	})
}

func TestARoomWithNoAllocationIsCountedAndKeepsItsServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := readyPod(t, agonestest.New(realTiming), 7001, Config{})
		p.play("den", time.Hour)
		time.Sleep(3 * time.Second)
		assert.Equal(t, 1, p.Status().Rooms)
		assert.Equal(t, "Allocated", p.Status().State)
	})
}

func TestABusyServerWritesItsRoomsOnlySoOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := readyPod(t, agonestest.New(realTiming), 7001, Config{})
		before := count(p.Calls(), "PUT /metadata/annotation")
		for i := range 100 {
			p.play(strconv.Itoa(i), 300*time.Millisecond)
			time.Sleep(200 * time.Millisecond)
		}
		assert.InDelta(t, 10, count(p.Calls(), "PUT /metadata/annotation")-before, 1)
	})
}

func TestADrainingServerIsAvoidedStaysHealthyAndShutsDownAfterItsLastMatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := agonestest.New(realTiming)
		p, other := readyPod(t, cluster, 7001, Config{}), readyPod(t, cluster, 7002, Config{})
		require.Equal(t, p.id, allocate(t, cluster))
		p.play("den", time.Minute)
		time.Sleep(time.Second)

		p.terminate()
		time.Sleep(time.Second)
		assert.Equal(t, other.id, allocate(t, cluster))
		servers, err := directFleet(cluster).List(t.Context())
		require.NoError(t, err)
		assert.True(t, servers[0].Draining)

		time.Sleep(55 * time.Second)
		assert.Equal(t, "Allocated", p.Status().State)
		time.Sleep(5 * time.Second)
		require.True(t, p.isDone())
		assert.NoError(t, p.err)
		assert.Equal(t, "Shutdown", p.Status().State)
	})
}

func TestADrainEndsAtItsDeadlineEvenIfTheSidecarHasGone(t *testing.T) {
	for name, fault := range faults {
		synctest.Test(t, func(t *testing.T) {
			p := readyPod(t, agonestest.New(realTiming), 7001, Config{DrainTimeout: 20 * time.Second})
			p.play("den", time.Hour)
			p.Fail(fault)
			p.terminate()
			began := time.Now()
			<-p.done
			assert.NoError(t, p.err, name)
			assert.WithinRange(t, time.Now(), began.Add(19*time.Second), began.Add(23*time.Second), name)
		})
	}
}

func TestRunFindsItsSidecarInTheEnvironmentAndDrainsOnSIGTERM(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot send itself SIGTERM")
	}
	server := agonestest.New(agonestest.Timing{}).Add("arena", "pod", 7001, capacity)
	t.Setenv(portVariable, fmt.Sprint(" ", server.Serve(t), "\r\n"))
	self, err := os.FindProcess(os.Getpid())
	require.NoError(t, err)
	host, _ := newHost(t, capacity)

	require.NoError(t, Run(t.Context(), host, Config{OnReady: func(string) { assert.NoError(t, self.Signal(syscall.SIGTERM)) }}))
	assert.Equal(t, "Shutdown", server.Status().State)
}

func TestAMisusedRunNamesTheCause(t *testing.T) {
	server := agonestest.New(agonestest.Timing{}).Add("arena", "pod", 7001, capacity)
	port := server.Serve(t)
	host, _ := newHost(t, capacity)
	huge, _ := newHost(t, maxRooms+1)
	deaf, err := rooms.New(rooms.Config{}, func(*rooms.Room) error { return nil })
	require.NoError(t, err)

	assert.ErrorContains(t, Run(t.Context(), deaf, Config{Port: port}), "call its Accept")
	assert.ErrorContains(t, Run(t.Context(), huge, Config{Port: port}), "MaxRooms is 2001")
	assert.ErrorContains(t, Run(t.Context(), host, Config{Port: port, ListInterval: -1}), "ListInterval is negative")
	assert.Empty(t, server.Calls())

	for _, text := range []string{"http", "0", "65536", "localhost:1"} {
		t.Setenv(portVariable, text)
		_, err := Config{}.withDefaults()
		assert.ErrorContains(t, err, "AGONES_SDK_HTTP_PORT is "+strconv.Quote(text))
	}
}
