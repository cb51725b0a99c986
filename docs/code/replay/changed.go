package replay

import "github.com/archenet/archenet"

type Hero struct {
	Health int32 `net:"was=Life"`
	Shield int32
}

// MarkHero marks a type that has changed.
func MarkHero[I any](game *archenet.Game[I]) {
	archenet.Replicate[Hero](game, archenet.Formerly("Avatar"), archenet.Default(Hero{Shield: 50}))
}
