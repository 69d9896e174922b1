-- Invalidates tags. Run again, however late, it costs at most a few loads.
--
-- KEYS   as in tags.lua; for each call, the tag's version
-- ARGV   the least life of the recent invalidations in ms, the number of calls; each call's id
-- Reply  the time in µs
local MAX_RECENT = 20000

allow_when_full(KEYS[1])
local at, members = int(math.max(latest() + 1, now_us())), {}
for i = 1, #KEYS - 1 do
  members[2 * i - 1], members[2 * i] = at, ARGV[2 + i]
end
redis.call('ZADD', KEYS[1], unpack(members))
local excess = redis.call('ZCARD', KEYS[1]) - MAX_RECENT
if excess > 0 then
  local start = redis.call('ZRANGE', KEYS[1], excess, excess, 'WITHSCORES')[2]
  redis.call('ZREMRANGEBYRANK', KEYS[1], 1, excess)
  redis.call('ZADD', KEYS[1], start, '')
end
keep(KEYS[1], ARGV[1] + 0)
redis.call('DEL', unpack(KEYS, 2))
return now_us()
