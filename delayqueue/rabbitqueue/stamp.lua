-- Gives out an id's next stamp. A repeat only wastes one.
--
-- KEYS[1]  the id's hash: last (stamp), floor, and only (the stamp, while there has been just one)
-- ARGV[1]  how long it must live, in ms
-- Reply    the stamp, and 1 if there were others before it
--
-- Stamps follow the clock, so they go on rising after the hash is lost.
local last = tonumber(redis.call('HGET', KEYS[1], 'last'))
local stamp = int(math.max(now_us(), (last or 0) + 1))
redis.call('HSET', KEYS[1], 'last', stamp, 'only', last and '' or stamp)
keep(KEYS[1], tonumber(ARGV[1]))
return {stamp, last and 1 or 0}
