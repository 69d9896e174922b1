-- Gives back a reservation's units and its buyer's allowance.
--
-- KEYS   as in sale.lua
-- ARGV   its id
-- Reply  "ok" or "unknown"
return once(function()
  if state() ~= 'open' then
    return 'unknown'
  end
  local record = redis.call('HGET', book, ARGV[1])
  if not record or string.sub(record, 1, 1) == 'R' then
    return 'ok'
  end
  release(ARGV[1], record, '', true)
  return 'ok', 0
end)
