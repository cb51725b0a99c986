package main

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxTrackBytes = 1 << 30
	// trackExtent is the range of a [Place].
	trackExtent = 512
)

var trackColumns = [...]string{"player", "frame", "x", "y"}

// trackPoint is one row of a file of tracks.
type trackPoint struct {
	frame float64
	place Place
}

func readTrackFile(name string) ([]track, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	limited := &io.LimitedReader{R: file, N: maxTrackBytes + 1}
	tracks, err := readTracks(limited)
	if limited.N == 0 {
		err = errors.New("it is over 1 GiB")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return tracks, nil
}

// readTracks reads CSV that has the [trackColumns] among others, and its rows in any order. It returns a track for each player.
func readTracks(in io.Reader) ([]track, error) {
	rows := csv.NewReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	rows.FieldsPerRecord, rows.TrimLeadingSpace = -1, true
	header, err := rows.Read()
	if err != nil && err != io.EOF {
		return nil, err
	}
	var columns [len(trackColumns)]int
	for i, name := range trackColumns {
		columns[i] = slices.IndexFunc(header, func(cell string) bool { return strings.EqualFold(strings.TrimSpace(cell), name) })
		if columns[i] < 0 {
			return nil, fmt.Errorf("the first line has no column %q: it must name player, frame, x and y, with commas between", name)
		}
	}
	byPlayer := map[string][]trackPoint{}
	for {
		row, err := rows.Read()
		if err == io.EOF {
			return joinTracks(byPlayer)
		}
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(strings.Join(row, "")) == "" {
			continue
		}
		player, point, err := parseTrackRow(row, len(header), columns)
		if err != nil {
			line, _ := rows.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		byPlayer[player] = append(byPlayer[player], point)
	}
}

func parseTrackRow(row []string, width int, columns [len(trackColumns)]int) (player string, point trackPoint, err error) {
	if len(row) <= slices.Max(columns[:]) || len(row) > width && strings.Join(row[width:], "") != "" {
		return "", point, fmt.Errorf("it has %d cells, and the first line has %d", len(row), width)
	}
	var numbers [len(trackColumns)]float64
	for i := 1; i < len(numbers); i++ {
		cell := strings.TrimSpace(row[columns[i]])
		numbers[i], err = strconv.ParseFloat(cell, 64)
		if err != nil || math.IsNaN(numbers[i]) {
			return "", point, fmt.Errorf("%s is %q: give a number, such as 12.5", trackColumns[i], cell)
		}
	}
	frame, x, y := numbers[1], numbers[2], numbers[3]
	if max(math.Abs(x), math.Abs(y)) > trackExtent {
		return "", point, fmt.Errorf("(%g, %g) is outside ±%d: scale the tracks to fit", x, y, trackExtent)
	}
	return strings.TrimSpace(row[columns[0]]), trackPoint{frame, Place{float32(x), float32(y)}}, nil
}

// joinTracks puts each player's points in order of frame.
func joinTracks(byPlayer map[string][]trackPoint) (tracks []track, err error) {
	if len(byPlayer) == 0 {
		return nil, errors.New("it has no rows")
	}
	for _, player := range slices.Sorted(maps.Keys(byPlayer)) {
		points := byPlayer[player]
		if len(points) < 2 {
			return nil, fmt.Errorf("player %q has only one frame", player)
		}
		slices.SortFunc(points, func(a, b trackPoint) int { return cmp.Compare(a.frame, b.frame) })
		var t track
		for i, point := range points {
			if i > 0 && point.frame == points[i-1].frame {
				return nil, fmt.Errorf("player %q has frame %g twice", player, point.frame)
			}
			t = append(t, point.place)
		}
		tracks = append(tracks, t)
	}
	return tracks, nil
}
