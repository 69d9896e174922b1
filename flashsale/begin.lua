-- Begins to build a sale, unless it is there or is being built.
--
-- KEYS   as in sale.lua
-- ARGV   the builder, its lease, "1" if it knows what has been sold, the stock, the
--        limit for a buyer, the start, the finish, the retention, and "1" to build
--        anew one that is there
-- Reply  "there", "pending" (so the database is not the whole truth), "busy",
--        "started" (too late not to know) or "yours"
return once(function()
  local now, was = now_ms(), state()
  if was == 'open' then
    if ARGV[9] ~= '1' then
      return 'there'
    elseif redis.call('ZCARD', claims) > 1 or redis.call('LLEN', line) > tonumber(redis.call('HGET', sale, 'claimed')) then
      return 'pending'
    end
  elseif was and tonumber(redis.call('HGET', sale, 'lease')) > now then
    return 'busy'
  end
  if ARGV[3] ~= '1' and now >= tonumber(ARGV[6]) then
    return 'started'
  end
  redis.call('HSET', sale, 'state', 'building', 'builder', ARGV[1], 'lease', int(now + ARGV[2]),
    'left', ARGV[4], 'unmatched', 0, 'claimed', 1, 'per_buyer', ARGV[5], 'start', ARGV[6], 'finish', ARGV[7])
  redis.call('UNLINK', book, claims, line)
  redis.call('HSET', book, 'kept', 1)
  redis.call('ZADD', claims, '+inf', 'kept')
  redis.call('RPUSH', line, 'kept')
  keep_sale(math.max(ARGV[7] - now, 0) + ARGV[8])
  return 'yours', 0
end)
