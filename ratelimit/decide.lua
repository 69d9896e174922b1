-- What take.lua and peek.lua share. Times are in microseconds.
--
-- KEYS[1]   the key's hash: "ban" is when its ban ends, and each rule's usage is
--           in a field named by its kind and period:
--             t<period>  "<tokens used> <time> <part of a token, in 1/period>"
--             f<period>  "<used> <start of the window> 0"
--             s<period>  "<total ever logged> <time of the last call> 0"
-- KEYS[2..] a list for each sliding window, of "<time> <total before the call>"
-- ARGV      cost, length of a ban (or 0), then five for each rule: field, kind,
--           period, limit, rate

-- first_entry returns the index of the first entry of a log whose time or total
-- (part 1 or 2) is at least bound, and that entry's time and total.
local function first_entry(log, from, part, bound)
  local low, high, probe = from, nil, from
  local time, total
  repeat
    local t, n = string.match(redis.call('LINDEX', log, probe) or '', '(%d+) (%d+)')
    t, n = tonumber(t), tonumber(n)
    if not t or (part == 1 and t or n) >= bound then
      high, time, total = probe, t, n
    else
      low = probe + 1
    end
    -- It is nearly always near the start, so gallop before bisecting.
    probe = high and math.floor((low + high) / 2) or 2 * low - from
  until low == high
  return low, time, total
end

-- decide lets up to calls calls pass, in order. With 0 it writes nothing. It
-- returns "<passed> <ban left> <1 if the ban is new>", followed for each rule by
-- "<room before these calls> <wait of one more call> <time until reset>"; and
-- how many ms the hash must live, if it was written.
local function decide(calls, last_rule)
  local key, now, cost = KEYS[1], now_us(), ARGV[1] + 0
  local ban = math.max((redis.call('HGET', key, 'ban') or 0) - now, 0)
  local passed = ban > 0 and 0 or calls

  local rules, logs = {}, 1
  for i = 3, last_rule, 5 do
    local kind, period = ARGV[i + 1], ARGV[i + 2] + 0
    local used, at, part, log, head, total = 0, now, 0, nil, 0, 0
    local stored = redis.call('HGET', key, ARGV[i])
    if stored then
      used, at, part = string.match(stored, '(%d+) (%d+) (%d+)')
      used, at, part = used + 0, at + 0, part + 0
    end
    if kind == 't' then
      part = part + math.max(now - at, 0) * ARGV[i + 4]
      local refill = math.floor(part / period)
      used, at, part = used - refill, now, math.max(part - refill * period, 0)
      if used <= 0 then
        used, part = 0, 0
      end
    elseif kind == 'f' then
      if now >= at + period then
        used, at = 0, now
      end
    else
      logs = logs + 1
      log, total, used = KEYS[logs], used, 0
      if stored then
        local _, oldest
        head, _, oldest = first_entry(log, 0, 1, now - period + 1)
        used = total - (oldest or total)
      end
    end
    passed = math.min(passed, math.max(math.floor((ARGV[i + 3] - used) / cost), 0))
    rules[#rules + 1] = {used, at, part, log, head, total}
  end

  local life, new_ban = nil, 0
  if passed < calls and ban == 0 and ARGV[2] ~= '0' then
    ban, new_ban = ARGV[2] + 0, 1
    life = ban
    redis.call('HSET', key, 'ban', int(now + ban))
  end

  local answer = string.format('%d %d %d', passed, ban, new_ban)
  for n, rule in ipairs(rules) do
    local i = 5 * n - 2
    local kind, period, limit = ARGV[i + 1], ARGV[i + 2] + 0, ARGV[i + 3] + 0
    local before, at, part, log, head, total = rule[1], rule[2], rule[3], rule[4], rule[5], rule[6]
    local used = before + passed * cost
    local count = used
    if log and passed > 0 then
      if before == 0 then
        redis.call('DEL', log)
      elseif head > 0 then
        redis.call('LTRIM', log, head, -1)
      end
      head, at = 0, math.max(at, now)
      redis.call('RPUSH', log, string.format('%d %d', at, total))
      redis.call('PEXPIRE', log, int(math.ceil((at + period - now) / 1000) + 1000))
      total = total + passed * cost
      count = total
    end

    local short, wait, reset = used + cost - limit, 0, 0
    if kind == 't' then
      -- The cap, a century, keeps the numbers whole.
      reset = math.min(math.ceil((used * period - part) / ARGV[i + 4]), 3e15)
      wait = math.min(math.ceil((short * period - part) / ARGV[i + 4]), 3e15)
    elseif used > 0 then
      reset = at + period - now
      wait = reset
      if log and short > 0 and (passed < calls or calls == 0) then
        -- The last call that must leave the window is just before the first that may stay.
        local stays = first_entry(log, head, 2, total - used + short)
        wait = string.match(redis.call('LINDEX', log, stays - 1), '%d+') + period - now
      end
    end
    if passed > 0 then
      redis.call('HSET', key, ARGV[i], string.format('%d %d %d', count, at, part))
      life = math.max(life or 0, reset)
    end
    answer = answer .. string.format(' %d %d %d', limit - before, short > 0 and wait or 0, reset)
  end
  return answer, life and math.ceil(life / 1000)
end
