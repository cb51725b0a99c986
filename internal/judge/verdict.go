package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/archenet/archenet/ecs"
)

// Verdict counts frames. The root package documents it.
type Verdict struct {
	Frames       int64    `json:"frames"`
	Glitched     int64    `json:"glitched"`
	Eased        int64    `json:"eased"`
	Mispredicted int64    `json:"mispredicted"`
	Glitches     []Glitch `json:"glitches"`
}

// Glitch is one sort of fault in what was drawn. The root package documents it.
type Glitch struct {
	Kind    string       `json:"kind"`
	Cause   string       `json:"cause"`
	Type    string       `json:"type"`
	Frames  int64        `json:"frames"`
	Player  ecs.PlayerID `json:"player"`
	Entity  ecs.NetID    `json:"entity"`
	Frame   int64        `json:"frame"`
	Example string       `json:"example"`
}

func (g Glitch) isLike(other Glitch) bool {
	return g.Kind == other.Kind && g.Cause == other.Cause && g.Type == other.Type
}

func (v *Verdict) countFrame(glitched, eased, mispredicted bool) {
	v.Frames++
	if glitched {
		v.Glitched++
	}
	if eased {
		v.Eased++
	}
	if mispredicted {
		v.Mispredicted++
	}
}

// add adds another client's verdict, and ranks the glitches.
func (v *Verdict) add(other Verdict) {
	v.Frames += other.Frames
	v.Glitched += other.Glitched
	v.Eased += other.Eased
	v.Mispredicted += other.Mispredicted
	for _, g := range other.Glitches {
		if at := slices.IndexFunc(v.Glitches, g.isLike); at >= 0 {
			v.Glitches[at].Frames += g.Frames
		} else {
			v.Glitches = append(v.Glitches, g)
		}
	}
	slices.SortStableFunc(v.Glitches, func(a, b Glitch) int { return cmp.Compare(b.Frames, a.Frames) })
}

// String gives the counts, and a table of the glitches.
func (v Verdict) String() string {
	if v.Frames == 0 {
		return "no frame was judged: turn the judge on, mark a component with Interpolate() or Smooth(), and play for several round trips\n"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d of %d frames have a glitch; counted apart, %d ease something and %d show a wrong prediction\n",
		v.Glitched, v.Frames, v.Eased, v.Mispredicted)
	if len(v.Glitches) == 0 {
		return text.String()
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "glitch\tframes\tcause\tfor example")
	for _, g := range v.Glitches {
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", g.Kind, g.Frames, g.Cause, g.Example)
	}
	_ = table.Flush() // A strings.Builder does not fail.
	return text.String()
}
