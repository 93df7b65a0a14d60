package main

import (
	"testing"

	"github.com/halter/halter/sdk/sdktest"
)

func TestCount(t *testing.T) {
	got := sdktest.NewHost(t).Call("count", `{"text": "one two\nthree"}`)
	if got.Text != `{"words":3,"lines":2,"bytes":13}` {
		t.Errorf("got %+v", got)
	}
}
