package cli

import (
	"context"
	"net/http"

	"github.com/halter/halter/runtime"
)

func (s *remote) Approvals(ctx context.Context) ([]runtime.Approval, error) {
	var list struct{ Approvals []runtime.Approval }
	err := s.send(ctx, http.MethodGet, "approvals", nil, &list)
	return append([]runtime.Approval{}, list.Approvals...), err
}

func (s *remote) Decide(ctx context.Context, id string, allow bool) (*runtime.Approval, error) {
	verb, decided := "deny", &runtime.Approval{}
	if allow {
		verb = "allow"
	}
	return decided, s.send(ctx, http.MethodPost, "approvals/"+id+"/"+verb, nil, decided)
}
