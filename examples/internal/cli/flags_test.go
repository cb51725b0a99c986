package cli

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
)

func TestPastedAddressesAreTrimmed(t *testing.T) {
	address := "127.0.0.1:1#" + strings.Repeat("0", 32)
	c := Command{Operand: "ADDRESS", Flags: []FlagGroup{playFlags, listenFlag("listen", ""), metricsFlag}}
	o, err := Program{}.parse(c, []string{"-listen", "\ufeff:7777\r\n", "-metrics", "“[::1]:9100”\u00a0", " '" + address + "'\n"})
	require.NoError(t, err)
	require.NoError(t, o.checkAddress())
	assert.Equal(t, []string{":7777", "[::1]:9100", address}, []string{o.listen, o.metrics, o.Operand})
}

func TestFlagsMayStandOnEitherSideOfTheAddress(t *testing.T) {
	c := Command{Operand: "ADDRESS", Flags: []FlagGroup{playFlags, linkFlags}}
	o, err := Program{}.parse(c, strings.Fields("-loss 5% -seed 7 host:1 -dup 0.01 -latency 50ms"))
	require.NoError(t, err)
	assert.Equal(t, "host:1", o.Operand)
	assert.EqualValues(t, 7, o.Seed)
	assert.Equal(t, transport.Link{Latency: 50 * time.Millisecond, Loss: 0.05, Duplicate: 0.01}, o.Link)
}

func TestAnEmptyPathDoesNotSwitchTicketsOrSavesOff(t *testing.T) {
	c := Command{Flags: []FlagGroup{deployFlags, new(lobbyOptions).flags}}
	for _, name := range []string{"-ticket-keys", "-ticket-key", "-state"} {
		_, err := Program{}.parse(c, []string{name, ""})
		require.ErrorAs(t, err, &UsageError{}, name)
		assert.ErrorContains(t, err, name+": give a path")
	}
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
