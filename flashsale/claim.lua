-- Hands out pending reservations, each until a deadline.
--
-- KEYS   as in sale.lua
-- ARGV   how many, the length of the claim, and the retention
-- Reply  {ms until there may be more, or -1 if none is pending, or -2 if none can be;
--        the deadline; the records}
local answer = once(function()
  if state() ~= 'open' then
    return ''
  end
  local ids = redis.call('ZRANGEBYSCORE', queue, '-inf', int(now_ms()), 'LIMIT', 0, ARGV[1])
  if #ids == 0 then
    return ''
  end
  local deadline = int(now_ms() + ARGV[2])
  for _, id in ipairs(ids) do
    redis.call('ZADD', queue, deadline, id)
  end
  keep_sale(tonumber(ARGV[3])) -- for as long as any is pending
  return deadline .. ' ' .. table.concat(ids, ' '), 0
end)
if state() ~= 'open' then
  return {-1}
end

local reply = {-1}
for word in string.gmatch(answer, '%x+') do
  reply[#reply + 1] = #reply == 1 and word or redis.call('HGET', book, 'r' .. word) or ''
end
local first = redis.call('ZRANGE', queue, 0, 0, 'WITHSCORES')
if first[1] ~= 'kept' then
  reply[1] = math.max(first[2] - now_ms(), 0)
elseif now_ms() >= tonumber(redis.call('HGET', sale, 'finish')) then
  reply[1] = -2
end
return reply
