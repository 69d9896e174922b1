package ratelimit

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purlin/purlin/internal/redisx"
)

const (
	maxListed = 100_000 // bans in the index
	banPage   = 500
)

// These are the Data of changes in the change log. That of a Ban is its length in microseconds.
const (
	unbanChange  = "0"
	resetChange  = "reset"
	refundChange = "refund" // only ends the refusals in memory, and so is never made again
)

// Ban refuses the key for d from now, in place of any ban that it has. Like Unban and Reset,
// it takes effect even if ctx has ended, and after an error it is retried in the background.
func (l *Redis) Ban(ctx context.Context, key string, d time.Duration) error {
	if err := checkBan(key, d); err != nil {
		return err
	}
	return l.change(ctx, "ban", redisx.Change{Key: key, Data: redisx.Int(max(d.Microseconds(), 1))})
}

// Unban ends the key's ban, and leaves its usage. While that is spent the key is refused, but
// [Config.BanFor] does not ban it again until one of its calls has passed.
func (l *Redis) Unban(ctx context.Context, key string) error {
	return l.change(ctx, "unban", redisx.Change{Key: key, Data: unbanChange})
}

// Reset forgets the key's usage under every rule, and its ban.
func (l *Redis) Reset(ctx context.Context, key string) error {
	return l.change(ctx, "reset", redisx.Change{Key: key, Data: resetChange})
}

// Bans lists up to n banned keys, from the one whose ban ends last. It knows of
// the 100,000 that end last.
func (l *Redis) Bans(ctx context.Context, n int) ([]Ban, error) {
	found := map[string]time.Duration{} // a key can move to another page meanwhile
	// Pages start small, and grow if they hold bans that have been lifted.
	for from, size := 0, min(n, banPage); len(found) < n; from, size = from+size, min(2*size, banPage) {
		page, err := l.calls.Do(ctx, listBansScript.Call(l.banIndex(), redisx.Int(from), redisx.Int(from+size-1)))
		if err != nil {
			return nil, err
		}
		now, keys := page.At(0).Int(), page.At(1)
		reads := make([]redisx.Call, keys.Len())
		for i := range reads {
			_, own := l.keysOf(keys.At(i).Text(), nil)
			reads[i] = redisx.Read("GET", own[0])
		}
		states, err := l.calls.DoAll(ctx, reads)
		if err != nil {
			return nil, err
		}
		for i, state := range states {
			if left := banEnd(state.Text()) - now; left > 0 {
				found[keys.At(i).Text()] = time.Duration(left) * time.Microsecond
			}
		}
		if keys.Len() < size {
			break
		}
	}
	return longestBans(found, n), nil
}

// banEnd reads a key's state, and gives 0 if it has no ban.
func banEnd(state string) int64 {
	_, entry, _ := strings.Cut(state, ";ban 0 ")
	word, _, _ := strings.Cut(entry, " ")
	end, _ := strconv.ParseInt(word, 10, 64)
	return end
}

func longestBans(left map[string]time.Duration, n int) []Ban {
	bans := make([]Ban, 0, len(left))
	for key, d := range left {
		bans = append(bans, Ban{Key: key, Left: d})
	}
	slices.SortFunc(bans, func(a, b Ban) int { return cmp.Or(cmp.Compare(b.Left, a.Left), cmp.Compare(a.Key, b.Key)) })
	return bans[:min(max(n, 0), len(bans))]
}

func (l *Redis) change(ctx context.Context, name string, c redisx.Change) error {
	if err := checkKey(c.Key); err != nil {
		return err
	}
	op := l.base.Begin(name)
	err := l.log.Write(ctx, func(ctx context.Context, calls *redisx.Caller) ([]redisx.Change, error) {
		made, err := l.replay(ctx, calls, []redisx.Change{c})
		if err != nil {
			return []redisx.Change{c}, err
		}
		return made, nil
	})
	op.End(ctx, "ok", err)
	return err
}

// replay makes changes to bans, and returns those that no later change has overtaken.
func (l *Redis) replay(ctx context.Context, calls *redisx.Caller, changes []redisx.Change) (made []redisx.Change, err error) {
	var listings, writes []redisx.Call
	var written []redisx.Change
	for _, c := range changes {
		if c.Data == refundChange {
			made = append(made, c)
			continue
		}
		written = append(written, c)
		dedup, own := l.keysOf(c.Key, nil)
		script := banScript
		if c.Data == resetChange {
			script = resetScript
		} else if d := banLength(c); d > 0 {
			listings = append(listings, l.listing(c.Key, d))
		}
		writes = append(writes, script.Call([]string{dedup[0], own[0], redisx.SubKey(own[0], "ban")}, redisx.Int(c.At), redisx.Millis(redisx.LogLife), c.Data))
	}
	// A ban is listed first, so that none stands where an operator cannot see it.
	if _, err := calls.DoAll(ctx, listings); err != nil {
		return nil, err
	}
	replies, err := calls.DoAll(ctx, writes)
	for i, reply := range replies {
		if c := written[i]; reply.Int() != 0 {
			made = append(made, redisx.Change{Key: c.Key, Data: c.Data, At: reply.Int()})
		}
	}
	return made, err
}

// announceBan lists and journals a ban that a refusal has begun. The ban stands either way.
func (l *Redis) announceBan(ctx context.Context, key string, d time.Duration, began int64) {
	err := l.log.Write(ctx, func(ctx context.Context, calls *redisx.Caller) ([]redisx.Change, error) {
		_, err := calls.Do(ctx, l.listing(key, d))
		return []redisx.Change{{Key: key, Data: redisx.Int(d.Microseconds()), At: began}}, err
	})
	if err != nil {
		l.base.Note(ctx, "ban", "unlisted", err)
	}
}

func banLength(c redisx.Change) time.Duration {
	microseconds, _ := strconv.ParseInt(c.Data, 10, 64)
	return time.Duration(microseconds) * time.Microsecond
}

func (l *Redis) listing(key string, d time.Duration) redisx.Call {
	return noteBanScript.Call(l.banIndex(), key, redisx.Millis(d), redisx.Int(maxListed))
}
