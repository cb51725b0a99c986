//go:build unix

// Roombench measures what the arena costs in rooms, over real KCP on loopback.
//
//	go run ./examples/arena/roombench -rooms 100          # one process holds 100 rooms
//	go run ./examples/arena/roombench -rooms 10 -alone 10 # beside 10 servers that each have a process of their own
//	go run ./examples/arena/roombench -rooms 0            # a host with no rooms
//
// The host, each lone server and the bots are child processes, so that each one's CPU time is its own.
// It fails if a bot is dropped or does not move. docs/rooms.md has the figures.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"
)

// botsPerMatch play in each room, and on each lone server.
const botsPerMatch = 4

type options struct {
	rooms, alone     int
	warmUp, duration time.Duration
}

func main() {
	var o options
	flag.IntVar(&o.rooms, "rooms", 100, "rooms in the host's process")
	flag.IntVar(&o.alone, "alone", 0, "servers with a process of their own, which run at the same time")
	flag.DurationVar(&o.warmUp, "warm-up", 5*time.Second, "play for this long before measuring")
	flag.DurationVar(&o.duration, "duration", 30*time.Second, "measure for this long")
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "roombench:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	if role := os.Getenv(roleVariable); role != "" {
		return playRole(role, flag.Args())
	}
	if flag.NArg() > 0 || o.rooms < 0 || o.rooms > 2000 || o.alone < 0 || o.alone > 200 || o.duration < 2*time.Second {
		return errors.New("give no operand, -rooms from 0 to 2000, -alone from 0 to 200, and a -duration of 2s or more")
	}
	result, err := measure(o)
	if err != nil {
		return err
	}
	result.print(os.Stdout)
	return nil
}

// result is what each process did while it was measured.
type result struct {
	options
	host, bots usage
	lone       []usage
}

func measure(o options) (result, error) {
	var children family
	defer children.stop()
	host, err := children.start("host", strconv.Itoa(o.rooms))
	if err != nil {
		return result{}, err
	}
	var matches []string // an address and a room for each
	for i := range o.rooms {
		matches = append(matches, host.greeting, fmt.Sprint("room-", i))
	}
	for range o.alone {
		lone, err := children.start("alone")
		if err != nil {
			return result{}, err
		}
		matches = append(matches, lone.greeting, "")
	}
	if _, err := children.start("bots", matches...); err != nil {
		return result{}, err
	}

	time.Sleep(o.warmUp)
	if _, err := children.usage(); err != nil {
		return result{}, err
	}
	time.Sleep(o.duration)
	used, err := children.usage()
	if err != nil {
		return result{}, err
	}
	r := result{options: o, host: used[0], lone: used[1 : len(used)-1], bots: used[len(used)-1]}
	return r, r.check()
}

func (r result) check() error {
	if want := botsPerMatch * (r.rooms + r.alone); r.bots.Moved != want {
		return fmt.Errorf("%d of %d bots moved", r.bots.Moved, want)
	}
	if r.host.Rooms != r.rooms || r.host.Players != botsPerMatch*r.rooms {
		return fmt.Errorf("the host has %d players in %d rooms", r.host.Players, r.host.Rooms)
	}
	return nil
}

func (r result) print(w io.Writer) {
	host := r.host
	fmt.Fprintf(w, "host: %d rooms, %.2f%% of a core, %.1f MiB of heap and stacks\n", r.rooms, 100*host.cores(), mebibytes(host.Memory))
	if r.rooms > 0 {
		count := float64(r.rooms)
		fmt.Fprintf(w, "  ticks on time: %.2f%% of %d\n", 100-percent(host.Late, host.Due), host.Due)
		fmt.Fprintf(w, "  ticks that had a player's input: %.2f%%\n", percent(host.UsedInputs, host.UsedInputs+host.MissingInputs))
		fmt.Fprintf(w, "  each room: %.3f%% of a core, %.2f MiB, %.0f kbit/s out and %.0f in\n", 100*host.cores()/count,
			mebibytes(host.Memory)/count, host.kilobits(host.BytesSent)/count, host.kilobits(host.BytesReceived)/count)
	}
	if r.alone > 0 {
		var cores, memory float64
		for _, lone := range r.lone {
			cores += lone.cores() / float64(r.alone)
			memory += mebibytes(lone.Memory) / float64(r.alone)
		}
		fmt.Fprintf(w, "each of %d lone servers: %.3f%% of a core, %.2f MiB\n", r.alone, 100*cores, memory)
		if r.rooms > 0 {
			fmt.Fprintf(w, "  a room's CPU over a lone server's: %.2f\n", host.cores()/float64(r.rooms)/cores)
		}
	}
	if bots := r.bots; bots.Moved > 0 {
		wanted := int64(bots.Elapsed/frameLength) * int64(r.rooms+r.alone)
		fmt.Fprintf(w, "bots: %d moved, %.0f%% of a core, %.1f%% of their frames run\n", bots.Moved, 100*bots.cores(), percent(bots.Frames, wanted))
	}
}

func percent(part, whole int64) float64 { return 100 * float64(part) / float64(whole) }

func mebibytes(bytes uint64) float64 { return float64(bytes) / (1 << 20) }
