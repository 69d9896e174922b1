-- Decides several requests, in order, and queues those that win.
--
-- KEYS   as in sale.lua
-- ARGV   the channel, the sale's id, the number of calls, and for each its id, its
--        buyer's field, its quantity, its record and its buyer's digest
-- Reply  a letter for each call: (n)ew, (r)epeat, (u)nknown sale, (c)losed, over the
--        (l)imit, too (f)ew left, or (s)old out. Then, if there is a repeat, each
--        call's record.
local calls, fields = tonumber(ARGV[3]), {}
for i = 1, calls do
  fields[i], fields[calls + i] = 'r' .. ARGV[5 * i - 1], ARGV[5 * i]
end

local answer = once(function()
  if state() ~= 'open' then
    return string.rep('u', calls)
  end
  local now, shut = int(now_ms()), closed()
  local s = redis.call('HMGET', sale, 'left', 'per_buyer', 'frozen')
  local left, limit = tonumber(s[1]), tonumber(s[2])
  if s[3] and tonumber(s[3]) > now_ms() then
    left = 0
  end

  local stored = redis.call('HMGET', book, unpack(fields))
  local letters, fresh, entries, queued, digests, taken = {}, {}, {}, {}, {}, 0
  for i = 1, calls do
    local reservation, buyer, quantity = fields[i], fields[calls + i], tonumber(ARGV[5 * i + 1])
    local known = fresh[buyer] or stored[calls + i]
    local held = (known or 0) + quantity
    if stored[i] or fresh[reservation] then
      letters[i] = 'r'
    elseif shut then
      letters[i] = 'c'
    elseif held > limit then
      letters[i] = 'l'
    elseif taken + quantity > left then
      letters[i] = taken < left and 'f' or 's'
    else
      local n = #queued
      letters[i], taken = 'n', taken + quantity
      fresh[reservation], fresh[buyer] = true, held
      entries[2 * n + 1], entries[2 * n + 2] = reservation, ARGV[5 * i + 2]
      entries[2 * n + 3], entries[2 * n + 4] = buyer, known and int(held) or ARGV[5 * i + 1]
      queued[n + 1], queued[n + 2] = now, ARGV[5 * i - 1]
      if not known then
        digests[#digests + 1] = ARGV[5 * i + 3]
      end
    end
  end
  if taken == 0 then
    return table.concat(letters)
  end
  redis.call('HINCRBY', sale, 'left', int(-taken))
  redis.call('HSET', book, unpack(entries))
  redis.call('ZADD', queue, unpack(queued))
  redis.call('APPEND', winners, table.concat(digests))
  redis.pcall('PUBLISH', ARGV[1], ARGV[2]) -- if that is forbidden, the slow poll finds them
  return table.concat(letters), 0
end)
return {answer, string.find(answer, 'r', 1, true) and redis.call('HMGET', book, unpack(fields, 1, calls))}
