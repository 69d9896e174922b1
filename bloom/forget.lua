-- Takes a generation out of one field of the layout, if it is still there.
--
-- KEYS   the layout
-- ARGV   the generation, "next" or "old"
-- Reply  1 if the layout now names it nowhere, or 0
if redis.call('HGET', KEYS[1], ARGV[2]) == ARGV[1] then
  redis.call('HDEL', KEYS[1], ARGV[2])
  if ARGV[2] == 'next' then
    redis.call('HDEL', KEYS[1], 'ends')
  end
end
local layout = redis.call('HMGET', KEYS[1], 'current', 'old')
return (layout[1] == ARGV[1] or layout[2] == ARGV[1]) and 0 or 1
