package main

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal(serve())
	}
	if err := play(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	world := ecs.NewWorld()
	server, err := archenet.Listen("127.0.0.1:0", newGame(), &world)
	if err != nil {
		return err
	}
	welcome(server, &world)
	fmt.Printf("join with: go run . '%s'\n", server.Address())
	for ticks := time.Tick(time.Second / 60); err == nil; {
		err = server.Update(<-ticks)
	}
	return err
}
