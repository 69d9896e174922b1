-- Settles a consumer's finished messages, renews the leases of its running ones,
-- and claims more.
--
-- KEYS   as in queue.lua; then the consumer's record: its last turn and the claims of that turn
-- ARGV   the channel; the turn; the lease in µs; the most to claim; how many leases to renew;
--        those; then for each finished message: its lease, its id, and "done", "retry" or "dead",
--        followed for a retry by when, and for both of those by the new envelope
-- Reply  µs until there may be more to claim, or -1; then each claim's lease and envelope
--
-- No two claims have the same lease, so a lease is also a fence: only its holder
-- can settle it, and only once. A consumer keeps to one turn until it has had an
-- answer, and a turn claims only once; turn 0 never does. So the script can be repeated.
local CONSUMER = KEYS[8]
local channel, turn, want = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[4])
local lease_end = int(now_us() + tonumber(ARGV[3]))

local RECORD_MS = 600000  -- well past the life of a request in the network
local MAX_BYTES = 4194304 -- a reply stops growing here,
local AT_ONCE = 16        -- which is checked after this many messages

local function nonce_of(lease)
  return string.match(lease, '^%S+')
end

local function renew(lease)
  redis.call('ZADD', LEASES, 'XX', lease_end, lease)
end

local function retry(lease, when, envelope)
  local nonce, was_due = string.match(lease, '^(%S+) (%d+)')
  if redis.call('HEXISTS', MESSAGES, nonce) == 1 then
    -- A later due time is what makes the next lease differ from this one.
    local due = math.max(time_of(when), was_due + 1)
    redis.call('HSET', MESSAGES, nonce, envelope)
    announce(channel, due)
    redis.call('ZADD', DUE, int(due), nonce)
  end
end

local function settle(at)
  local leases, ids, places = {}, {}, {}
  while at <= #ARGV do
    local n, outcome = #leases + 1, ARGV[at + 2]
    leases[n], ids[n], places[n] = ARGV[at], ARGV[at + 1], at
    at = at + (outcome == 'done' and 3 or outcome == 'dead' and 4 or 5)
  end
  if #leases == 0 then
    return
  end
  local held = redis.call('ZMSCORE', LEASES, unpack(leases))
  local pending = redis.call('HMGET', IDS, unpack(ids))
  redis.call('ZREM', LEASES, unpack(leases))

  local ended, freed = {}, {}
  for i, place in ipairs(places) do
    local outcome, nonce = ARGV[place + 2], nonce_of(leases[i])
    if held[i] and outcome == 'retry' then
      retry(leases[i], ARGV[place + 3], ARGV[place + 4])
    elseif held[i] then
      ended[#ended + 1] = nonce
      if pending[i] == nonce then
        freed[#freed + 1] = ids[i]
      end
      if outcome == 'dead' then
        redis.call('HSET', LETTERS, nonce, ARGV[place + 3])
        redis.call('ZADD', DEAD, int(now_us()), nonce)
      end
    end
  end
  if #ended > 0 then
    redis.call('HDEL', MESSAGES, unpack(ended))
  end
  if #freed > 0 then
    redis.call('HDEL', IDS, unpack(freed))
  end
end

local reply, claims, bytes = {-1}, {}, 0

-- hand_out adds a claim to the reply, unless its copy has been withdrawn.
local function hand_out(lease, envelope)
  if envelope then
    local n = #claims + 1
    claims[n], reply[2 * n], reply[2 * n + 1], bytes = lease, lease, envelope, bytes + #envelope
  end
  return envelope
end

local function claim()
  local now, taken = int(now_us()), {}
  for _, old in ipairs(redis.call('ZRANGEBYSCORE', LEASES, '-inf', now, 'LIMIT', 0, want)) do
    if bytes >= MAX_BYTES then
      break
    end
    local nonce, due, crashes = string.match(old, '^(%S+) (%d+) (%d+)')
    redis.call('ZREM', LEASES, old)
    hand_out(nonce .. ' ' .. due .. ' ' .. int(crashes + 1), redis.call('HGET', MESSAGES, nonce))
  end
  if #claims < want then
    local ready = redis.call('ZRANGEBYSCORE', DUE, '-inf', now, 'WITHSCORES', 'LIMIT', 0, want - #claims)
    while 2 * #taken < #ready and bytes < MAX_BYTES do
      local before, last = #taken, math.min(#taken + AT_ONCE, #ready / 2)
      for i = before + 1, last do
        taken[i] = ready[2 * i - 1]
      end
      local envelopes = redis.call('HMGET', MESSAGES, unpack(taken, before + 1, last))
      for i = before + 1, last do
        hand_out(string.format('%s %d 0', taken[i], tonumber(ready[2 * i])), envelopes[i - before])
      end
    end
  end
  if #taken > 0 then
    redis.call('ZREM', DUE, unpack(taken))
  end
  local scores = {}
  for i, lease in ipairs(claims) do
    scores[2 * i - 1], scores[2 * i] = lease_end, lease
  end
  if #scores > 0 then
    redis.call('ZADD', LEASES, unpack(scores))
  end
end

-- claim_again hands out what this turn claimed before, if it is still held.
local function claim_again(record)
  for lease in string.gmatch(record, ',([^,]+)') do
    if redis.call('ZSCORE', LEASES, lease) and hand_out(lease, redis.call('HGET', MESSAGES, nonce_of(lease))) then
      renew(lease)
    end
  end
end

local record = redis.call('GET', CONSUMER) or '0'
local last_turn = tonumber(string.match(record, '^%d+'))

-- A full Redis refuses a script whose first write could take memory. Starting
-- with one that cannot lets consumers work off the backlog that filled it.
redis.call('PEXPIRE', CONSUMER, RECORD_MS)

local results = 6 + tonumber(ARGV[5])
for i = 6, results - 1 do
  renew(ARGV[i])
end
settle(results)
if turn > last_turn then
  if want > 0 then
    claim()
  end
  redis.call('SET', CONSUMER, ARGV[2] .. ',' .. table.concat(claims, ','), 'PX', RECORD_MS)
elseif turn == last_turn then
  claim_again(record)
end

if #claims < want then
  local due, lapse = first(DUE), first(LEASES)
  if due or lapse then
    reply[1] = math.max(math.min(due or lapse, lapse or due) - now_us(), 0)
  end
end
return reply
