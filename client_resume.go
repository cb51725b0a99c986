package archenet

import (
	"encoding/base64"
	"log/slog"
	"strings"

	"github.com/archenet/archenet/internal/protocol"
)

// ResumeToken lets another client, such as this game after a crash, take the player's place: see [ClientConfig.ResumeToken].
// It is good for one use, and is a secret. It is empty until the player is admitted.
func (c *Client[I]) ResumeToken() string {
	if token := c.connection.Welcome.ResumeToken; !token.IsZero() {
		return base64.RawURLEncoding.EncodeToString(token[:])
	}
	return ""
}

// OnResumeToken has keep called with each new [Client.ResumeToken], for the game to store.
func (c *Client[I]) OnResumeToken(keep func(token string)) {
	c.hooks.resumeToken = append(c.hooks.resumeToken, keep)
}

func (c *Client[I]) announceResumeToken() {
	if token := c.connection.Welcome.ResumeToken; token != c.announcedToken {
		c.announcedToken = token
		for _, keep := range c.hooks.resumeToken {
			keep(c.ResumeToken())
		}
	}
}

// parseResumeToken returns zero for what is no token, such as a file that a crash has cut.
func parseResumeToken(text string, log *slog.Logger) (token protocol.Secret) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if decoded, err := base64.RawURLEncoding.DecodeString(text); err == nil && len(decoded) == len(token) {
		copy(token[:], decoded)
	} else if text != "" {
		log.Warn("ClientConfig.ResumeToken is not one that a client gave, so this one joins as a new player")
	}
	return token
}

// Suspend is [Client.Close] for a player who means to come back, as when a page is reloaded. The server takes them to be
// away, and keeps their place for their resume token or their account.
func (c *Client[I]) Suspend() {
	c.connection.Suspend()
	c.Close()
}

// OnWentBack has wentBack called when a server that crashed is back from an older save. The server's entities have been
// removed, and come again as they were then. Messages on their way are lost, pending actions have ended as [Unknown],
// and a player who joined after the save has a new [Client.Player].
func (c *Client[I]) OnWentBack(wentBack func()) {
	c.hooks.wentBack = append(c.hooks.wentBack, wentBack)
}

func (c *Client[I]) goBack() {
	c.views.GoBack()
	for _, wentBack := range c.hooks.wentBack {
		wentBack()
	}
}
