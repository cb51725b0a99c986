package main

import (
	_ "embed"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

const (
	peerPackage = "@colyseus/schema"
	peerVersion = "5.0.34"
)

//go:embed peer.mjs
var peerScript []byte

// peerFigures is what peer.mjs prints after a turn. Bytes is the mean of all turns so far.
type peerFigures struct{ Bytes, Encode, Decode float64 }

// peerModes is Colyseus with one patch for all clients, and with a view for each.
type peerModes struct{ shared, views peerFigures }

func (s scenario) takeTurnsWithPeer(ours *outcome) (played turns[peerModes], err error) {
	folder, err := installPeer()
	if err != nil {
		return nil, err
	}
	values, err := traceOf(s)
	if err != nil {
		return nil, err
	}
	shared, err := s.startPeer("shared", folder, values)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, shared.stop()) }()
	views, err := s.startPeer("views", folder, values)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, views.stop()) }()
	return takeTurns(s, ours, func(ticks, counted int) (both peerModes, err error) {
		both.shared, err = shared.turn(ticks, counted)
		if err == nil {
			both.views, err = views.turn(ticks, counted)
		}
		return both, err
	})
}

// peerProcess is peer.mjs, which is given the very values that the scenario has, tick by tick.
type peerProcess struct {
	node     *exec.Cmd
	requests io.WriteCloser
	answers  *json.Decoder
}

// startPeer starts Node, sends it the values, and plays the warm-up.
func (s scenario) startPeer(mode, folder string, values []byte) (p *peerProcess, err error) {
	p = &peerProcess{node: exec.Command("node", "--input-type=module", "--eval", string(peerScript),
		mode, strconv.Itoa(s.entities), strconv.Itoa(s.clients), strconv.Itoa(warmUp), strconv.Itoa(s.ticks))}
	p.node.Dir, p.node.Stderr = folder, os.Stderr
	p.requests, err = p.node.StdinPipe()
	if err != nil {
		return nil, err
	}
	printed, err := p.node.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.node.Start(); err != nil {
		return nil, fmt.Errorf("-peer could not run node: %w", err)
	}
	p.answers = json.NewDecoder(printed)
	_, err = p.requests.Write(values)
	if err == nil {
		_, err = p.turn(warmUp, 1)
	}
	if err != nil {
		return nil, errors.Join(err, p.stop())
	}
	return p, nil
}

func (p *peerProcess) turn(ticks, counted int) (figures peerFigures, err error) {
	err = binary.Write(p.requests, binary.NativeEndian, []int16{int16(ticks), int16(counted)})
	if err == nil {
		err = p.answers.Decode(&figures)
	}
	if err != nil {
		err = fmt.Errorf("-peer lost node: %w", err)
	}
	return figures, err
}

func (p *peerProcess) stop() error { return errors.Join(p.requests.Close(), p.node.Wait()) }

// installPeer returns a folder of the user's cache that has the pinned package.
func installPeer() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("-peer has nowhere to install %s: %w", peerPackage, err)
	}
	folder := filepath.Join(cache, "archenet-bench", "colyseus-"+peerVersion)
	installed := filepath.Join(folder, "installed")
	if _, err := os.Stat(installed); !errors.Is(err, os.ErrNotExist) {
		return folder, err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	npm := exec.Command("npm", "install", "--prefix", folder, "--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts", peerPackage+"@"+peerVersion)
	if printed, err := npm.CombinedOutput(); err != nil {
		return "", fmt.Errorf("-peer needs npm to install %s: %w\n%s", peerPackage, err, printed)
	}
	return folder, os.WriteFile(installed, nil, 0o644)
}

// traceOf returns five int16s for each entity at each tick: position and velocity in steps, and health.
func traceOf(s scenario) ([]byte, error) {
	server, err := s.newServer()
	if err != nil {
		return nil, err
	}
	var trace []byte
	for range warmUp + s.ticks {
		server.move()
		for _, e := range server.flock.entities {
			p, v, h := server.flock.bodies.Get(e)
			for _, value := range [...]float32{p.X, p.Y, v.X, v.Y} {
				steps := min(math.MaxInt16, math.RoundToEven(float64(value)*stepsPerUnit))
				trace = binary.NativeEndian.AppendUint16(trace, uint16(int16(steps)))
			}
			trace = binary.NativeEndian.AppendUint16(trace, uint16(h.Value))
		}
	}
	return trace, nil
}
