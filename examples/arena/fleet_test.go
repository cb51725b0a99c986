package main

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/internal/agonestest"
)

// startInFleet returns a server with one room for three, once it is ready, and the stand-in for its sidecar.
func startInFleet(t *testing.T, cluster *agonestest.Cluster, name, publicKeys string) (*process, *agonestest.GameServer) {
	// The sidecar is absent until the system has picked the server's port.
	pod := cluster.Add("arena", name, 0, 1)
	pod.Fail(agonestest.HangUp)
	environment := fmt.Sprint("AGONES_SDK_HTTP_PORT=", pod.Serve(t))
	server := startWith(t, []string{environment}, "server -agones -listen 127.0.0.1:0 -max-players 3 -ticket-keys", publicKeys)
	address := server.readLine("listening on ")
	bare, _, _ := strings.Cut(address, "#")
	_, portText, err := net.SplitHostPort(bare)
	require.NoError(t, err)
	port, err := strconv.Atoi(portText)
	require.NoError(t, err)
	pod.Edit(func(s *agonestest.Status) { s.Port = port })
	pod.Fail(nil)

	server.readLine("tickets for ")
	require.Equal(t, address, server.readLine("ready at "))
	return server, pod
}

func TestALobbyPlacesBotsOnAFleetWhoseServersDrainWithNobodyDropped(t *testing.T) {
	needsUnix(t)
	inRealTime(t)
	cluster := agonestest.New(agonestest.Timing{})
	privateKey, publicKey := writeTicketKeys(t)
	draining, drainingPod := startInFleet(t, cluster, "a", publicKey)
	_, otherPod := startInFleet(t, cluster, "b", publicKey)
	port, account := cluster.Serve(t)
	line := fmt.Sprintf("lobby -listen 127.0.0.1:0 -fleet arena -api https://127.0.0.1:%d -service-account", port)
	url := start(t, line, account, "-ticket-key", privateKey).readLine("lobby at ")

	visitors := start(t, "bots -json -players 5 -duration 8s", url)
	rooms := awaitRooms(t, url, 5)
	require.NoError(t, watchThroughLobby(t, url, rooms[0].Name, hasRunners(2)))
	require.NoError(t, draining.cmd.Process.Signal(syscall.SIGTERM))

	report := visitors.report()
	assert.Equal(t, 2.0, report["rooms"])
	assert.Positive(t, report["pulses_sent"])
	assert.Zero(t, draining.wait().status)
	assert.Equal(t, "Shutdown", drainingPod.Status().State)
	assert.Equal(t, "Allocated", otherPod.Status().State)
	assert.WithinDuration(t, time.Now(), otherPod.Status().LastHealth, 5*time.Second)
}
