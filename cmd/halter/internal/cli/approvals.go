package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

// A decider lists and decides approvals. It acts as the home's operator, or as a token's user here or on a server.
type decider interface {
	Approvals(ctx context.Context) ([]runtime.Approval, error)
	Decide(ctx context.Context, id string, allow bool) (*runtime.Approval, error)
}

func (a *app) approvals() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "Decide on calls that wait for a person",
		Long: `Decide on calls that wait for a person. You act as this home's operator, or with HALTER_TOKEN set
as that token's user, with its roles. --server needs HALTER_TOKEN.`,
		Example: `  halter approvals list
  HALTER_TOKEN=... halter approvals allow k3v7q2m5xa4d --server https://halter.example.com`,
	}
	serverFlag(cmd)
	cmd.AddCommand(a.approvalsList(), a.approvalsDecide("allow", "Let a call through, once"), a.approvalsDecide("deny", "Deny a call, or take back an allow that is not used yet"))
	return cmd
}

func (a *app) withDecider(run action[decider]) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if server, err := a.remote(cmd); err != nil {
			return err
		} else if server != nil {
			return run(cmd.Context(), server, args)
		}
		if bearer() == "" {
			return a.withHarness(func(ctx context.Context, h *runtime.Harness, args []string) error { return run(ctx, h, args) })(cmd, args)
		}
		var caller runtime.SessionOptions
		if err := a.withStore(func(ctx context.Context, db *store.DB, _ []string) (err error) {
			caller, err = bearerOf(ctx, db)
			return err
		})(cmd, args); err != nil {
			return err
		}
		return a.withSession(&caller, func(ctx context.Context, s *runtime.Session, args []string) error { return run(ctx, s, args) })(cmd, args)
	}
}

func bearerOf(ctx context.Context, db *store.DB) (runtime.SessionOptions, error) {
	token, err := db.Token(ctx, bearer())
	switch {
	case err != nil:
		return runtime.SessionOptions{}, err
	case token == nil:
		return runtime.SessionOptions{}, hint.With(errors.New("HALTER_TOKEN is not a token of this home, or was revoked"), "name its server with --server URL, or unset it to act as the operator")
	case token.Expired():
		return runtime.SessionOptions{}, hint.With(fmt.Errorf("HALTER_TOKEN expired at %s", showExpiry(*token)), "%s", renewal(*token))
	}
	return runtime.SessionOptions{Tenant: token.Tenant, User: token.User, Roles: token.Roles, Credential: token.Credential()}, nil
}

func (a *app) approvalsList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the approvals, with their exact arguments", Example: `  halter approvals list`, Args: arguments(0, 0)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withDecider(func(ctx context.Context, d decider, _ []string) error {
		all, err := d.Approvals(ctx)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(all)
		case len(all) == 0:
			tell("No call waits for approval.")
		}
		for i, approval := range all {
			if i > 0 {
				say("")
			}
			showApproval(approval)
		}
		return nil
	})
	return cmd
}

func (a *app) approvalsDecide(verb, short string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " ID", Short: short, Example: "  halter approvals " + verb + " k3v7q2m5xa4d", Args: arguments(1, 1)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withDecider(func(ctx context.Context, d decider, args []string) error {
		if config.CheckIdentity(args[0]) != nil {
			return hint.With(fmt.Errorf("%.40q is not the id of an approval", args[0]), "see those that wait: halter approvals list")
		}
		before, err := d.Approvals(ctx)
		if err != nil {
			return err
		}
		decided, err := d.Decide(ctx, args[0], verb == "allow")
		if err != nil {
			return err
		}
		for _, was := range before {
			if was.ID == decided.ID && was.State == store.Refused && decided.State == store.Allowed {
				tell("warning: %s had denied this call, and you have overturned that", was.DecidedBy)
			}
		}
		if *asJSON {
			return printJSON(decided)
		}
		showApproval(*decided)
		return nil
	})
	return cmd
}

// showApproval prints everything that a person needs in order to decide an approval.
func showApproval(a runtime.Approval) {
	sayFields(a.ID, a.State, [][2]string{
		{"tool", a.Tool}, {"host", a.Host}, {"user", a.User + " in " + a.Tenant}, {"workspace", a.Workspace},
		{"run", a.Run}, {"task", summary(a.Task)}, {"rule", a.Rule + ": " + a.Kind},
		{"decided by", a.DecidedBy}, {"expires", a.Expires.Local().Format(time.DateTime)}, {"arguments", plainjson.Sorted(a.Arguments)},
	})
}
