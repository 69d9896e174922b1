-- Takes a step in building a sale.
--
-- KEYS   as in sale.lua
-- ARGV   the builder, its new lease (0 gives up), the state to leave the sale in,
--        and for each reservation that was sold, its id and record
-- Reply  "ok", or "lost" if the sale is no longer this builder's
return once(function()
  if state() ~= 'building' or redis.call('HGET', sale, 'builder') ~= ARGV[1] then
    return 'lost'
  end
  for i = 4, #ARGV, 2 do
    adopt(ARGV[i], ARGV[i + 1])
  end
  redis.call('HSET', sale, 'lease', int(now_ms() + ARGV[2]), 'state', ARGV[3], 'claimed', redis.call('LLEN', line))
  return 'ok', 0
end)
