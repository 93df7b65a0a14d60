package console

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/format/lazyregexp"
)

// An argument is one value of a call, as a person reads it. Kind says how to take Value, so that no text can pass for a number or a list.
type argument struct{ Name, Kind, Value string }

const (
	// maxArguments and maxDepth limit how far a call is taken apart. Beyond them it is shown as JSON.
	maxArguments = 50
	maxDepth     = 4
)

var plainKey = lazyregexp.New(`^[\w-]+$`)

// argumentsIn takes a call's JSON apart, so that a script shows as its lines. It leaves nothing out.
func argumentsIn(data json.RawMessage) (all []argument) {
	if !json.Valid(data) {
		return []argument{{Kind: "not JSON", Value: string(data)}}
	}
	if root := gjson.ParseBytes(data); root.IsObject() {
		if all = addMembers(nil, "", root, 1); len(all) <= maxArguments {
			return all
		}
	}
	return []argument{{Kind: "JSON", Value: indented(data)}}
}

func addMembers(all []argument, path string, container gjson.Result, depth int) []argument {
	container.ForEach(func(key, value gjson.Result) bool {
		name := path + "." + key.Str
		if container.IsArray() {
			name = fmt.Sprintf("%s[%d]", path, key.Int())
		} else if !plainKey.MatchString(key.Str) {
			name = path + "." + strconv.Quote(key.Str)
		}
		if name = strings.TrimPrefix(name, "."); value.Type == gjson.JSON && depth < maxDepth && strings.Contains(value.Raw, `\n`) {
			all = addMembers(all, name, value, depth+1)
		} else {
			all = append(all, argumentOf(name, value))
		}
		return len(all) <= maxArguments
	})
	return all
}

func argumentOf(name string, value gjson.Result) argument {
	text := value.Str
	switch lines := int64(strings.Count(strings.TrimRight(text, "\n"), "\n") + 1); {
	case value.Type != gjson.String:
		return argument{name, "JSON", indented(json.RawMessage(value.Raw))}
	case lines > 1 && strings.HasSuffix(text, "\n"):
		return argument{name, "text of " + count(lines, "line") + ", ending with a line break", text}
	case lines > 1:
		return argument{name, "text of " + count(lines, "line"), text}
	case text == "" || text != strings.TrimSpace(text): // It needs quotes to show where it ends.
		return argument{name, "JSON", indented(json.RawMessage(value.Raw))}
	}
	return argument{name, "text", text}
}
