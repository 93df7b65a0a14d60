package main

import (
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

func FuzzAnswerQuery(f *testing.F) {
	for _, kind := range []dnsmessage.Type{dnsmessage.TypeA, dnsmessage.TypeAAAA, dnsmessage.TypeTXT} {
		question := dnsmessage.Question{Name: dnsmessage.MustNewName("Example.ORG."), Type: kind, Class: dnsmessage.ClassINET}
		query, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query []byte) {
		var known names
		packed := answerQuery(query, known.addressOf)
		if packed == nil {
			return
		}
		var reply dnsmessage.Message
		if err := reply.Unpack(packed); err != nil {
			t.Fatal(err)
		}
		question := reply.Questions[0]
		if (question.Type == dnsmessage.TypeA) != (len(reply.Answers) == 1) {
			t.Fatalf("%v got %v", question, reply.Answers)
		}
		for _, answer := range reply.Answers {
			addr := netip.AddrFrom4(answer.Body.(*dnsmessage.AResource).A)
			if !addr.IsLoopback() || known.at(addr)+"." != strings.ToLower(question.Name.String()) {
				t.Errorf("%v got %v, which stands for %q", question, addr, known.at(addr))
			}
		}
	})
}

func FuzzDecodeAddress(f *testing.F) {
	for _, text := range []string{"192.0.2.7:80", "[2001:db8::7]:443", "0.0.0.0:1", "[::ffff:127.0.0.1]:65535"} {
		_, raw := encodeAddress(netip.MustParseAddrPort(text))
		f.Add(raw)
		f.Add(raw[:7])
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if at := decodeAddress(raw); at.IsValid() {
			if _, again := encodeAddress(at); decodeAddress(again) != at || at.Addr().IsUnspecified() || at.Addr().Is4In6() {
				t.Errorf("%x is read as %v", raw, at)
			}
		}
	})
}

func TestParseSSH(t *testing.T) {
	for line, want := range map[string]protocol.GitCommand{
		"example.org run": {Address: protocol.Address{Host: "example.org", Port: 22}, Command: "run"},
		"-o SendEnv=GIT_PROTOCOL -4 -p 2222 a@b@::1 run it": {Address: protocol.Address{Host: "::1", Port: 2222}, User: "a@b", Command: "run it"},
		"-p 22": {}, "-p x example.org run": {}, "example.org": {}, "": {},
	} {
		got, err := parseSSH(strings.Fields(line))
		if (err != nil) != (want == protocol.GitCommand{}) || err == nil && got != want {
			t.Errorf("%q gives %+v, %v", line, got, err)
		}
	}
}
