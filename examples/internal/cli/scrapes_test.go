package cli

import (
	"crypto/ed25519"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/ticket"
)

func TestAScrapeCountsRefusedTicketsByCause(t *testing.T) {
	tickets, err := ticket.NewChecker(ticket.Config{Keys: []ed25519.PublicKey{make([]byte, ed25519.PublicKeySize)}})
	require.NoError(t, err)
	scrapes, err := (&Options{metrics: "127.0.0.1:0"}).listenForScrapes()
	require.NoError(t, err)
	defer scrapes.close()
	scrapes.serve(ticketCounters(tickets)...)
	for _, token := range []string{"", "", "nonsense"} {
		_, err := tickets.Check([]byte(token), "den")
		require.Error(t, err)
	}

	answer, err := http.Get(urlOf(scrapes.socket) + "/metrics")
	require.NoError(t, err)
	defer answer.Body.Close()
	page, err := io.ReadAll(answer.Body)
	require.NoError(t, err)
	assert.Contains(t, string(page), `archenet_ticket_refusals_total{reason="missing"} 2`)
	assert.Contains(t, string(page), `archenet_ticket_refusals_total{reason="malformed"} 1`)
	assert.Equal(t, 10, strings.Count(string(page), "archenet_ticket_refusals_total{"))
}
