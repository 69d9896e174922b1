package bloom

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/errs"
	"github.com/purlin/purlin/internal/lease"
	"github.com/purlin/purlin/internal/rediscall"
	"github.com/purlin/purlin/internal/secret"
	"github.com/purlin/purlin/internal/worker"
)

const (
	claimLife = 30 * time.Second // after a builder's death, the next can start this soon
	partLife  = 2 * claimLife    // and its parts go this soon
)

var errBuildLost = fmt.Errorf("bloom: %w: Redis lost the filter that was being built", purlin.ErrUnavailable)

var (
	//go:embed claim.lua
	claimSource string
	//go:embed renew.lua
	renewSource string
	//go:embed swap.lua
	swapSource string
	//go:embed forget.lua
	forgetSource string
	//go:embed create.lua
	createSource string
	//go:embed fill.lua
	fillSource string
	//go:embed extend.lua
	extendSource string
	//go:embed drop.lua
	dropSource string

	claimScript  = rediscall.NewScript(rediscall.Receipted, claimSource)
	renewScript  = rediscall.NewScript(rediscall.Repeatable, renewSource)
	swapScript   = rediscall.NewScript(rediscall.Repeatable, swapSource)
	forgetScript = rediscall.NewScript(rediscall.Repeatable, forgetSource)
	createScript = rediscall.NewScript(rediscall.Receipted, createSource)
	fillScript   = rediscall.NewScript(rediscall.Repeatable, fillSource)
	extendScript = rediscall.NewScript(rediscall.Repeatable, extendSource)
	dropScript   = rediscall.NewScript(rediscall.Repeatable, dropSource)
)

// Build makes a new filter of the Config's size from keys, and swaps it in. That
// is also how deleted keys leave, and how the capacity grows. It holds the whole
// filter in memory meanwhile.
//
// Build announces itself before it reads keys, and keeps what any process adds
// from then on. So keys must start its query when it is ranged over, not before.
// If Build fails, the old filter stays. While another runs, it gives [ErrBuilding].
func (f *Redis) Build(ctx context.Context, keys iter.Seq2[string, error]) (err error) {
	op := f.events.Begin("build")
	defer func() { op.End(ctx, "ok", err) }()
	if keys == nil {
		return errs.Invalid(block, "the source of keys is nil")
	}
	g := newGeneration(f.keys, secret.New(), f.shape, f.cfg.Hasher.Name())
	defer func() {
		if !errors.Is(err, ErrBuilding) {
			f.clearUp(ctx, g)
		}
	}()

	asked := time.Now()
	if err := f.claim(ctx, g); err != nil {
		return err
	}
	held, stop := lease.Keep(ctx, claimLife, asked, func(ctx context.Context) (bool, error) { return f.renew(ctx, g) })
	defer stop()
	err = f.build(held, g, keys)
	if err != nil && errors.Is(context.Cause(held), lease.ErrLost) {
		return errBuildLost
	}
	return err
}

func (f *Redis) claim(ctx context.Context, g *generation) error {
	keys := []string{f.keys.Shared("receipts"), f.keys.Shared("layout")}
	reply, err := f.redis.Do(ctx, claimScript.Call(keys, g.label, rediscall.Millis(claimLife)))
	if err != nil {
		return err
	}
	word, left := reply.Cut()
	if word != "ok" {
		return ErrBuilding
	}
	dead, err := f.generation(left.Text(), f.layout.Load())
	if err != nil || dead == nil {
		return err
	}
	return f.drop(ctx, dead)
}

func (f *Redis) renew(ctx context.Context, g *generation) (bool, error) {
	calls := append([]rediscall.Call{f.onLayout(renewScript, g, rediscall.Millis(claimLife))}, g.extend(partLife)...)
	replies, err := f.redis.DoAll(ctx, calls)
	return err == nil && replies[0].Int() == 1, err
}

func (f *Redis) build(ctx context.Context, g *generation, keys iter.Seq2[string, error]) error {
	before, err := f.retireOld(ctx)
	if err != nil {
		return err
	}
	claimed := time.Now()
	err = f.require(ctx, g.each(func(part int, key []string) rediscall.Call {
		return createScript.Call([]string{key[0] + ":receipts", key[0]}, rediscall.Int(g.partBytes(part)*8-1), rediscall.Millis(partLife))
	})...)
	if err != nil {
		return err
	}
	filter, err := f.read(ctx, keys)
	if err != nil {
		return err
	}
	for part, key := range g.parts {
		bits := filter[part*partBlocks*blockBytes:][:g.partBytes(part)]
		if err := f.require(ctx, fillScript.Call([]string{key, key + ":scratch"}, string(bits))); err != nil {
			return err
		}
	}
	if before.current == nil {
		// If the layout was lost, others may still be reading its orphaned parts.
		worker.Sleep(ctx, layoutLife-time.Since(claimed))
	}
	if err := f.require(ctx, g.extend(0)...); err != nil {
		return err
	}
	return f.require(ctx, f.onLayout(swapScript, g))
}

func (f *Redis) read(ctx context.Context, keys iter.Seq2[string, error]) ([]byte, error) {
	filter, done := make([]byte, f.shape.blocks*blockBytes), ctx.Done()
	for key, err := range keys {
		if err != nil {
			return nil, fmt.Errorf("bloom: reading the keys: %w", err)
		}
		if err := checkKeys(key); err != nil {
			return nil, err
		}
		select {
		case <-done:
			return nil, fmt.Errorf("bloom: %w", ctx.Err())
		default:
			f.shape.set(filter, f.cfg.Hasher.Sum64(key))
		}
	}
	return filter, nil
}

// clearUp deletes whichever generation a Build has left over, even if ctx has
// ended. Only Redis knows which that is, since a swap's reply can be lost.
func (f *Redis) clearUp(ctx context.Context, g *generation) {
	f.redis.Finish(ctx, func(background context.Context) {
		unused, err := f.redis.Do(background, f.onLayout(forgetScript, g, "next"))
		if err == nil && unused.Int() == 1 {
			err = f.drop(background, g)
		} else if err == nil {
			_, err = f.retireOld(background)
		}
		if err != nil {
			f.cfg.Logger.Warn("unused keys stay in Redis until they expire, or until the next build", "error", err)
		}
	})
}

// retireOld deletes the generation that has been replaced, and returns the
// layout that it found.
func (f *Redis) retireOld(ctx context.Context) (*layout, error) {
	l, err := f.refresh(ctx)
	if err != nil || l.old == nil {
		return l, err
	}
	if err := f.drop(ctx, l.old); err != nil {
		return nil, err
	}
	_, err = f.redis.Do(ctx, f.onLayout(forgetScript, l.old, "old"))
	return l, err
}

func (f *Redis) drop(ctx context.Context, g *generation) error {
	return f.require(ctx, g.each(func(_ int, key []string) rediscall.Call { return dropScript.Call(key) })...)
}

// require makes calls that answer 0 if what they need has been lost.
func (f *Redis) require(ctx context.Context, calls ...rediscall.Call) error {
	replies, err := f.redis.DoAll(ctx, calls)
	for _, reply := range replies {
		if reply.Int() == 0 {
			return errBuildLost
		}
	}
	return err
}

func (f *Redis) onLayout(script *rediscall.Script, g *generation, args ...string) rediscall.Call {
	return script.Call([]string{f.keys.Shared("layout")}, append([]string{g.label}, args...)...)
}

func (g *generation) extend(life time.Duration) []rediscall.Call {
	return g.each(func(_ int, key []string) rediscall.Call {
		return extendScript.Call(key, rediscall.Millis(life))
	})
}
