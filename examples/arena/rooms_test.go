package main

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/lobby"
	"github.com/archenet/archenet/ticket"
)

// names returns those of the players in a client's world.
func names(w *ecs.World) (names []string) {
	for query := w.Query(ecs.All(ecs.ComponentID[rules.Name](w))); query.Next(); {
		names = append(names, archenet.Get[rules.Name](w, query.Entity()).Text)
	}
	return names
}

// writeTicketKeys returns the files of a new pair of keys.
func writeTicketKeys(t *testing.T) (privateFile, publicFile string) {
	write := func(label string, der []byte, err error) string {
		require.NoError(t, err)
		file := filepath.Join(t.TempDir(), "key.pem")
		require.NoError(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}), 0o600))
		return file
	}
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(private)
	privateFile = write("PRIVATE KEY", der, err)
	der, err = x509.MarshalPKIXPublicKey(public)
	return privateFile, write("PUBLIC KEY", der, err)
}

// awaitRooms returns a lobby's rooms, once they have this many players in all.
func awaitRooms(t *testing.T, url string, players int) (rooms []lobby.Room) {
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var err error
		rooms, err = lobby.List(t.Context(), lobby.Request{URL: url})
		require.NoError(c, err)
		listed := 0
		for _, room := range rooms {
			listed += room.Players
		}
		require.Equal(c, players, listed)
	}, time.Minute, 200*time.Millisecond)
	return rooms
}

// watchThroughLobby watches one of a lobby's rooms until done is true, and leaves.
func watchThroughLobby(t *testing.T, url, room string, done func(*ecs.World) bool) error {
	world, request := ecs.NewWorld(), lobby.Request{URL: url, Room: room}
	client, _, err := lobby.Dial(t.Context(), request, rules.NewGame(rules.Settings{}), &world, archenet.ClientConfig{Spectator: true})
	require.NoError(t, err)
	defer client.Close()
	return playUntil(t, client, &world, done)
}

func TestRoomsOpenOnDemandUpToTheirLimit(t *testing.T) {
	inRealTime(t)
	server, address := startServer(t, "-rooms 2 -max-players 3 -metrics 127.0.0.1:0")
	metricsURL := server.readLine("metrics at ")
	for _, room := range []string{"red", "blue"} {
		start(t, "bots -players 2 -name "+room+" -room "+room, address)
		require.NoError(t, watchWith(t, address, archenet.ClientConfig{Room: room})(func(w *ecs.World) bool {
			return len(names(w)) == 2 && assert.ElementsMatch(t, []string{room + " 1", room + " 2"}, names(w))
		}))
	}
	assert.Regexp(t, "could not join.*no space for another room", start(t, "bots -players 1 -room green", address).failure())
	assert.Regexp(t, "could not join.*full", start(t, "bots -players 1 -room red", address).failure())
	awaitMetric(t, metricsURL, `archenet_rooms\{state="open"\} 2`, 20*time.Second)
}

func TestSIGTERMDrainsRoomsAndCtrlCThenSaysGoodbye(t *testing.T) {
	needsUnix(t)
	inRealTime(t)
	server, address := startServer(t, "-rooms 9")
	until := watchWith(t, address, archenet.ClientConfig{Room: "red"})
	require.NoError(t, server.cmd.Process.Signal(syscall.SIGTERM))

	start(t, "bots -players 1 -room red", address)
	require.NoError(t, until(hasRunners(1)))
	assert.Regexp(t, "could not join.*draining", start(t, "bots -players 1 -duration 1s -room blue", address).failure())

	require.NoError(t, server.cmd.Process.Signal(os.Interrupt))
	assert.ErrorIs(t, until(never), archenet.ErrShutdown)
	assert.Zero(t, server.wait().status)
}

func TestRoomsWithTicketKeysAdmitOnlyWithATicket(t *testing.T) {
	privateFile, publicFile := writeTicketKeys(t)
	assert.Regexp(t, `-ticket-keys.*"PRIVATE KEY"`, start(t, "server -listen 127.0.0.1:0 -rooms 1 -ticket-keys", privateFile).failure())

	server, address := startServer(t, "-rooms 1 -players-per-address 1 -ticket-keys", publicFile)
	name := server.readLine("tickets for ")
	assert.Regexp(t, "could not join.*asks for a ticket", start(t, "bots -players 1", address).failure())

	key, err := ticket.LoadPrivateKey(privateFile)
	require.NoError(t, err)
	token, err := ticket.Sign(key, ticket.Ticket{Room: "red", Server: name})
	require.NoError(t, err)
	watchWith(t, address, archenet.ClientConfig{Room: "red", Token: []byte(token)})

	token, err = ticket.Sign(key, ticket.Ticket{Room: "red", Server: name})
	require.NoError(t, err)
	world := ecs.NewWorld()
	_, err = archenet.Dial(t.Context(), address, rules.NewGame(rules.Settings{}), &world, archenet.ClientConfig{Room: "red", Token: []byte(token)})
	assert.ErrorContains(t, err, "too many players have joined from your address")
}

func TestTwentyBotsThatKnowOnlyTheLobbysURLPlayInSeveralRooms(t *testing.T) {
	inRealTime(t)
	url := start(t, "lobby -listen 127.0.0.1:0").readLine("lobby at ")
	visitors := start(t, "bots -json -players 20 -duration 8s", "<"+url+">\n")
	rooms := awaitRooms(t, url, 20)
	require.Len(t, rooms, 3, "8, 8 and 4")
	require.NoError(t, watchThroughLobby(t, url, rooms[0].Name, hasRunners(4)))

	report := visitors.report()
	assert.Equal(t, 3.0, report["rooms"])
	assert.Greater(t, report["snapshots"], 20*8*15.0)
	assert.Greater(t, report["pulses_sent"], 20.0)
}

func TestBotsThatALobbyCannotPlaceSayWhy(t *testing.T) {
	inRealTime(t)
	url := start(t, "lobby -listen 127.0.0.1:0").readLine("lobby at ")
	assert.Regexp(t, "could not join.*no room has that code", start(t, "bots -players 1 -room absent", url).failure())
	assert.Regexp(t, "could not join.*check the URL", start(t, "bots -players 1", url+"/elsewhere").failure())
	assert.Regexp(t, "could not join.*blend.*-input", start(t, "bots -players 1 -input blend", url).failure())
}
