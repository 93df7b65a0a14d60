package openapi_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
)

func (h *home) replies(status int, body string, headers ...string) {
	h.answers(func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

func TestALinkToTheNextPageBecomesArguments(t *testing.T) {
	h := shop(t)
	h.replies(200, "[1]", "Link", `<https://x.example/?page=9>; rel="last", <https://evil.example/other?owner=a+b&page=2&after=Y3%3D%3D>; rel="next"`)
	result := h.call("shop-items_list", `{"owner":"a b"}`)
	next := `{"owner":"a b","page":2,"_more":"after=Y3%3D%3D"}`
	is(t, result.Text(), "[1]\n[There is a next page. For it, call again with "+next+"]")
	has(t, string(result.Meta), next)
	h.received()
	sent := h.sends("shop-items_list", next)
	is(t, sent.Host+sent.RequestURI, "eu.shop.example/v2/items?page=2&owner=a%20b&after=Y3%3D%3D")
	h.replies(200, "[1]", "Link", `<?ids=1&ids=2>; rel="prev next"`)
	has(t, h.call("shop-items_list", `{}`).Text(), `{"ids":[1,2]}`)
	h.replies(200, "[1]", "Link", `</v2/items/page/2>; rel=next`)
	has(t, h.call("shop-items_list", `{}`).Text(), "/v2/items/page/2, which this tool cannot ask for")
}

func TestALongReplyComesInPartsThatJoinUp(t *testing.T) {
	h := shop(t)
	whole := "x" + strings.Repeat("€uro ", 20_000)
	h.replies(200, whole, "Content-Type", "application/json")
	var joined strings.Builder
	for arguments := `{}`; arguments != ""; {
		result := h.call("shop-items_list", arguments)
		joined.WriteString(result.Content[0].Text)
		if arguments = ""; len(result.Content) > 1 {
			arguments = "{" + regexp.MustCompile(`"_more": "#\d+"`).FindString(result.Content[1].Text) + "}"
		}
	}
	if sent := h.received(); joined.String() != whole || len(sent) != 3 {
		t.Errorf("%d requests gave %d of %d bytes", len(sent), joined.Len(), len(whole))
	}
	has(t, h.call("shop-createItem", `{"name":"a"}`).Content[1].Text, "do not repeat it")
}

func TestRepliesOfEachKind(t *testing.T) {
	h := shop(t)
	h.replies(200, "caf\xe9", "Content-Type", "text/plain; charset=ISO-8859-1")
	is(t, h.call("shop-items_list", `{}`).Text(), "café")
	h.replies(200, "+a\n-b", "Content-Type", "application/vnd.shop.diff")
	is(t, h.call("shop-items_list", `{}`).Text(), "+a\n-b")
	h.replies(201, "", "Location", "/v2/items/7")
	is(t, h.call("shop-createItem", `{"name":"a"}`).Text(), "The API answered 201 Created.\nlocation: /v2/items/7")
	h.replies(422, `{"error":"taken"}`)
	if result := h.call("shop-createItem", `{"name":"a"}`); !result.IsError || result.Text() != "The API answered 422 Unprocessable Entity.\n"+`{"error":"taken"}` {
		t.Errorf("a failure gave %q", result.Text())
	}
	h.replies(302, "", "Location", "https://elsewhere.example/")
	has(t, h.call("shop-items_list", `{}`).Text(), "halter grant shop --host elsewhere.example")
	h.replies(301, "", "Location", "/v3/items")
	has(t, h.call("shop-createItem", `{"name":"a"}`).Text(), "301 Moved Permanently, and points to /v3/items. The request was not sent there")
	h.replies(200, "\x89PNG\x00\xff", "Content-Type", "image/png")
	if part := h.call("shop-getPhoto", `{}`).Content[0]; part.Type != "image" || string(part.Data) != "\x89PNG\x00\xff" {
		t.Errorf("an image gave %+v", part)
	}
	h.replies(200, "PK\x00\xff", "Content-Type", "application/zip")
	has(t, string(h.call("shop-getPhoto", `{}`).Content[0].Resource), `"mimeType":"application/zip"`, `"blob":"UEsA/w=="`)
}

func TestALargeFileIsSaved(t *testing.T) {
	h := shop(t)
	file := strings.Repeat("\x00\xff", 3<<20)
	h.replies(200, file, "Content-Type", "image/png")
	has(t, h.call("shop-getPhoto", `{}`).Text(), "larger than the limit of 4 MiB", "_save_to")
	h.received()
	h.refuses("shop-getPhoto", `{"_save_to":"/workspace/big.png"}`, "halter grant shop --files")
	_, _, err := h.installer.Grant(t.Context(), install.Grantee{Plugin: "shop"}, plugins.Capabilities{Files: []plugins.Files{{Path: "/workspace", Access: plugins.Write}}})
	testenv.Must(t, err)
	h.refuses("shop-getPhoto", `{"_save_to":"/workspace/../tmp/big.png"}`, "give a path in /workspace")
	h.sends("shop-getPhoto", `{"_save_to":"big.png"}`)
	h.refuses("shop-getPhoto", `{"_save_to":"/workspace/big.png"}`, "already exists")
	if saved, err := os.ReadFile(filepath.Join(h.workspace, "big.png")); string(saved) != file {
		t.Errorf("%d of %d bytes were saved: %v", len(saved), len(file), err)
	}
}

func TestARateLimitIsWaitedOutIfItIsShort(t *testing.T) {
	h := shop(t)
	var tries atomic.Int32
	h.answers(func(w http.ResponseWriter, _ *http.Request) {
		if tries.Add(1) < 3 {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	if result, sent := h.call("shop-createItem", `{"name":"a"}`), h.received(); result.IsError || len(sent) != 3 || sent[2].body != `{"name":"a"}` {
		t.Errorf("%d requests gave: %s", len(sent), result.Text())
	}
	for wait, requests := range map[string]int{"3600": 1, "0": 4} {
		h.replies(429, "slow down", "Retry-After", wait)
		result := h.call("shop-items_list", `{}`)
		is(t, fmt.Sprint(result.IsError, len(h.received()), " ", result.Text()), fmt.Sprintf("true %d The API answered 429 Too Many Requests. It asks to wait %s seconds.\nslow down", requests, wait))
	}
}
