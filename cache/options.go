package cache

import (
	"context"
	"time"

	"github.com/purlin/purlin/cache/internal/entryopts"
)

// Tag gives tags to what the loader with this context is loading, so that
// [Cache.InvalidateTags] forgets it. A handler behind package pages can call it too, and
// elsewhere it does nothing. In GetMany's loader, every key of the load gets the tags.
//
// A tag is any bytes. What has over 5,000 tags, or 250,000 counted over all the keys of
// a load, is returned but not stored.
func Tag(ctx context.Context, tags ...string) {
	entryopts.Set(ctx, func(o *entryopts.Options) {
		if o.Tags == nil {
			o.Tags = map[string]struct{}{}
		}
		for i := 0; i < len(tags) && len(o.Tags) <= maxTags; i++ {
			o.Tags[tagID(tags[i])] = struct{}{}
		}
	})
}

// SetTTL gives the value that is being loaded its own TTL, in place of the Config's TTL or
// NotFoundTTL. Call it with a loader's context, as you would [Tag]. A value with a TTL under
// a millisecond is not stored.
func SetTTL(ctx context.Context, ttl time.Duration) {
	entryopts.Set(ctx, func(o *entryopts.Options) { o.TTL = &ttl })
}
