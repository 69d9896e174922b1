package purlin_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/authcode"
	"github.com/purlin/purlin/authcode/totp"
	"github.com/purlin/purlin/bloom"
	"github.com/purlin/purlin/cache"
	"github.com/purlin/purlin/cache/pages"
	"github.com/purlin/purlin/captcha"
	"github.com/purlin/purlin/console"
	"github.com/purlin/purlin/cron"
	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/flashsale"
	"github.com/purlin/purlin/hotsearch"
	"github.com/purlin/purlin/idempotency"
	"github.com/purlin/purlin/jwtauth"
	"github.com/purlin/purlin/jwtauth/sso"
	"github.com/purlin/purlin/liveconfig"
	"github.com/purlin/purlin/lock"
	"github.com/purlin/purlin/oauthlogin"
	"github.com/purlin/purlin/outbox"
	"github.com/purlin/purlin/passhash"
	"github.com/purlin/purlin/push"
	"github.com/purlin/purlin/ratelimit"
	"github.com/purlin/purlin/resilience"
	"github.com/purlin/purlin/saga"
	"github.com/purlin/purlin/sensitive"
	"github.com/purlin/purlin/sensitive/redislist"
)

var errorsByStatus = map[int][]error{
	http.StatusBadRequest: {
		purlin.ErrInvalid, authcode.ErrInvalid, bloom.ErrInvalid, cache.ErrInvalid, pages.ErrInvalid, captcha.ErrInvalid, console.ErrInvalid, cron.ErrInvalid, liveconfig.ErrInvalid, saga.ErrInvalid,
		delayqueue.ErrInvalid, flashsale.ErrInvalid, hotsearch.ErrInvalid, idempotency.ErrInvalid, jwtauth.ErrArgument,
		sso.ErrInvalid, lock.ErrInvalid, outbox.ErrInvalid, passhash.ErrInvalid, push.ErrInvalid, ratelimit.ErrInvalid,
		resilience.ErrInvalid, sensitive.ErrInvalid, redislist.ErrInvalid, sensitive.ErrInvalidList, ratelimit.ErrTooLarge,
		idempotency.ErrNoScope, idempotency.ErrKeyMissing, idempotency.ErrKeyInvalid, idempotency.ErrBody, totp.ErrInvalid,
		oauthlogin.ErrInvalid, oauthlogin.ErrState, oauthlogin.ErrRejected,
	},
	http.StatusUnauthorized: {
		jwtauth.ErrRefused, jwtauth.ErrInvalid, jwtauth.ErrExpired, jwtauth.ErrRevoked, jwtauth.ErrReplaced,
		jwtauth.ErrNoToken, passhash.ErrMismatch,
	},
	http.StatusForbidden: {flashsale.ErrBadPass, jwtauth.ErrCrossOrigin, jwtauth.ErrNoRole, oauthlogin.ErrDenied, oauthlogin.ErrLink},
	http.StatusNotFound: {
		cache.ErrNotFound, cron.ErrNotFound, delayqueue.ErrNotFound, delayqueue.ErrNotPending, flashsale.ErrUnknownSale,
		flashsale.ErrUnknownReservation, liveconfig.ErrNotFound, outbox.ErrNotFound, redislist.ErrNoList, saga.ErrNotFound,
		oauthlogin.ErrUnknownProvider,
	},
	http.StatusConflict: {
		saga.ErrNotStuck, liveconfig.ErrConflict, bloom.ErrBuilding, flashsale.ErrSoldOut, flashsale.ErrBuyerLimit, flashsale.ErrNotOpen, flashsale.ErrPending,
		hotsearch.ErrTooManyHidden, idempotency.ErrInProgress, idempotency.ErrTokenUsed, lock.ErrHeld, lock.ErrLost,
		oauthlogin.ErrReplayed,
	},
	http.StatusGone: {idempotency.ErrNotStored},
	http.StatusUnprocessableEntity: {
		authcode.ErrMismatch, authcode.ErrNoCode, authcode.ErrRecipient, captcha.ErrMismatch, captcha.ErrNoChallenge,
		idempotency.ErrMismatch, idempotency.ErrTokenInvalid, totp.ErrMismatch, totp.ErrUsed,
	},
	http.StatusTooManyRequests:     {&authcode.LimitError{RetryAfter: time.Second}, &ratelimit.LimitError{}, cron.ErrTooManyTriggers, &totp.LimitError{}},
	http.StatusInternalServerError: {io.ErrShortWrite, cache.ErrStale, idempotency.ErrOutcomeUnknown, passhash.ErrBadHash, totp.ErrBadSealed},
	http.StatusServiceUnavailable: {
		cache.ErrOverloaded, purlin.ErrUnavailable, purlin.ErrClosed, context.Canceled, context.DeadlineExceeded, bloom.ErrNotBuilt,
		passhash.ErrBusy, push.ErrFull, resilience.ErrOpen, resilience.ErrFull, oauthlogin.ErrProviderDown,
	},
	http.StatusBadGateway: {oauthlogin.ErrBadAnswer},
}

func TestStatusKnowsEveryBlocksErrorsAndKeepsTheirTextToItself(t *testing.T) {
	for want, all := range errorsByStatus {
		for _, err := range all {
			wrapped := fmt.Errorf("a private detail: %w", err)
			for _, status := range []func(error) (int, string){
				purlin.Status, idempotency.Status, jwtauth.Status, push.Status, ratelimit.Status, resilience.Status,
			} {
				got, detail := status(wrapped)
				assert.Equal(t, want, got, err)
				assert.Regexp(t, `^[A-Z].*\.$`, detail, err)
				assert.NotContains(t, detail, "private", err)
			}
		}
	}
}

func TestEveryExportedErrorHasItsStatusTested(t *testing.T) {
	tested, err := os.ReadFile("status_test.go")
	require.NoError(t, err)
	declared := regexp.MustCompile(`(?m)^(?:var |\t)(Err[A-Z]\w*)(?: error)? += `)
	pkg := regexp.MustCompile(`(?m)^package (\w+)`)
	for path, text := range sources(t, ".go") {
		if strings.Contains(filepath.ToSlash(path), "/internal/") {
			continue
		}
		for _, match := range declared.FindAllStringSubmatch(text, -1) {
			name := pkg.FindStringSubmatch(text)[1] + "." + match[1]
			assert.True(t, regexp.MustCompile(name+`\b`).Match(tested), name)
		}
	}
}
