package lobby

import (
	"context"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// Dial is archenet.Dial for a place that [Join] finds. It sets the config's Room and Token.
func Dial[I any](ctx context.Context, request Request, game *archenet.Game[I], world *ecs.World, config archenet.ClientConfig) (*archenet.Client[I], Place, error) {
	var client *archenet.Client[I]
	place, err := Join(ctx, request, func(place Place) (err error) {
		config.Room, config.Token = place.Room, []byte(place.Ticket)
		client, err = archenet.Dial(ctx, place.Address, game, world, config)
		return err
	})
	return client, place, err
}
