-- The start of every Receipted script, after the prelude.
--
-- Three arguments follow the script's own, and are taken off here: who sends the
-- command, its number, and whether this copy is a resend. A sender numbers its
-- commands upwards and has one under way for a key, so the key needs only the
-- last receipt of each sender. That is the field "~<sender>" of KEYS[1], which
-- holds "<number> <time in ms> <answer>". The field "~" holds the time at which
-- old receipts are next swept out.
local argc = #ARGV
local sender, number, resent = ARGV[argc - 2], ARGV[argc - 1], ARGV[argc] == '1'
ARGV[argc], ARGV[argc - 1], ARGV[argc - 2] = nil, nil, nil

-- How long a copy may lie in the network, as TCP's maximum segment lifetime, and
-- how much less a receipt may live.
local RECEIPT_MS, SLACK_MS = 120000, 1000

-- once runs work for the first copy of the command that arrives, and gives its
-- answer to that copy and to every other.
--
-- work returns its answer, a short string, and then how many ms KEYS[1] must
-- live: 0 for no longer than before, or nothing at all if it wrote nothing.
-- KEYS[1] must be a small hash with no field of the script's own that starts
-- with "~". It always gets a TTL, and must never be deleted: it lives on for
-- its receipts, so the script keeps its deadlines in fields.
local function once(work)
  local receipt = redis.call('HGET', KEYS[1], sender)
  local last, at, from
  if receipt then
    last, at, from = string.match(receipt, '^(%d+) (%d+) ()')
    if last == number then
      return string.sub(receipt, from)
    elseif tonumber(last) > tonumber(number) then
      -- Nobody waits for this copy. The error also ends the rest of the script.
      error('the command was overtaken')
    end
  end

  local answer, life = work()
  -- Even a refusal needs a receipt while an earlier copy may be on its way.
  if life or resent then
    -- A receipt's time is when the key's life was last extended for it, which
    -- need not be done for every command.
    if not at or at + SLACK_MS < now_ms() then
      at = int(now_ms())
      life = math.max(life or 0, RECEIPT_MS)
    end
    redis.call('HSET', KEYS[1], sender, number .. ' ' .. at .. ' ' .. answer)
    if life and life > 0 then
      keep(KEYS[1], life)
    end
    if not receipt and redis.call('HLEN', KEYS[1]) > 16 and (redis.call('HGET', KEYS[1], '~') or 0) + 0 <= now_ms() then
      local fields = redis.call('HGETALL', KEYS[1])
      for i = 1, #fields, 2 do
        local made = string.sub(fields[i], 1, 1) == '~' and string.match(fields[i + 1], '^%d+ (%d+) ')
        if made and made + RECEIPT_MS < now_ms() then
          redis.call('HDEL', KEYS[1], fields[i])
        end
      end
      redis.call('HSET', KEYS[1], '~', int(now_ms() + RECEIPT_MS))
    end
  end
  return answer
end

