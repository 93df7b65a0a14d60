package sdk

import (
	"fmt"

	"github.com/halter/halter/sdk/internal/codec"
	"github.com/halter/halter/sdk/internal/host"
)

// A Level says how much a log message matters.
type Level string

// The levels, from least to most severe.
const (
	LevelDebug   Level = "debug"
	LevelInfo    Level = "info"
	LevelWarning Level = "warning"
	LevelError   Level = "error"
)

// Logf writes to the host's log, which the operator reads.
func Logf(level Level, format string, args ...any) {
	host.Log(string(level), fmt.Sprintf(format, args...))
}

// NotifyLog sends a log message to the MCP client.
func NotifyLog(level Level, message string) {
	params := codec.AppendString([]byte(`{"level":`), string(level))
	host.NotifyLog(append(codec.AppendString(append(params, `,"data":`...), message), '}'))
}
