package main

import (
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"github.com/purlin/purlin/captcha"
)

// A wrong answer is judged as a right one is, and uses up its question too.
func benchCaptcha(b *bench) {
	captchas, rdb := must(captcha.New(b.client(), "bench", captcha.Config{})), b.client()
	b.later(captchas.Close)
	answer := func(id string) {
		err := captchas.Verify(b.ctx, "sign-in", id, "")
		expect(errors.Is(err, captcha.ErrMismatch), "a wrong answer gave %v", err)
	}
	puzzle := func(int) { answer(must(captchas.IssuePuzzle(b.ctx, "sign-in")).ID) }
	b.rates("issue and verify a puzzle", "SET and GETDEL", func() (side, side) {
		return b.rate(callers, puzzle), b.rate(callers, func(int) {
			id := rand.Text()
			check(rdb.Set(b.ctx, id, "42", 2*time.Minute).Err())
			expect(must(rdb.GetDel(b.ctx, id).Result()) == "42", "the answer was not stored")
		})
	})
	b.rates("issue and verify a puzzle, 640 goroutines", itself, func() (side, side) { return b.rate(10*callers, puzzle), b.rate(callers, puzzle) })
	b.serial("`ServeScript`", func() func(int) {
		return func(int) { b.page(http.HandlerFunc(captcha.ServeScript), "/", "function") }
	})
	if work := "issue and verify a picture"; b.wants(work) {
		b.report(row{work: work, unit: perSecond, ours: b.alone(b.rate(callers, func(int) {
			challenge := must(captchas.Issue(b.ctx, "sign-in"))
			expect(challenge.DataURL() != "", "the challenge has no picture")
			answer(challenge.ID)
		}))})
	}
}
