package host_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/host"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/nettest"
)

// openRoom returns a match with one spectator, and the chat that they hear.
func openRoom(t *testing.T) (*nettest.Match[rules.Input], *[]rules.Chat) {
	match, err := nettest.New(rules.NewGame(rules.Settings{}), nettest.Config{})
	require.NoError(t, err)
	host.Open(match.Server, match.World, rules.Settings{})
	var heard []rules.Chat
	spectator := join(t, match, archenet.ClientConfig{Spectator: true})
	archenet.OnMessage(spectator, func(line rules.Chat) { heard = append(heard, line) })
	return match, &heard
}

func join(t *testing.T, match *nettest.Match[rules.Input], config archenet.ClientConfig) *archenet.Client[rules.Input] {
	client, err := match.Join(config)
	require.NoError(t, err)
	require.NoError(t, match.Start())
	return client.Client
}

func TestChatIsRelayedAsPlainText(t *testing.T) {
	match, heard := openRoom(t)
	player := join(t, match, archenet.ClientConfig{Name: "red"})
	require.NoError(t, archenet.Send(player, rules.Say{Text: " hi\x1b[2J\nall "}))
	require.NoError(t, archenet.Send(player, rules.Say{Text: "  "}))
	require.NoError(t, match.Run(time.Second))
	player.Close()
	require.NoError(t, match.Run(time.Second))

	assert.Equal(t, []rules.Chat{{Text: "red joined"}, {From: "red", Text: "hi\uFFFD[2J\uFFFDall"}, {Text: "red left"}}, *heard)
}

func TestChatAllowsFiveLinesAtOnceAndThenOneASecondAndSaysWhatItDrops(t *testing.T) {
	match, heard := openRoom(t)
	player := join(t, match, archenet.ClientConfig{})
	var warnings int
	archenet.OnMessage(player, func(line rules.Chat) {
		if line.From == "" && strings.Contains(line.Text, "not sent") {
			warnings++
		}
	})
	for _, allowed := range []int{5, 1, 1} {
		require.NoError(t, match.Run(time.Second/2))
		*heard, warnings = nil, 0
		for range 10 {
			require.NoError(t, archenet.Send(player, rules.Say{Text: "hello"}))
		}
		require.NoError(t, match.Run(time.Second/2+time.Second/60))
		assert.Len(t, *heard, allowed)
		assert.Equal(t, 10-allowed, warnings)
	}
}

func TestALineIsCutByItsCharactersInAnyScript(t *testing.T) {
	for _, letter := range []string{"a", "é", "語", "🙂"} {
		match, heard := openRoom(t)
		player := join(t, match, archenet.ClientConfig{})
		require.NoError(t, archenet.Send(player, rules.Say{Text: strings.Repeat(letter, 200)}))
		require.NoError(t, match.Run(time.Second))
		assert.Equal(t, strings.Repeat(letter, 120), (*heard)[len(*heard)-1].Text)
	}
}

func TestASpectatorsChatIsMarkedWhateverTheyAreCalled(t *testing.T) {
	match, heard := openRoom(t)
	for _, spectator := range []bool{false, true} {
		client := join(t, match, archenet.ClientConfig{Name: "red", Spectator: spectator})
		require.NoError(t, archenet.Send(client, rules.Say{Text: "I give up"}))
		require.NoError(t, match.Run(time.Second))
		assert.Equal(t, rules.Chat{From: "red", Text: "I give up", Spectator: spectator}, (*heard)[len(*heard)-1])
	}
}

func TestPlayersGetANamedBodyAndSpectatorsNothing(t *testing.T) {
	match, _ := openRoom(t)
	join(t, match, archenet.ClientConfig{})
	join(t, match, archenet.ClientConfig{Name: "a" + strings.Repeat("語", 20)})

	players := match.Server.Players()
	assert.Empty(t, match.Server.Owned(players[0]))
	for i, name := range []string{"player 2", "a" + strings.Repeat("語", 19)} {
		owned := match.Server.Owned(players[i+1])
		require.Len(t, owned, 2)
		assert.Equal(t, name, archenet.Get[rules.Name](match.World, owned[0]).Text)
	}
}

func TestANameThatIsTakenGetsANumber(t *testing.T) {
	match, heard := openRoom(t)
	long := strings.Repeat("a", 20)
	for _, c := range [][2]string{{"red", "red"}, {"red", "red (2)"}, {" red", "red (3)"}, {long, long}, {long, long[:16] + " (2)"}} {
		player := join(t, match, archenet.ClientConfig{Name: c[0]})
		require.NoError(t, archenet.Send(player, rules.Say{Text: "hi"}))
		require.NoError(t, match.Run(time.Second))
		assert.Equal(t, []rules.Chat{{Text: c[1] + " joined"}, {From: c[1], Text: "hi"}}, (*heard)[len(*heard)-2:])
	}
}
