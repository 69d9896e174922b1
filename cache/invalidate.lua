-- Forgets an entry and ends its lease, and sets or lifts an update's mark. Run
-- again, however late, it costs at most a few loads.
--
-- KEYS   the entry, the epoch, the guard (see keys.go)
-- ARGV   the channel, the notice, the replica lag in ms, the mark's field (or ""),
--        the mark's life in ms (0 lifts it)
-- Reply  1
local lag, mark, life = tonumber(ARGV[3]), ARGV[4], tonumber(ARGV[5])
redis.call('DEL', KEYS[1])
redis.call('HDEL', KEYS[3], 'lease', 'ends', 'awaited')
if life > 0 then
  redis.call('HSET', KEYS[3], mark, int(now_ms() + life))
elseif mark ~= '' then
  redis.call('HDEL', KEYS[3], mark)
end
if lag > 0 then
  -- A write can commit at any time while its mark stands, so the lag follows the
  -- last mark.
  local last, fields = now_ms(), redis.call('HGETALL', KEYS[3])
  for i = 1, #fields, 2 do
    if string.sub(fields[i], 1, 1) == 'm' then
      last = math.max(last, tonumber(fields[i + 1]))
    end
  end
  redis.call('HSET', KEYS[3], 'lag', int(last + lag))
end
if life + lag > 0 then
  keep(KEYS[3], life + lag)
end
redis.call('PUBLISH', ARGV[1], ARGV[2])
return 1
