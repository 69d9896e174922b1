-- Lets a process refuse from memory. Until that ends no unit is sold, even one that
-- comes back, so no winner can be missing from the snapshot. Run again, it only
-- makes such a unit wait a little longer.
--
-- KEYS   as in sale.lua
-- ARGV   the snapshot's life, the longest line to allow one for, and the mark and
--        length of the line that the process has
-- Reply  {} unless sold out; or {the life, or 0 if there is more of the line to fetch;
--        the mark; the index of the ids that follow; those ids}
local PAGE = 5000

if state() ~= 'open' or closed() then
  return {}
end
local s = redis.call('HMGET', sale, 'left', 'finish')
local length = redis.call('LLEN', line)
if tonumber(s[1]) > 0 or length > tonumber(ARGV[2]) then
  return {}
end
-- After a failover the line can grow to its old length with other ids. Whatever loses
-- an id also loses the mark, which was written after it.
local life, from = 0, redis.call('HGET', book, '#' .. ARGV[4]) == ARGV[3] and tonumber(ARGV[4]) or 0
local field = '#' .. int(math.min(from + PAGE, length))
redis.call('HSETNX', book, field, int(now_us()))
if from + PAGE >= length then
  life = math.min(tonumber(ARGV[1]), s[2] - now_ms())
  redis.call('HSET', sale, 'frozen', int(now_ms() + life))
end
return {life, redis.call('HGET', book, field), from, redis.call('LRANGE', line, int(from), int(from + PAGE - 1))}
