package protocol

import (
	"context"
	"encoding/json"
)

type parked struct{}

func (r *request) roundTrip(ctx context.Context, enter entry) (json.RawMessage, error) {
	result, _, err := enter(ctx, r, nil)
	return result, err
}
