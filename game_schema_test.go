package archenet

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheProtocolsPageListsTheFactsOfASmallGame(t *testing.T) {
	type Input struct {
		X    float32 `net:"min=-1,max=1,step=0.125"`
		Jump bool    `net:"pulse"`
	}
	type Position struct {
		X float32 `net:"min=-512,max=512,step=0.01"`
	}
	type Say struct {
		Text string `net:"maxlen=200"`
	}
	g := NewGame[Input]()
	Reconcile[Position](g)
	Message[Say](g)
	page, err := os.ReadFile("docs/protocol.md")
	require.NoError(t, err)
	block := "```text\n"
	for _, f := range g.sentSchema() {
		block += fmt.Sprintf("%-38s %s\n", f.Subject, f.Value)
	}
	if !strings.Contains(string(page), block+"```") {
		t.Errorf("docs/protocol.md should have these facts:\n%s", block)
	}
}

func TestNeverStaleDoesNotChangeTheGameOfARecording(t *testing.T) {
	type Input struct{ Jump bool }
	type Goal struct{ Team uint8 }
	plain, neverStale := NewGame[Input](), NewGame[Input]()
	Event[Goal](plain)
	Event[Goal](neverStale, NeverStale())
	require.Equal(t, plain.recordedSchema(), neverStale.recordedSchema())
	require.NotEqual(t, plain.sentSchema(), neverStale.sentSchema())
}
