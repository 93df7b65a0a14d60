package finder

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/halter/halter/plugins"
)

func everything(string) bool { return true }

func indexOf(namesAndDescriptions ...string) *Index {
	var entries []Entry
	for i := 0; i < len(namesAndDescriptions); i += 2 {
		name := namesAndDescriptions[i]
		entries = append(entries, Entry{plugins.Tool{Name: name, Description: namesAndDescriptions[i+1]}, strings.Replace(name, "-", "/", 1)})
	}
	return NewIndex(entries)
}

func TestSplit(t *testing.T) {
	for text, want := range map[string]string{
		"listPullRequests": "list pull requests", "HTTPServer_v2": "http server v2", "getURLs": "get urls", "a--b": "a b", "天气API": "天 气 api", "Ärger ÜBER": "ärger über",
	} {
		if got := strings.Join(split(text), " "); got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestTheBestMatchComesFirst(t *testing.T) {
	ix := indexOf(
		"git-listRepositories", "Show what an account owns.",
		"git-deleteBranch", "It cannot be undone.",
		"git-createBranch", "Start from a commit.",
		"chat-post", "Write a message, for example that a branch was deleted or created in a repository.",
		"sky-weatherforecast", "查询天气",
	)
	for query, want := range map[string]string{
		"deleting the branches": "git-deleteBranch", "remove a branch": "git-deleteBranch", "new branch": "git-createBranch", "my repos": "git-listRepositories",
		"forecast": "sky-weatherforecast", "今天的天气": "sky-weatherforecast", "chat/post": "chat-post",
	} {
		if found := ix.Search(query, 1, everything); len(found) != 1 || ix.entries[found[0]].Name != want {
			t.Errorf("%q finds %v, want %s", query, found, want)
		}
	}
	if found := ix.Search("branch", 1, func(id string) bool { return id == "chat/post" }); len(found) != 1 || found[0] != 3 {
		t.Errorf("hidden tools took the place of a visible one: %v", found)
	}
}

func TestAnAnswerIsShortAndAnExactNameGivesAllOfATool(t *testing.T) {
	var entries []Entry
	schema := fmt.Appendf(nil, `{"type":"object","description":%q}`, strings.Repeat("x", 5000))
	for i := range 50 {
		entries = append(entries, Entry{plugins.Tool{Name: fmt.Sprint("big-tool", i), Description: "Large.\nMore.", InputSchema: schema}, fmt.Sprint("big/tool", i)})
	}
	ix := NewIndex(entries)
	if text, err := ix.Answer([]byte(`{"query":"large","limit":50}`), everything); err != nil || len(text) > 16<<10 || !strings.Contains(text, `{"name":"big-tool49","description":"Large."}`) {
		t.Errorf("got %d bytes, %v", len(text), err)
	}
	if text, _ := ix.Answer([]byte(`{"query":"big-tool49"}`), everything); strings.Count(text, `"name"`) != 1 || !strings.Contains(text, string(schema)) {
		t.Errorf("got %.200s", text)
	}
}

func TestUnwrapRefusesWhatCouldBeReadTwoWays(t *testing.T) {
	for _, arguments := range []string{``, `[]`, `{}`, `{"name":"a","name":"b"}`, `{"name":"a","Name":"b"}`, `{"name":"a","id":1}`} {
		if name, _, err := Unwrap([]byte(arguments)); err == nil {
			t.Errorf("%s calls %q", arguments, name)
		}
	}
}

func FuzzAToolIsFoundByItsName(f *testing.F) {
	f.Add("a-getURLs", "Ärger \xff 天")
	f.Fuzz(func(t *testing.T, name, text string) {
		ix := indexOf("other", text, name, text)
		if found := ix.Search(name, 1, everything); len(found) != 1 || !ix.entries[found[0]].isNamed(name) {
			t.Errorf("%q finds %v", name, found)
		}
		if answer, err := ix.Answer([]byte(text), everything); err == nil && !json.Valid([]byte(answer)) {
			t.Errorf("the answer is %q", answer)
		}
	})
}
