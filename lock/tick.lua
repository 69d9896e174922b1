-- Claims a tick of a schedule. With no arguments, it only reads the clock.
--
-- KEYS[1]  "<when the next tick is due> <the token that claimed the last>"
-- ARGV     the tick, and the one after it, in µs; the token
-- Reply    {Redis's time in µs, 1 if the tick is this token's or else 0}
local tick, following, token = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3]
if not tick or now_us() < tick or now_us() >= following then
  return {now_us(), 0}
end
local due, owner = string.match(redis.call('GET', KEYS[1]) or '0 ', '^(%d+) (.*)')
if owner ~= token and tick < due + 0 then
  return {now_us(), 0}
end
-- The extra minute covers a clock that is set back.
redis.call('SET', KEYS[1], ARGV[2] .. ' ' .. token, 'PX', int(math.floor((following - now_us()) / 1000) + 60000))
return {now_us(), 1}
