package flashsale

import (
	_ "embed"

	"github.com/purlin/purlin/internal/rediscall"
)

var (
	//go:embed sale.lua
	saleSource string
	//go:embed begin.lua
	beginSource string
	//go:embed build.lua
	buildSource string
	//go:embed reserve.lua
	reserveSource string
	//go:embed snapshot.lua
	snapshotSource string
	//go:embed claim.lua
	claimSource string
	//go:embed settle.lua
	settleSource string
	//go:embed release.lua
	releaseSource string
	//go:embed adjust.lua
	adjustSource string
	//go:embed look.lua
	lookSource string
	//go:embed pass.lua
	passSource string
	//go:embed enlist.lua
	enlistSource string

	beginScript    = rediscall.NewScript(rediscall.Receipted, saleSource, beginSource)
	buildScript    = rediscall.NewScript(rediscall.Receipted, saleSource, buildSource)
	reserveScript  = rediscall.NewScript(rediscall.Receipted, saleSource, reserveSource)
	snapshotScript = rediscall.NewScript(rediscall.Repeatable, saleSource, snapshotSource)
	claimScript    = rediscall.NewScript(rediscall.Receipted, saleSource, claimSource)
	settleScript   = rediscall.NewScript(rediscall.Receipted, saleSource, settleSource)
	releaseScript  = rediscall.NewScript(rediscall.Receipted, saleSource, releaseSource)
	adjustScript   = rediscall.NewScript(rediscall.Receipted, saleSource, adjustSource)
	lookScript     = rediscall.NewScript(rediscall.Repeatable, saleSource, lookSource)
	passScript     = rediscall.NewScript(rediscall.Receipted, saleSource, passSource)
	enlistScript   = rediscall.NewScript(rediscall.Repeatable, enlistSource)
)
