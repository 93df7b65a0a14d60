package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/scripted"
)

func picture(width int) Part {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, width, 1)))
	return Part{Type: Image, MIMEType: "image/png", Data: data.Bytes()}
}

func TestAnUntidyHistoryIsAccepted(t *testing.T) {
	oddID := "functions.Read:0"
	history := func() []Message {
		return []Message{
			user(text(" ")),
			assistant(Part{Type: Opaque, MIMEType: anthropicName, Data: []byte(`{"type":"redacted_thinking","data":"s"}`)}, text("\n"), call(oddID, "Read", "")),
			user(result(oddID, text("first"))),
			assistant(), user(text("well?")), assistant(text("One")), assistant(text("more."), call(oddID, "a b", "{"), call(strings.Repeat("x", 99), "Read", "{}")),
			user(result(strings.Repeat("x", 99)), result(oddID, text(""), text("second"))),
			assistant(Part{Type: Opaque, MIMEType: "other", Data: []byte("{}")}), user(),
		}
	}
	each(t, func(t *testing.T, provider string) {
		c, seen := script(t, provider, scripted.Answer{})
		request := Request{System: " ", Tools: readTool, Messages: history()}
		ask(t, c, request)
		equal(t, request.Messages, history())
		got := seen.last().Messages
		equal(t, len(got), 5)
		equal(t, got[3].Text, "One\n\nmore.")
		equal(t, got[3].Calls[0].Arguments, `{"malformed_arguments":"{"}`)
		equal(t, got[4].Results, []scripted.Result{{ID: got[3].Calls[1].ID, Text: "(no output)"}, {ID: got[3].Calls[0].ID, Text: "second"}})

		// The cache depends on a message staying as it was sent.
		ask(t, c, Request{Tools: readTool, Messages: history()[:5]})
		equal(t, seen.last().Messages, got[:3])

		ask(t, c, Request{Messages: history(), NoCalls: true})
		equal(t, seen.last().Messages[2], scripted.Message{Role: User, Text: "[result of a call]\n\nfirst\n\nwell?"})
	})
}

func TestToolsThatTheAPIsRefuse(t *testing.T) {
	tools := []Tool{{Name: "a.b"}, {Name: "a/b", Schema: []byte(`true`)}, {Name: strings.Repeat("long", 30), Schema: []byte(`{"anyOf":[{}]}`)}}
	each(t, func(t *testing.T, provider string) {
		c, _ := script(t, provider, scripted.Answer{Calls: []scripted.Call{{ID: "a", Name: fitName("a/b"), Arguments: "{}"}}})
		equal(t, plain(ask(t, c, Request{Tools: tools, Messages: hello.Messages}).Parts), []Part{call("a", "a/b", "{}")})
	})
	equal(t, string(fitSchema(tools[2].Schema)), `{"properties":{},"type":"object"}`)
}

func TestImages(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		c, seen := script(t, provider, scripted.Answer{})
		mislabelled := picture(1)
		mislabelled.MIMEType = "image/jpeg"
		ask(t, c, Request{Tools: readTool, Messages: []Message{
			user(mislabelled), assistant(call("a", "Read", "{}"), call("b", "Read", "{}")), user(result("a", picture(1)), result("b", text("two"))),
		}})
		got := seen.last().Messages
		equal(t, []int{got[0].Images, got[2].Images + got[2].Results[0].Images}, []int{1, 1})

		for want, data := range map[string][]byte{
			"only PNG":   []byte("<svg/>"),
			"damaged":    picture(1).Data[:12],
			"8001 by 1":  picture(8001).Data,
			"KiB, and t": append(picture(1).Data, make([]byte, 16<<20)...),
		} {
			ask(t, c, Request{Messages: []Message{user(Part{Type: Image, MIMEType: "image/png", Data: data})}})
			if m := seen.last().Messages[0]; m.Images > 0 || !strings.Contains(m.Text, want) {
				t.Errorf("got %+v, want %q", m, want)
			}
		}

		var many Request
		for n, want := 1, map[int]int{20: 20, 21: 10, 25: 14}; n <= 25; n++ {
			if many.Messages = append(many.Messages, user(picture(1))); want[n] > 0 {
				ask(t, c, many)
				equal(t, seen.last().Messages[0].Images, want[n])
			}
		}
	})
}

func TestCacheBreakpointsMove(t *testing.T) {
	c, seen := serve(t, anthropicName, events(saying(anthropicName, "hi")...))
	request := Request{System: "Be brief.", Tools: readTool, Messages: []Message{user(text("hello"))}}
	for _, want := range []string{"[0]", "[0 2]", "[2 4]", "[4 6]"} {
		ask(t, c, request)
		var body struct{ Messages []json.RawMessage }
		if err := json.Unmarshal([]byte(seen.last()), &body); err != nil {
			t.Fatal(err)
		}
		var marked []int
		for i, m := range body.Messages {
			if bytes.Contains(m, []byte("cache_control")) {
				marked = append(marked, i)
			}
		}
		equal(t, fmt.Sprint(marked), want)
		equal(t, strings.Count(seen.last(), "cache_control"), len(marked)+2)
		request.Messages = append(request.Messages, assistant(text("hi")), user(text("again")))
	}
}

func FuzzHistory(f *testing.F) {
	f.Add("call_1", "call_1", "Read", `{"a":"\ud800"}`, "text", []byte("GIF89a"))
	f.Add("", "a.b", "", "{\"\xff\":1}", "\u00a0", picture(1).Data)
	var clients []*client
	for _, provider := range providers {
		server := scripted.NewModel(func(scripted.Conversation) scripted.Answer { return scripted.Answer{} })
		f.Cleanup(server.Close)
		clients = append(clients, connect(f, provider, server.URL(provider)))
	}
	f.Fuzz(func(t *testing.T, first, second, name, arguments, said string, data []byte) {
		for _, c := range clients {
			ask(t, c, Request{System: said, Tools: []Tool{{Name: name, Description: said, Schema: []byte(arguments)}}, Messages: []Message{
				user(text(said)), assistant(text(said), call(first, name, arguments)), user(result(first, text(said))),
				assistant(call(second, name, said)), user(result(second, Part{Type: Image, Data: data})), assistant(text(said)),
			}})
		}
	})
}
