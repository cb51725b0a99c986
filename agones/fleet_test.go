package agones

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/internal/agonestest"
	"github.com/archenet/archenet/lobby"
	"github.com/archenet/archenet/rooms"
)

func TestRoomsArePackedOntoOneServerUntilTheFleetIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := agonestest.New(realTiming)
		startPod(t, cluster.Add("another-game", "stranger", 7000, capacity), Config{})
		a, b := readyPod(t, cluster, 7001, Config{}), readyPod(t, cluster, 7002, Config{})

		assert.Equal(t, b.id, allocate(t, cluster, a.id, "not a label!", ""))
		for _, want := range []*pod{b, b, a, a, a} {
			assert.Equal(t, want.id, allocate(t, cluster))
		}
		calls := len(cluster.Calls())
		_, err := directFleet(cluster).Open(t.Context(), "room", nil)
		assert.ErrorIs(t, err, errNoneFree)
		assert.Len(t, cluster.Calls(), calls+1, "a full fleet is not asked again")
	})
}

func TestAListHasTheRoomsOfTheServersThatRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := agonestest.New(realTiming)
		cluster.Add("arena", "starting", 7000, capacity)
		p, lost, garbled := readyPod(t, cluster, 7001, Config{}), readyPod(t, cluster, 7002, Config{}), readyPod(t, cluster, 7003, Config{})
		p.play("den", time.Hour)
		lost.Edit(func(s *agonestest.Status) { s.State = "Unhealthy" })
		garbled.Edit(func(s *agonestest.Status) { s.Annotations["agones.dev/sdk-rooms"] = "[" })
		time.Sleep(3 * time.Second)

		servers, err := directFleet(cluster).List(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []lobby.Server{{ID: p.id, Address: "127.0.0.1:7001#" + fingerprint, RoomSize: 4, Rooms: []lobby.Room{{Name: "den", Free: 4}}}}, servers)
	})
}

func TestContentionIsRetriedWithABound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := agonestest.New(realTiming)
		p := readyPod(t, cluster, 7001, Config{})
		cluster.Contend(2)
		assert.Equal(t, p.id, allocate(t, cluster))
		cluster.Contend(3)
		_, err := directFleet(cluster).Open(t.Context(), "room", nil)
		assert.ErrorContains(t, err, "Contention")
		assert.Equal(t, 1, p.Status().Rooms)
	})
}

func TestAFailingAPIIsTriedThreeTimesUnlessItForbids(t *testing.T) {
	try := func(name string, fault http.HandlerFunc, calls int, cause string) {
		synctest.Test(t, func(t *testing.T) {
			cluster := agonestest.New(realTiming)
			cluster.Fail(fault)
			_, err := directFleet(cluster).List(t.Context())
			assert.ErrorContains(t, err, cause, name)
			_, err = directFleet(cluster).Open(t.Context(), "room", nil)
			assert.ErrorContains(t, err, cause, name)
			assert.NotContains(t, err.Error(), agonestest.Token)
			assert.Len(t, cluster.Calls(), 2*calls, name)
		})
	}
	for name, fault := range faults {
		try(name, fault, 3, "the API at http://api.test")
	}
	try("forbidding", agonestest.Refuse(http.StatusForbidden, "the account cannot do that"), 1, "the account cannot do that")
}

func TestAFleetFindsTheAPIAsAPodDoesAndReadsEachNewToken(t *testing.T) {
	port, account := agonestest.New(agonestest.Timing{}).Serve(t)
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	t.Setenv("KUBERNETES_SERVICE_PORT", strconv.Itoa(port))
	token := filepath.Join(account, "token")
	require.NoError(t, os.WriteFile(token, []byte("expired"), 0o600))
	fleet, err := NewFleet(FleetConfig{Name: "arena", ServiceAccount: account})
	require.NoError(t, err)

	_, err = fleet.List(t.Context())
	assert.ErrorContains(t, err, "status 401")
	require.NoError(t, os.WriteFile(token, []byte(agonestest.Token+"\r\n"), 0o600))
	_, err = fleet.List(t.Context())
	assert.NoError(t, err)
}

func TestAMisusedFleetConfigNamesTheCause(t *testing.T) {
	port, account := agonestest.New(agonestest.Timing{}).Serve(t)
	api := "https://127.0.0.1:" + strconv.Itoa(port)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	damaged := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(damaged, "ca.crt"), []byte("text"), 0o600))
	for cause, config := range map[string]FleetConfig{
		"not a fleet's name":                 {Name: "arena,other", API: api, ServiceAccount: account},
		"not a namespace's name":             {Name: "arena", Namespace: "../..", API: api, ServiceAccount: account},
		"KUBERNETES_SERVICE_HOST is not set": {Name: "arena", ServiceAccount: account},
		"like https://host:port":             {Name: "arena", API: strings.TrimPrefix(api, "https://"), ServiceAccount: account},
		"cannot read the service account":    {Name: "arena", API: api, ServiceAccount: t.TempDir()},
		"has no certificate":                 {Name: "arena", API: api, ServiceAccount: damaged},
	} {
		_, err := NewFleet(config)
		assert.ErrorContains(t, err, cause)
	}
}

func TestTheLargestListingFitsInAnAnnotation(t *testing.T) {
	l := listing{ID: strings.Repeat("a", 63), Address: strings.Repeat("a", 400), WebAddress: strings.Repeat("a", 4000), RoomSize: 1}
	for range maxRooms {
		l.Rooms = append(l.Rooms, lobby.Room{Name: strings.Repeat("a", 64), Players: 65535, Free: 65535})
	}
	assert.Less(t, len(l.String()), 240<<10)
}

func FuzzListing(f *testing.F) {
	f.Add(`{"id":"a","address":"a:1","roomSize":4,"rooms":[{"name":"den","players":1,"free":3},{"name":"<b>"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		server, err := parseListing(map[string]string{listingAnnotation.stored(): text})
		if err != nil {
			return
		}
		assert.Positive(t, server.RoomSize)
		for _, room := range server.Rooms {
			assert.NoError(t, rooms.CheckName(room.Name))
		}
	})
}

// BenchmarkList reads a fleet of 500 servers with 50 rooms each. Each server has 3 KB more, for its spec.
func BenchmarkList(b *testing.B) {
	l := listing{ID: "id", Address: "192.0.2.1:7777#" + fingerprint, RoomSize: 4}
	for i := range 50 {
		l.Rooms = append(l.Rooms, lobby.Room{Name: fmt.Sprintf("%08d", i), Players: 4})
	}
	item := object{
		"metadata": object{"annotations": object{listingAnnotation.stored(): l.String()}},
		"spec":     strings.Repeat("x", 3000), "status": object{"state": "Allocated"},
	}
	answer, err := json.Marshal(object{"items": slices.Repeat([]object{item}, 500)})
	require.NoError(b, err)
	cluster := agonestest.New(agonestest.Timing{})
	cluster.Fail(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(answer) })
	for b.Loop() {
		servers, err := directFleet(cluster).List(b.Context())
		require.NoError(b, err)
		require.Len(b, servers, 500)
	}
	b.ReportMetric(float64(len(answer))/1e6, "MB/list")
}
