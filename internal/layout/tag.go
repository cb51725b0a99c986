package layout

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxLength             = 1 << 20
	defaultStringLength   = 1024
	defaultQuaternionBits = 10
	maxQuaternionBits     = 20
)

// key is what comes before the "=" in a tag's item.
type key uint8

const (
	keyMin key = iota
	keyMax
	keyStep
	keyMaxLen
	keyQuat
	keyAngle
	keyTolerance
	keyPulse
	keyWith
	keyRate
	keyWas
	keyCount
)

// keys has each key's name, and the kind of field that it needs, as errors say it.
var keys = [keyCount]struct{ name, needs string }{
	keyMin:       {"min", "a float with max and step, or an integer with max and no step"},
	keyMax:       {"max", "a float with min and step, or an integer with min and no step"},
	keyStep:      {"step", "a float with min and max, or an angle"},
	keyMaxLen:    {"maxlen", "a string, a slice or a map"},
	keyQuat:      {"quat", "a [4]float32, or a struct of four exported, untagged float32 fields"},
	keyAngle:     {"angle", "a float"},
	keyTolerance: {"tolerance", "a float"},
	keyPulse:     {"pulse", "a bool"},
	keyWith:      {"with", "a number, bool or reference that is not itself a pulse"},
	keyRate:      {"rate", "a float with min, max and step"},
	keyWas:       {"was", "a field of a struct"},
}

// formerNames matches the value of was.
var formerNames = regexp.MustCompile(`^[\pL_][\pL\pN_]*(\|[\pL_][\pL\pN_]*)*$`)

// tagItem is one item of a net tag, such as step=0.01.
type tagItem struct {
	// source is the item as it was written, text what follows its "=", and number the value of that.
	source, text string
	number       float64
	// depth is the location.depth of the struct field that has the tag.
	depth int
	// overrides is the item with the same key on a struct around that field, or nil.
	overrides *tagItem
	// used is true once the item has applied to a leaf. One that applies to none is a mistake.
	used bool
}

// markUsed records that the item has applied to a leaf, and returns it. The items that it overrides count as used too.
// s may be nil.
func (s *tagItem) markUsed() *tagItem {
	for outer := s; outer != nil; outer = outer.overrides {
		outer.used = true
	}
	return s
}

// tagItems has the item for each key, or nil.
type tagItems [keyCount]*tagItem

func parseTag(tag string) (tagItems, error) {
	var parsed tagItems
	if tag == "" {
		return parsed, nil
	}
	for item := range strings.SplitSeq(tag, ",") {
		item = strings.TrimSpace(item)
		name, text, hasValue := strings.Cut(item, "=")
		k, err := findKey(strings.TrimSpace(name))
		if err != nil {
			return parsed, err
		}
		if parsed[k] != nil {
			return parsed, fmt.Errorf("has %s twice in its tag: keep one", keys[k].name)
		}
		s := &tagItem{source: item, text: strings.TrimSpace(text)}
		if fix := s.parseValue(k, hasValue); fix != "" {
			return parsed, fmt.Errorf("has the bad tag %q: %s", item, fix)
		}
		parsed[k] = s
	}
	return parsed, nil
}

func findKey(name string) (key, error) {
	names := make([]string, keyCount)
	for k := range keyCount {
		names[k] = keys[k].name
		if names[k] == name {
			return k, nil
		}
	}
	return 0, fmt.Errorf(`has the unknown tag %q: use %s, separated by commas, or "-" alone`, name, strings.Join(names, ", "))
}

// parseValue sets s.number. If the value does not suit the key, it returns advice for the error.
func (s *tagItem) parseValue(k key, hasValue bool) (fix string) {
	n, err := strconv.ParseFloat(s.text, 64)
	if err != nil || !isFinite(n) {
		n = math.NaN() // fails every test below
	}
	whole := n == math.Trunc(n)
	var ok bool
	switch k {
	case keyMin, keyMax:
		ok, fix = isFinite(n), "give a finite number"
	case keyStep:
		ok, fix = n > 0, "give a number above zero"
	case keyTolerance:
		ok, fix = n >= 0, "give a number that is zero or more"
	case keyMaxLen:
		ok, fix = whole && n >= 1 && n <= maxLength, fmt.Sprintf("give a whole number in 1..%d", maxLength)
	case keyQuat:
		if !hasValue {
			n, whole = defaultQuaternionBits, true
		}
		ok, fix = whole && n >= 2 && n <= maxQuaternionBits, fmt.Sprintf("give 2..%d bits, or write quat alone", maxQuaternionBits)
	case keyAngle:
		if !hasValue {
			n = 2 * math.Pi
		}
		ok, fix = n > 0, "give the full turn, as in angle=360, or write angle alone for radians"
	case keyPulse:
		ok, fix = !hasValue, "write pulse alone"
	case keyWith:
		ok, fix = s.text != "", "name a pulse field, as in with=Fire"
	case keyRate:
		ok, fix = s.text != "", "name a component's field, as in rate=Velocity.X"
	case keyWas:
		ok, fix = formerNames.MatchString(s.text), "give the field's former name, or several, as in was=Life|Hits"
	}
	s.number = n
	if ok {
		return ""
	}
	return fix
}

// integer returns the value if it is a whole number that fits an int64.
func (s *tagItem) integer() (int64, bool) {
	if n, err := strconv.ParseInt(s.text, 10, 64); err == nil {
		return n, true
	}
	return int64(s.number), s.number == math.Trunc(s.number) && math.Abs(s.number) <= 1<<53
}
