package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

// FuzzEncode compares the encoder with the standard library's.
func FuzzEncode(f *testing.F) {
	f.Add("a < b\u2028\x00\"é\\", ` { "a" : [1e2, "\ud800"] } `, picture(1).Data)
	f.Add("\xff, and then more than eight bytes", `{"a":1}{"b":2}`, []byte(`{"reasoning":"because"}`))
	f.Add("", strings.Repeat(`{"a":`, 20_000)+"1"+strings.Repeat("}", 20_000), []byte("{"))
	f.Fuzz(func(t *testing.T, said, raw string, data []byte) {
		for _, p := range []provider{anthropic{}, chat{}, responses{}} {
			sent, body, err := encode(p, "small", Request{System: said, Tools: []Tool{{said, said, []byte(raw)}}, Messages: []Message{
				user(text(said)), assistant(Part{Type: Opaque, MIMEType: p.dialect().name, Data: data}, call(said, said, raw), Part{Type: Call, ID: raw, Extra: data}),
				user(result(said, text(said), Part{Type: Image, Data: data})),
			}}, 0)
			testenv.Must(t, err)
			standard, err := json.Marshal(p.request("small", sent, 0))
			testenv.Must(t, err)
			equal(t, tokensOf(body), tokensOf(standard))
		}
	})
}

// tokensOf returns the tokens of a JSON text, followed by the error that ended them.
func tokensOf(text []byte) (all []any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return append(all, err)
		}
		all = append(all, token)
	}
}

// BenchmarkEncode encodes a conversation of 300 turns, in each of which the model writes a file. That is
// about the median request of the long run in BenchmarkRunTurn.
func BenchmarkEncode(b *testing.B) {
	r := Request{System: "Be brief.", MaxTokens: 8192, Messages: []Message{user(text("Write files."))}}
	for i := range 8 {
		schema := `{"type":"object","properties":{"path":{"type":"string","description":"` + strings.Repeat("Some words. ", 50) + `"}}}`
		r.Tools = append(r.Tools, Tool{Name: fmt.Sprint("Tool", i), Description: strings.Repeat("Some words. ", 40), Schema: []byte(schema)})
	}
	for i := range 300 {
		id, arguments := fmt.Sprintf("call_%026d", i), fmt.Sprintf(`{"file_path":"%d.txt","content":"%s"}`, i, strings.Repeat("Some words. ", 30))
		r.Messages = append(r.Messages, assistant(text("I will write the next file."), call(id, "Write", arguments)), user(result(id, text("Wrote the file."))))
	}
	for _, p := range []provider{anthropic{}, chat{}, responses{}} {
		b.Run(p.dialect().name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, body, err := encode(p, "small", r, 0)
				if err != nil {
					b.Fatal(err)
				}
				b.SetBytes(int64(len(body)))
			}
		})
	}
}
