package main

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/transport"
)

func TestAUsageErrorNamesItsFlagAndTheFix(t *testing.T) {
	for line, want := range map[string]string{
		"sim -loss 5":                      "-loss: write 5% or 0.05",
		"sim -latency 50":                  "-latency: give a unit, such as 50ms",
		"sim -jitter -1ms":                 "-jitter: a time cannot be negative",
		"sim -duration 9000h":              "-duration: give a time",
		"sim -dup NaN":                     "-dup: give a share from 0% to 100%",
		"sim -loss 101%":                   "-loss: give a share",
		"sim -loss -0.1":                   "-loss: give a share",
		"sim -drift -2":                    "-drift: write -2% or -0.02",
		"sim -tickrate 0":                  "-tickrate: give a whole number from 1 to 1000",
		"sim -players 0":                   "-players: give a whole number from 1 to 32",
		"sim -players 33":                  "-players: give a whole number from 1 to 32",
		"sim -input fast":                  "-input: give tick or held or blend",
		"sim -forget health":               "-forget: give stamina",
		"server -snapshots tcp":            "-snapshots: give datagram or stream",
		"sim -transport tcp":               "-transport: give memory or kcp",
		"sim -seed x":                      "-seed",
		"sim -listen :1":                   "not defined: -listen",
		"sim now":                          `unexpected argument "now"`,
		"-latency -5ms":                    "-latency: a time cannot be negative",
		"server -listen 7777":              "-listen: give host:port",
		"server -metrics :99999":           "-metrics: give host:port",
		"server -players 3 -max-players 2": "-max-players is 2",
		"web -cert file":                   "-cert and -key go together",
		"bots":                             "no ADDRESS was given",
		"bots nowhere":                     "bad ADDRESS",
		"join 127.0.0.1:1#short":           "bad ADDRESS",
		"replay -json file":                "-json goes with -verify",
		"dance":                            `no command "dance"`,
	} {
		err := run(t.Context(), strings.Fields(line))
		assert.ErrorAs(t, err, &usageError{}, line)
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

func TestPastedAddressesAreTrimmed(t *testing.T) {
	address := "127.0.0.1:1#" + strings.Repeat("0", 32)
	c := command{operand: "ADDRESS", flags: []flagGroup{gameFlags, listenFlag("listen", ""), metricsFlag}}
	o, err := parse(c, []string{"-listen", "\ufeff:7777\r\n", "-metrics", "“[::1]:9100”\u00a0", " '" + address + "'\n"})
	require.NoError(t, err)
	require.NoError(t, o.checkAddress())
	assert.Equal(t, []string{":7777", "[::1]:9100", address}, []string{o.listen, o.metrics, o.operand})
}

func TestFlagsMayStandOnEitherSideOfTheAddress(t *testing.T) {
	c := command{operand: "ADDRESS", flags: []flagGroup{gameFlags, linkFlags}}
	o, err := parse(c, strings.Fields("-loss 5% -input held host:1 -dup 0.01 -latency 50ms"))
	require.NoError(t, err)
	assert.Equal(t, "host:1", o.operand)
	assert.Equal(t, rules.Settings{Model: rules.Held, TickRate: 60}, o.Rules)
	assert.Equal(t, transport.Link{Latency: 50 * time.Millisecond, Loss: 0.05, Duplicate: 0.01}, o.Link)
}

func FuzzAcceptedValuesAreInRange(f *testing.F) {
	for _, text := range []string{"5%", "0.05", "5", "NaN%", "-Inf", "50ms", "-0", "2562047h"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if share, err := parseShare(text, 0, 1); err == nil {
			assert.True(t, !math.IsNaN(share) && share >= 0 && share <= 1)
		}
		if d, err := parseTime(text); err == nil {
			assert.True(t, d >= 0 && d <= longestTime)
		}
	})
}
