package launcher

import (
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/hint"
)

// A grammar lists a program's flags, with spaces between them.
type grammar struct {
	// switches take no value. They change nothing that halter could carry over.
	switches string
	valued   string
	// othersAreValued is set if every flag that is not listed takes a value. Otherwise such a flag is an error, because
	// its value could be mistaken for the package.
	othersAreValued bool
}

type flag struct{ name, value string }

func lists(list, name string) bool { return slices.Contains(strings.Fields(list), name) }

// read returns the flags with values that come before the first other word, and the words from there on.
func (g grammar) read(args []string) (flags []flag, rest []string, err error) {
	args = slices.Clone(args)
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		word := args[0]
		if args = args[1:]; word == "--" {
			break
		}
		name, value, hasValue := strings.Cut(word, "=")
		if len(name) > 2 && name[1] != '-' { // as in -it and -eNAME=VALUE
			if name = word[:2]; lists(g.switches, name) {
				args = slices.Insert(args, 0, "-"+word[2:])
				continue
			}
			value, hasValue = word[2:], true
		}
		switch {
		case lists(g.switches, name):
			continue
		case hasValue:
		case !lists(g.valued, name) && !g.othersAreValued:
			return nil, nil, hint.With(fmt.Errorf("halter does not know the flag %s", shown(name)), "take it out of the file, and import again")
		case len(args) == 0:
			return nil, nil, fmt.Errorf("the flag %s has no value", shown(name))
		default:
			value, args = args[0], args[1:]
		}
		flags = append(flags, flag{name, value})
	}
	return flags, args, nil
}
