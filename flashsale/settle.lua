-- Records what the order writer made of several reservations. An order stands
-- whoever wrote it, even if Redis has since lost its reservation. Any other verdict
-- counts only from the latest claim.
--
-- KEYS   as in sale.lua
-- ARGV   the number of calls, and for each its id, its claim's deadline, the verdict
--        ("confirmed", "rejected", "discarded" or "retry"), and its record or else
--        the reason
-- Reply  "ok"
local FIRST_WAIT, LONGEST_WAIT = 100, 30000

return once(function()
  if not state() then
    return 'ok' -- the next Prepare reads the orders
  end
  for i = 2, #ARGV, 4 do
    local id, verdict = ARGV[i], ARGV[i + 2]
    local record, due = redis.call('HGET', book, id), redis.call('ZSCORE', claims, id)
    if verdict == 'confirmed' and not record then
      match(-adopt(id, ARGV[i + 3]))
    elseif verdict == 'confirmed' and pending(record) then
      close(id, record, 'C')
    elseif due and tonumber(due) == tonumber(ARGV[i + 1]) then
      if verdict == 'retry' then
        local failures = math.min(redis.call('HINCRBY', book, '!' .. id, 1), 20)
        redis.call('ZADD', claims, int(now_ms() + math.min(FIRST_WAIT * 2 ^ (failures - 1), LONGEST_WAIT)), id)
      else
        release(id, record, ARGV[i + 3], verdict == 'rejected')
      end
    end
  end
  return 'ok', 0
end)
