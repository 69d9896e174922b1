package liveconfig

import (
	"context"
	"fmt"
	"slices"

	"github.com/purlin/purlin/internal/exactjson"
)

// Update applies change to the value, and stores the result if it is valid. change is called
// again whenever another update was first, so it must have no other effect. Its error is
// returned as it is, and nothing is stored.
func (v *Value[T]) Update(ctx context.Context, change func(*T) error) error {
	if change == nil {
		return pkg.Invalid("Update needs a function")
	}
	return v.store(ctx, "update", func(versions []Version, damaged error) ([]byte, error) {
		if damaged != nil {
			return nil, damaged
		}
		return v.apply(versions[0].JSON, change)
	})
}

// apply changes a stored value, and keeps the fields of it that T does not have.
func (v *Value[T]) apply(stored []byte, change func(*T) error) ([]byte, error) {
	value, err := v.decode(stored)
	if err != nil {
		return nil, fmt.Errorf("%s: this process cannot read the stored value, and so cannot change it: %w", pkg, err)
	}
	known, _ := encode(&value) // if that fails, the next does unless change has mended it
	if err := change(&value); err != nil {
		return nil, err
	}
	changed, err := encode(&value)
	if err != nil {
		return nil, err
	}
	return exactjson.Preserve(stored, known, changed), nil
}

// Revert stores the value of an earlier version again, as a new version. Version 0 is the Default.
func (v *Value[T]) Revert(ctx context.Context, number int64) error {
	return v.store(ctx, "revert", func(versions []Version, _ error) ([]byte, error) {
		if number == 0 {
			return v.defaults, nil
		}
		i := slices.IndexFunc(versions, func(version Version) bool { return version.Number == number })
		if i < 0 {
			return nil, ErrNotFound
		}
		return versions[i].JSON, nil
	})
}

// store makes a new version of what next returns.
func (v *Value[T]) store(ctx context.Context, what string, next func(versions []Version, damaged error) ([]byte, error)) error {
	who, _ := ctx.Value(byKey{}).(string)
	if err := pkg.CheckID("author", who); err != nil {
		return err
	}
	op := v.base.Begin(what)
	var refusal error
	err := v.shared.Edit(ctx, func() (over, content string, err error) {
		stored, err := v.shared.Read(ctx)
		if err != nil {
			return "", "", err
		}
		doc, damaged := parseDocument(&stored)
		versions := doc.withDefault(v.defaults)
		var data []byte
		if data, refusal = next(versions, damaged); refusal == nil {
			_, refusal = v.check(data)
		}
		if refusal != nil {
			return "", "", refusal
		}
		content, err = doc.with(Version{Number: versions[0].Number + 1, By: who, JSON: data})
		return stored.Version, content, err
	})
	if refusal != nil {
		op.End(ctx, "refused", nil)
	} else {
		op.End(ctx, "ok", err)
	}
	return err
}
