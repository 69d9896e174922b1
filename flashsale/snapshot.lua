-- Lets a process refuse from memory. Until that ends no unit is sold, even one that
-- comes back, so no winner can be missing from the snapshot. Run again, it only
-- makes such a unit wait a little longer.
--
-- KEYS   as in sale.lua
-- ARGV   the snapshot's life, the most bytes of winners, and the builder and length of
--        the winners that the process has
-- Reply  {} unless sold out; or {its life, the builder, the offset of the winners that
--        follow, those winners}
if state() ~= 'open' or closed() then
  return {}
end
local s = redis.call('HMGET', sale, 'left', 'finish', 'builder')
local size = redis.call('STRLEN', winners)
if tonumber(s[1]) > 0 or size > tonumber(ARGV[2]) then
  return {}
end
local life = math.min(tonumber(ARGV[1]), s[2] - now_ms())
local from = s[3] == ARGV[3] and tonumber(ARGV[4]) <= size and tonumber(ARGV[4]) or 0
redis.call('HSET', sale, 'frozen', int(now_ms() + life))
return {life, s[3], from, from < size and redis.call('GETRANGE', winners, int(from), -1) or ''}
