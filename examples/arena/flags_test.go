package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/examples/internal/cli"
)

func TestAUsageErrorNamesItsFlagAndTheFix(t *testing.T) {
	for line, want := range map[string]string{
		"sim -loss 5":                       "-loss: write 5% or 0.05",
		"sim -latency 50":                   "-latency: give a unit, such as 50ms",
		"sim -jitter -1ms":                  "-jitter: a time cannot be negative",
		"sim -duration 9000h":               "-duration: give a time",
		"sim -dup NaN":                      "-dup: give a share from 0% to 100%",
		"sim -loss 101%":                    "-loss: give a share",
		"sim -loss -0.1":                    "-loss: give a share",
		"sim -drift -2":                     "-drift: write -2% or -0.02",
		"sim -tickrate 0":                   "-tickrate: give a whole number from 1 to 1000",
		"sim -players 0":                    "-players: give a whole number from 1 to 32",
		"sim -players 33":                   "-players: give a whole number from 1 to 32",
		"sim -input fast":                   "-input: give tick or held or blend",
		"sim -forget health":                "-forget: give stamina",
		"server -snapshots tcp":             "-snapshots: give datagram or stream",
		"sim -transport tcp":                "-transport: give memory or kcp",
		"sim -seed x":                       "-seed",
		"sim -listen :1":                    "not defined: -listen",
		"sim now":                           `unexpected argument "now"`,
		"-latency -5ms":                     "-latency: a time cannot be negative",
		"server -listen 7777":               "-listen: give host:port",
		"server -metrics :99999":            "-metrics: give host:port",
		"server -players 3 -max-players 2":  "-max-players is 2",
		"web -cert file":                    "-cert and -key go together",
		"bots":                              "no ADDRESS was given",
		"bots nowhere":                      "bad ADDRESS",
		"join 127.0.0.1:1#short":            "bad ADDRESS",
		"replay -json file":                 "-json goes with -verify",
		"server -agones -state file":        "-state does not go with -agones",
		"server -state rules":               "a folder with -rooms",
		"server -rooms 0":                   "-rooms: give a whole number from 1 to 1024",
		"server -drain 1m":                  "-drain needs -rooms",
		"server -rooms 2 -players 1":        "-players does not go with rooms",
		"server -rooms 2 -record file":      "-record is for one match",
		"bots -room ../red 127.0.0.1:1":     "-room: a room's name has the character",
		"lobby -namespace games":            "-namespace needs -fleet",
		"lobby -fleet arena -max-players 4": "give it to the fleet's servers",
		"dance":                             `no command "dance"`,
	} {
		err := new(arena).program().Run(t.Context(), strings.Fields(line))
		assert.ErrorAs(t, err, &cli.UsageError{}, line)
		assert.ErrorContains(t, err, want, line)
	}
}

func TestAUsageErrorExitsWithTwoAndHelpWithZero(t *testing.T) {
	ended := start(t, "sim -loss 5").wait()
	assert.Equal(t, 2, ended.status)
	assert.Empty(t, ended.stdout)
	assert.Contains(t, strings.Split(ended.stderr, "\n")[0], "-loss")

	ended = start(t, "-h").wait()
	assert.Zero(t, ended.status)
	assert.Contains(t, ended.stdout, "arena bots [flags] ADDRESS")
}

func TestTheArenasOwnFlagsChooseItsSettings(t *testing.T) {
	var a arena
	require.NoError(t, a.program().Run(t.Context(), strings.Fields("server -listen 127.0.0.1:0 -duration 1ms -input held -calm")))
	assert.Equal(t, rules.Settings{Model: rules.Held, TickRate: 60, Calm: true}, a.settings)
}
