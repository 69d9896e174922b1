package main

import (
	"context"
	"errors"
	"image/png"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	app "github.com/pquerna/otp/totp"

	"github.com/purlin/purlin/authcode"
	"github.com/purlin/purlin/authcode/totp"
)

func benchAuthcode(b *bench) {
	var inbox sync.Map
	codes := must(authcode.New(b.client(), "bench", authcode.Config{
		Secret: make([]byte, 32),
		Sender: authcode.SenderFunc(func(_ context.Context, m authcode.Message) error { inbox.Store(m.To, m.Code); return nil }),
	}))
	b.later(codes.Close)
	var users atomic.Int64
	newUser := func() string { return strconv.FormatInt(users.Add(1), 10) + "@example.com" }
	ours := func(int) {
		to := newUser()
		check(codes.Send(b.ctx, authcode.Request{To: to, Purpose: "sign-in"}))
		code, _ := inbox.LoadAndDelete(to)
		must(codes.Verify(b.ctx, to, "sign-in", code.(string)))
	}
	rdb := b.client()
	b.rates("send and verify", "SET and GETDEL, with no limits", func() (side, side) {
		return b.rate(callers, ours), b.rate(callers, func(int) {
			to := newUser()
			check(rdb.Set(b.ctx, to, "123456", 5*time.Minute).Err())
			expect(must(rdb.GetDel(b.ctx, to).Result()) == "123456", "the code was not stored")
		})
	})
	b.rates("send and verify, 640 goroutines", itself, func() (side, side) { return b.rate(10*callers, ours), b.rate(callers, ours) })
	b.serial("send, `Limits` and `ClearLimits`", func() func(int) {
		to := newUser()
		return func(int) {
			check(codes.Send(b.ctx, authcode.Request{To: to, Purpose: "sign-in"}))
			expect(must(codes.Limits(b.ctx, to)).SentInHour == 1, "the limits were not cleared")
			check(codes.ClearLimits(b.ctx, to))
		}
	})
}

// An account has one right code in 30 s, so the rows time wrong guesses. Both kinds open
// the seed, compute three codes and write once.
func benchTOTP(b *bench) {
	const accounts = 200
	second := must(totp.New(b.client(), "bench", totp.Config{Issuer: "Tea & Co", Secret: make([]byte, 32), LockAfter: 1_000_000}))
	b.later(second.Close)
	names, enrolments := numbered("user:", 10*accounts), make([]totp.Enrollment, 10*accounts)
	enroll := sync.OnceFunc(func() {
		spread(len(names), func(i int) { enrolments[i] = must(second.Enroll(names[i])) })
		check(second.Verify(b.ctx, names[0], enrolments[0].Sealed, must(app.GenerateCode(enrolments[0].Key, time.Now()))))
	})
	guesses := func(accounts int) side {
		enroll()
		return b.rate(callers, func(n int) {
			err := second.Verify(b.ctx, names[n%accounts], enrolments[n%accounts].Sealed, "00000x")
			expect(errors.Is(err, totp.ErrMismatch), "a wrong guess gave %v", err)
		})
	}
	rdb := b.client()
	b.rates("judge a wrong code, 200 accounts", "pquerna/otp and INCR, with a plain seed", func() (side, side) {
		return guesses(accounts), b.rate(callers, func(n int) {
			must(rdb.Incr(b.ctx, names[n%accounts]).Result())
			expect(!app.Validate("00000x", enrolments[n%accounts].Key), "a wrong guess was accepted")
		})
	})
	b.rates("judge a wrong code, 2,000 accounts", itself, func() (side, side) { return guesses(10 * accounts), guesses(accounts) })
	b.rateAlone("judge a wrong recovery code, 200 accounts", func() side {
		sets := make([]totp.Recovery, accounts)
		spread(accounts, func(i int) { sets[i] = must(second.NewRecovery(names[i])) })
		return b.rate(callers, func(n int) {
			_, err := second.Recover(b.ctx, names[n%accounts], sets[n%accounts].Sealed, "0000-0000-0000")
			expect(errors.Is(err, totp.ErrMismatch), "a wrong guess gave %v", err)
		})
	})
	b.serial("a wrong code, `Limits` and `ClearLimits`", func() func(int) {
		sealed := must(second.Enroll("cleared")).Sealed
		return func(int) {
			err := second.Verify(b.ctx, "cleared", sealed, "00000x")
			expect(errors.Is(err, totp.ErrMismatch) && must(second.Limits(b.ctx, "cleared")).WrongGuesses == 1, "the guesses were not cleared")
			check(second.ClearLimits(b.ctx, "cleared"))
		}
	})
	b.serial("`NewRecovery` and `Reseal`", func() func(int) {
		return func(int) {
			set := must(second.NewRecovery("resealed"))
			sealed := must(second.Reseal("resealed", set.Sealed))
			expect(len(set.Codes) > 0 && len(sealed) == len(set.Sealed) && sealed != set.Sealed, "the codes were not sealed again")
		}
	})
	b.rates("enrol, with the QR picture, one goroutine", "pquerna/otp and image/png", func() (side, side) {
		return b.rate(1, func(int) { must(second.Enroll("ann@example.com")) }), b.rate(1, func(int) {
			key := must(app.Generate(app.GenerateOpts{Issuer: "Tea & Co", AccountName: "ann@example.com"}))
			check(png.Encode(io.Discard, must(key.Image(285, 285))))
		})
	})
}
