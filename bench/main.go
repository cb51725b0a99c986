// Command bench measures archenet: go run ./bench WORKLOAD [flags]. See docs/performance.md for the method.
//
//   - For bytes and time with everything in sight, see swarm.go; with interest, crowd.go. Both play a [scenario].
//   - For whole frames of a large world at rest, see still.go; of real motion, trace.go.
//   - For prediction, see rollback.go; for the bit packer, wire.go; for real sockets, sockets.go.
//   - For the comparison with Colyseus, see peer.go; for how two things are timed against each other, turns.go.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"time"
)

const usage = "usage: go run ./bench swarm|crowd|still|trace|rollback|wire|sockets [flags]; -h after a workload lists the flags"

// options are the flags. Each workload gives its own defaults.
type options struct {
	seed                     uint64
	entities, clients, ticks int
	moving, loss             share
	hints, views, random     bool
	peer, growth             bool
	budget, whole            int
	duration                 time.Duration
	address, file            string

	json                    bool
	cpuProfile, heapProfile string
}

type workload struct {
	run      func(options) (report, error)
	defaults options
	// flags are those that it takes, beyond the ones that all do.
	flags string
}

var workloads = map[string]workload{
	"swarm":    {runSwarm, options{entities: 1000, clients: 100, ticks: 600, moving: 1, hints: true}, "entities clients ticks moving loss hints views random budget peer growth"},
	"crowd":    {runCrowd, options{entities: 5000, clients: 100, ticks: 600, moving: 0.2, hints: true}, "entities clients ticks moving loss hints budget"},
	"still":    {runStill, options{entities: 65536, ticks: 600}, "entities ticks views"},
	"trace":    {runTrace, options{entities: 901, ticks: 600}, "entities ticks file"},
	"rollback": {runRollback, options{entities: 1000, ticks: 600}, "entities ticks"},
	"wire":     {runWire, options{}, ""},
	"sockets":  {runSockets, options{entities: 1000, clients: 200, duration: 20 * time.Second}, "entities clients whole duration"},
	// The second process of sockets.
	socketClients: {runSocketClients, options{}, "entities clients whole duration address"},
}

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	if len(args) == 0 {
		return errors.New(usage)
	}
	w, known := workloads[args[0]]
	if !known {
		return fmt.Errorf("there is no workload %q\n%s", args[0], usage)
	}
	o, err := w.parse(args[0], args[1:])
	if err != nil {
		return err
	}
	result, err := w.run(o)
	if err != nil {
		return err
	}
	if o.json {
		err = result.writeJSON(out)
	} else {
		err = result.writeTable(out)
	}
	if err == nil && result.get("verified") != true {
		return errors.New("what was decoded is not what was sent")
	}
	return err
}

func (w workload) parse(name string, args []string) (options, error) {
	o := w.defaults
	var optional flag.FlagSet
	optional.IntVar(&o.entities, "entities", o.entities, "how many entities")
	optional.IntVar(&o.clients, "clients", o.clients, "how many clients")
	optional.IntVar(&o.whole, "whole", 0, "how many clients decode and predict; the rest only send input and acks (default: all of up to 200, or else 50)")
	optional.IntVar(&o.ticks, "ticks", o.ticks, "how many ticks are measured")
	optional.IntVar(&o.budget, "budget", 0, "each client's bytes a second (default: no limit)")
	optional.Var(&o.moving, "moving", "the `share` of entities that move, as 0.1 or 10%")
	optional.Var(&o.loss, "loss", "the `share` of datagrams lost in each direction, as 0.2 or 20%")
	optional.BoolVar(&o.hints, "hints", o.hints, "declare Velocity the rate of Position")
	optional.BoolVar(&o.views, "views", false, "interpolate Position, and include the refresh of the views in the client's time")
	optional.BoolVar(&o.random, "random", false, "give every field a random value on every tick")
	optional.BoolVar(&o.peer, "peer", false, "also run "+peerPackage+", which needs node and npm")
	optional.BoolVar(&o.growth, "growth", false, "also run a tenth of the entities, and print how time and memory grow")
	optional.DurationVar(&o.duration, "duration", o.duration, "how long to measure")
	optional.StringVar(&o.file, "file", "", "a `CSV` of tracks, with the columns player, frame, x and y (default: steered curves)")
	optional.StringVar(&o.address, "address", "", "the server to join")

	flags := flag.NewFlagSet(name, flag.ContinueOnError)
	flags.Uint64Var(&o.seed, "seed", 1, "what the random numbers follow from")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.StringVar(&o.cpuProfile, "cpuprofile", "", "write a CPU profile of the measured part to this `file`")
	flags.StringVar(&o.heapProfile, "heapprofile", "", "write a heap profile at the end of the measured part to this `file`")
	for taken := range strings.FieldsSeq(w.flags) {
		f := optional.Lookup(taken)
		flags.Var(f.Value, f.Name, f.Usage)
	}
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("%q is not a flag", flags.Arg(0))
	}
	for _, count := range []struct {
		name         string
		value, limit int64
	}{
		{"entities", int64(o.entities), 1e6}, {"clients", int64(o.clients), 1000},
		{"ticks", int64(o.ticks), 1e6}, {"duration", int64(o.duration / time.Second), 3600},
	} {
		if flags.Lookup(count.name) != nil && (count.value < 1 || count.value > count.limit) {
			return o, fmt.Errorf("-%s is %v: give 1 to %d", count.name, flags.Lookup(count.name).Value, count.limit)
		}
	}
	if o.budget < 0 {
		return o, errors.New("-budget is negative: leave it out for no limit")
	}
	return o, nil
}

// share is a flag from 0 to 1, or from 0% to 100%.
type share float64

func (s *share) String() string { return fmt.Sprint(float64(*s)) }

func (s *share) Set(text string) error {
	number, isPercent := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(number, 64)
	if isPercent {
		value /= 100
	}
	if err != nil || !(value >= 0 && value <= 1) {
		return errors.New("give 0 to 1, or 0% to 100%")
	}
	*s = share(value)
	return nil
}

// profile runs the measured part of a workload, under the profiles that were asked for.
func (o options) profile(measured func() error) (err error) {
	if o.cpuProfile != "" {
		file, createErr := os.Create(o.cpuProfile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if err := measured(); err != nil || o.heapProfile == "" {
		return err
	}
	file, err := os.Create(o.heapProfile)
	if err != nil {
		return err
	}
	runtime.GC()
	return errors.Join(pprof.WriteHeapProfile(file), file.Close())
}
