package redisqueue

import (
	_ "embed"

	"github.com/purlin/purlin/internal/rediscall"
)

var (
	//go:embed queue.lua
	queueSource string
	//go:embed schedule.lua
	scheduleSource string
	//go:embed cancel.lua
	cancelSource string
	//go:embed exchange.lua
	exchangeSource string
	//go:embed stats.lua
	statsSource string
	//go:embed list.lua
	listSource string
	//go:embed remove.lua
	removeSource string

	scheduleScript = rediscall.NewScript(rediscall.Receipted, queueSource, scheduleSource)
	cancelScript   = rediscall.NewScript(rediscall.Receipted, queueSource, cancelSource)
	exchangeScript = rediscall.NewScript(rediscall.Repeatable, queueSource, exchangeSource)
	statsScript    = rediscall.NewScript(rediscall.Repeatable, queueSource, statsSource)
	listScript     = rediscall.NewScript(rediscall.Repeatable, queueSource, listSource)
	removeScript   = rediscall.NewScript(rediscall.Receipted, queueSource, removeSource)
)
