// Package inputmodels holds the code of the page on input models.
package inputmodels

import "github.com/archenet/archenet"

type Input struct {
	X, Y float32 `net:"min=-1,max=1,step=0.125"`    // held
	Fire bool    `net:"pulse"`                      // true for one tick per press
	Aim  float32 `net:"angle,step=0.001,with=Fire"` // captured at that press
}

// NewGame describes a game whose input travels on change.
func NewGame() *archenet.Game[Input] {
	game := archenet.NewGame[Input](archenet.SendOnChange())
	return game
}
