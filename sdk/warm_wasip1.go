package sdk

import (
	"encoding/json"
	"fmt"
	"time"
)

// warm does once what every call would otherwise do again, because halter takes its snapshot of
// memory afterwards. It runs none of the plugin's code and calls no host function.
//
//go:wasmexport halter_warm
func warm() int32 {
	growStack(24)

	// The codec is ready when a tool is added. It leaves these types to encoding/json.
	var value any
	_ = json.Unmarshal([]byte(`{"a":[1.5,"b",true,null]}`), &value)
	for _, v := range []any{&value, new([]byte), new(json.RawMessage), new(time.Time), 0, []string{}, map[string]string{}} {
		_, _ = json.Marshal(v)
	}
	_ = fmt.Sprintf("%d", 0)

	// The first object of a size class costs a new span. Classes with pointers are separate.
	for size := 8; size <= 1024; size += max(8, size/16&^7) {
		warmBytes, warmPointers = make([]byte, size), make([]*byte, size/8)
	}
	return 0
}

var (
	warmBytes    []byte
	warmPointers []*byte
)

//go:noinline
func growStack(kibibytes int) byte {
	var frame [1024]byte
	if kibibytes > 0 {
		frame[kibibytes] = growStack(kibibytes - 1)
	}
	return frame[kibibytes/2]
}
