package replay_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/archenet/archenet/replay"
)

func ExampleOpen() {
	in, err := os.Open("testdata/version1.replay")
	if err != nil {
		log.Fatal(err)
	}
	defer in.Close()

	file, err := replay.Open(in)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("settings %q, ticks %d to %d, cut short: %v\n", file.Settings(), file.FirstTick(), file.LastTick(), file.Cut())
	// Output: settings "the settings", ticks 0 to 1507, cut short: false
}

// A game records with Server.Record, which uses a Writer.
func ExampleWriter() {
	var out bytes.Buffer
	w := replay.NewWriter(&out)
	err := errors.Join(
		w.Begin([]byte("duel"), nil),
		w.Write(replay.Block{After: 0, Ticks: 60, Key: true, Content: make([]byte, 120)}),
		w.Write(replay.Block{After: 60, Ticks: 60, Content: make([]byte, 120)}),
	)
	if err != nil {
		log.Fatal(err)
	}

	// Without w.End, the recording is what a killed server leaves.
	file, err := replay.Open(bytes.NewReader(out.Bytes()))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(file.Blocks(), file.LastTick(), file.Cut())
	// Output: 2 120 true
}
