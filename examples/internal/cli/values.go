package cli

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// longestTime keeps sums of times far from overflowing.
const longestTime = 365 * 24 * time.Hour

// TimeFlag declares a flag for a time with a unit, from zero to a year.
func TimeFlag(f *flag.FlagSet, to *time.Duration, name, usage string) {
	f.Func(name, "a `time` such as 50ms: "+usage, func(text string) (err error) {
		*to, err = parseTime(text)
		return err
	})
}

func parseTime(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	_, withUnit := time.ParseDuration(text + "ms")
	switch {
	case d < 0 || err != nil && strings.HasPrefix(text, "-"):
		return 0, errors.New("a time cannot be negative")
	case err != nil && withUnit == nil:
		return 0, fmt.Errorf("give a unit, such as %[1]sms or %[1]ss", text)
	case err != nil || d > longestTime:
		return 0, errors.New("give a time such as 50ms or 10s, of at most a year")
	}
	return d, nil
}

// ShareFlag declares a flag for a share from least to most, written as 5% or 0.05.
func ShareFlag(f *flag.FlagSet, to *float64, name string, least, most float64, usage string) {
	f.Func(name, "a `share` such as 5% or 0.05: "+usage, func(text string) (err error) {
		*to, err = parseShare(text, least, most)
		return err
	})
}

func parseShare(text string, least, most float64) (float64, error) {
	digits, isPercent := strings.CutSuffix(text, "%")
	number, err := strconv.ParseFloat(digits, 64)
	allowed := func(share float64) bool { return err == nil && share >= least && share <= most }
	switch {
	case isPercent && allowed(number/100):
		return number / 100, nil
	case !isPercent && allowed(number):
		return number, nil
	case allowed(number / 100):
		return 0, fmt.Errorf("write %s%% or %.6g", digits, number/100)
	}
	return 0, fmt.Errorf("give a share from %g%% to %g%%, such as 5%% or 0.05", 100*least, 100*most)
}

// CountFlag declares a flag for a whole number from least to most. Its default is the value that to holds now.
func CountFlag(f *flag.FlagSet, to *int, name string, least, most int, usage string) {
	if *to >= least {
		usage += fmt.Sprintf(" (default %d)", *to)
	}
	f.Func(name, fmt.Sprintf("`N` from %d to %d: %s", least, most, usage), func(text string) (err error) {
		*to, err = strconv.Atoi(text)
		if err != nil || *to < least || *to > most {
			return fmt.Errorf("give a whole number from %d to %d", least, most)
		}
		return nil
	})
}

// ChoiceFlag declares a flag that passes one of the choices to choose.
func ChoiceFlag(f *flag.FlagSet, name, usage string, choose func(string), choices ...string) {
	f.Func(name, fmt.Sprintf("`%s`: %s", strings.Join(choices, "|"), usage), func(text string) error {
		if !slices.Contains(choices, text) {
			return fmt.Errorf("give %s", strings.Join(choices, " or "))
		}
		choose(text)
		return nil
	})
}

// pathFlag declares a flag for a file or a folder. It refuses an empty one, which is what a shell makes of a variable that is not set.
func pathFlag(f *flag.FlagSet, to *string, name, usage string) {
	f.Func(name, usage, func(path string) error {
		if path == "" {
			return errors.New("give a path, or leave the flag out")
		}
		*to = path
		return nil
	})
}

// trimPasted removes the white space, quotes and invisible characters that come with a pasted address.
func trimPasted(text string) string {
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.In(r, unicode.White_Space, unicode.Quotation_Mark, unicode.Cf) || strings.ContainsRune("`<>", r)
	})
}

// AddressFlag declares a flag for a host:port to listen on. Its default is the value that to holds now.
func AddressFlag(f *flag.FlagSet, to *string, name, usage string) {
	if *to != "" {
		usage += " (default " + *to + ")"
	}
	f.Func(name, "`host:port`: "+usage, func(text string) error {
		text = trimPasted(text)
		_, port, err := net.SplitHostPort(text)
		if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
			return errors.New("give host:port, such as 127.0.0.1:7777 or :7777")
		}
		*to = text
		return nil
	})
}
