package archenet

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/archenet/archenet/internal/client"
)

// LocalPlayer is one more player on a client's connection, as on one couch. They have an ID, an input, presses and entities of
// their own. The entities of all of a client's players have [Mine], and [Owner] says whose each is.
type LocalPlayer[I any] struct {
	client *Client[I]
	local  *client.Local[I]
}

// AddLocalPlayer asks the server to admit another player on this connection, at any time, and returns at once. The server
// must allow it with [ServerConfig.MaxLocalPlayers]. name and token are as in a [ClientConfig]. Watch the result's Player
// and Err for the answer.
func (c *Client[I]) AddLocalPlayer(name string, token []byte) (*LocalPlayer[I], error) {
	if len(token) > maxTokenBytes {
		return nil, fmt.Errorf("archenet: the local player's token has %d bytes: keep it to %d", len(token), maxTokenBytes)
	}
	local, err := c.locals.Add(name, token, c.level.Prediction.InputDepth+c.config.MaxInputDelay+1)
	if err != nil {
		return nil, err
	}
	return &LocalPlayer[I]{c, local}, nil
}

// Player is their ID, or zero before they are admitted.
func (p *LocalPlayer[I]) Player() PlayerID { return p.local.Player }

// Err is why they were refused or are gone, or nil. It matches the same errors as [Client.Err].
func (p *LocalPlayer[I]) Err() error { return cmp.Or(p.local.Err, p.client.Err()) }

// SetInput is [Client.SetInput] for this player.
func (p *LocalPlayer[I]) SetInput(input I) { p.client.setInput(p.local.Sampler, input) }

// Leave takes them out of the match. The client's other players stay.
func (p *LocalPlayer[I]) Leave() { p.client.locals.Leave(p.local) }

func (p *LocalPlayer[I]) actor() (*client.Actions, PlayerID, error) {
	err := p.Err()
	if err == nil && p.Player() == 0 {
		err = errors.New("archenet: the local player has yet to be admitted: wait until their Player is not zero")
	}
	return p.client.actions, p.Player(), err
}
