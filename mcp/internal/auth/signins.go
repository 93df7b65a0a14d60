package auth

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
)

// A Ticket is what a browser holds instead of a bearer token. It is random, so it cannot be used as a token and
// reveals nothing about the token.
type Ticket string

// SignIns store what signed-in browsers have proved in the database, where every replica finds it. Each proof is
// encrypted with a key derived from its ticket, so the database alone is not enough to sign in.
type SignIns struct {
	DB       *store.DB
	Identify Identify
	OIDC     *OIDC
}

// A signIn has either a Bearer or what an issuer has Vouched for. Once it has ended, it has neither.
type signIn struct {
	Format  int       `json:"format"`
	Bearer  string    `json:"bearer"`
	Vouched *vouched  `json:"vouched,omitempty"`
	Expires time.Time `json:"expires"`
}

const signInFormat = 1

// NewTicket returns a random ticket.
func NewTicket() Ticket { return Ticket(rand.Text()) }

func (t Ticket) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(t))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// CSRFToken is what a form sends to show that it came from a page made for this ticket.
func (t Ticket) CSRFToken() string { return fmt.Sprintf("%x", t.derive("proof")) }

// signInPrefix separates sign-ins from the harness's saved sessions, whose names start with a bracket.
const signInPrefix = "console "

func (t Ticket) name() string { return fmt.Sprintf("%s%x", signInPrefix, t.derive("name")) }

func (t Ticket) seal() cipher.AEAD {
	block, _ := aes.NewCipher(t.derive("seal")) // neither call fails for a key of 32 bytes
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

// NameFor returns a name for a text that only a holder of the ticket can compute.
func (t Ticket) NameFor(text string) string { return fmt.Sprintf("%.16x", t.derive("name of "+text)) }

// Seal encrypts a value's JSON, so that only a holder of the ticket can read it.
func (t Ticket) Seal(value any) ([]byte, error) {
	plain, err := json.Marshal(value)
	return t.seal().Seal(nil, nil, plain, nil), err
}

// Open reverses [Ticket.Seal], and reports whether it could.
func (t Ticket) Open(sealed []byte, into any) bool {
	plain, err := t.seal().Open(nil, nil, sealed, nil)
	return err == nil && json.Unmarshal(plain, into) == nil
}

// A Proof shows who a person is. It comes from [Token] or from [OIDC.FinishSignIn].
type Proof struct {
	bearer  string
	vouched *vouched
}

// Token returns the proof of a bearer token, which has not been checked.
func Token(bearer string) Proof { return Proof{bearer: bearer} }

// Admit records whom a proof names as the caller of a request, like [Identify.Admit].
func (s SignIns) Admit(c echo.Context, p Proof) error {
	if p.vouched != nil {
		return Identify(func(context.Context, string) (Caller, error) { return s.OIDC.callerOf(p.vouched) }).Admit(c, "")
	}
	return s.Identify.Admit(c, p.bearer)
}

// Begin returns a ticket for a proof that has been admitted. It also removes expired sign-ins, because an old
// ticket could still decrypt its token from a copy of the database.
func (s SignIns) Begin(ctx context.Context, p Proof) (Ticket, error) {
	if err := s.DB.ForgetSessions(ctx, signInPrefix, time.Now().Add(-config.MaxSignIn)); err != nil {
		return "", err
	}
	t := NewTicket()
	return t, s.save(ctx, t, signIn{signInFormat, p.bearer, p.vouched, time.Now().Add(config.MaxSignIn)})
}

// End invalidates a ticket, including every copy of it.
func (s SignIns) End(ctx context.Context, t Ticket) error {
	return s.save(ctx, t, signIn{Format: signInFormat})
}

func (s SignIns) save(ctx context.Context, t Ticket, in signIn) error {
	sealed, err := t.Seal(in)
	if err != nil {
		return err
	}
	return s.DB.SaveSession(ctx, t.name(), sealed)
}

// Proof returns a ticket's proof, or nil if the ticket is not valid. The proof may have expired or been revoked.
func (s SignIns) Proof(ctx context.Context, t Ticket) (*Proof, error) {
	sealed, err := s.DB.Session(ctx, t.name())
	if in := (signIn{}); t.Open(sealed, &in) && in.Format == signInFormat && time.Now().Before(in.Expires) {
		return &Proof{in.Bearer, in.Vouched}, nil
	}
	return nil, err
}
