// Package saving holds the code of docs/saving.md and docs/deploying.md.
package saving

import (
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

type Input struct{}

func spawnCrates(*ecs.World)          {}
func spawnHero(*ecs.World) ecs.Entity { return ecs.Entity{} }

func Saving(server *archenet.Server[Input]) error {
	save, err := server.Save()
	if err != nil {
		return err
	}
	go func() {
		if err := save.WriteFile("match.save"); err != nil {
			log.Print(err)
		}
	}()
	return nil
}

func Restoring(game *archenet.Game[Input], world *ecs.World, identity *transport.Identity) (*archenet.Server[Input], error) {
	saved, err := archenet.OpenSave("match.save")
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	server, err := archenet.Listen(":7777", game, world, archenet.ServerConfig{Identity: identity, Restore: saved})
	if err != nil {
		return nil, err
	}
	if saved == nil {
		spawnCrates(world)
	}
	return server, nil
}

func Loading(server *archenet.Server[Input], world *ecs.World) {
	server.OnJoin(func(p archenet.Player) {
		if len(server.Owned(p)) == 0 {
			server.Own(p, spawnHero(world))
		}
	})
}

func Serving(server *archenet.Server[Input], game *archenet.Game[Input]) error {
	deploys := make(chan os.Signal, 1)
	signal.Notify(deploys, syscall.SIGTERM)
	for frames := time.Tick(game.TickLength()); ; {
		select {
		case now := <-frames:
			if err := server.Update(now); err != nil {
				return err
			}
		case <-deploys:
			err := server.HandOver(func(save *archenet.Save) error { return save.WriteFile("match.save") })
			if err == nil {
				return nil
			}
			log.Print(err) // the match goes on
		}
	}
}

func Rehearsing(m *nettest.Match[Input], nextBuild *archenet.Game[Input], addHooks func(*archenet.Server[Input], *ecs.World)) error {
	var last *archenet.Save
	err := m.Server.HandOver(func(save *archenet.Save) error {
		last = save
		return nil
	})
	m.Stop()
	if err := errors.Join(err, m.Run(2*time.Second), m.Restart(nextBuild, last)); err != nil {
		return err
	}
	addHooks(m.Server, m.World)
	return m.Start()
}
